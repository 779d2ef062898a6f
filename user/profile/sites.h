/*
 * Where in the program a wait happened. Its innermost frames are the kernel's and the C library's,
 * the same for every caller, so people know it by the program's own frames above them: a script's
 * if the stack has any, and otherwise those of the best level that it has.
 */
#pragma once

#include "profile/model.h"

enum site_level {
    LEVEL_NONE,
    LEVEL_KERNEL,
    LEVEL_LIBRARY,
    LEVEL_PROGRAM,
    LEVEL_SCRIPT,
};

/* These are nodes, or PROFILE_ROOT for none. In a waker's stack, they are the waker's. */
struct call_site {
    uint32_t own;   /* the innermost one at or above this node that is of the path's level */
    uint32_t call;  /* the C library's function that `own` called */
    uint32_t named; /* as `own`, or if that has no symbol the next one that has; else `root` */
    uint32_t root;  /* the process */
    uint32_t waker; /* the first frame_follows_wait() at or above this node */
    enum site_level level;
};

/* An entry for each node. The caller frees it; NULL without memory. */
struct call_site *profile_sites(const struct profile *profile);

/* The next own node outwards from an own node, or PROFILE_ROOT. */
uint32_t site_caller(const struct profile *profile, const struct call_site *sites, uint32_t own);

/* The site of a node's own time, which under a waker is still that of the wait. */
const struct call_site *site_of_wait(const struct profile *profile, const struct call_site *sites,
                                     uint32_t node);

enum site_level frame_level(const struct profile *profile, const struct profile_frame *frame);

/* How much a frame says of where in the program a thread is. */
enum frame_rank {
    RANK_NONE,
    RANK_KERNEL,
    RANK_UNNAMED,
    RANK_C_LIBRARY,
    RANK_OWN_NATIVE,
    RANK_STANDARD_SCRIPT,
    RANK_PACKAGE_SCRIPT,
    RANK_OWN_SCRIPT,
};

enum frame_rank frame_rank(const struct profile *profile, const struct profile_frame *frame);

bool is_c_library(const char *path);

/* Whether the function is only the way into or out of an interrupt, and does none of its work. */
bool is_interrupt_plumbing(const char *kernel_function);
