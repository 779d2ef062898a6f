/* The functions that a summary lists, in text or in JSON. */
#pragma once

#include "export/export.h"
#include "profile/sites.h"

struct summary_function {
    const struct profile_frame *frame;
    int64_t self_ns[STATE_COUNT], total_ns[STATE_COUNT];
    uint32_t open;   /* how often it is on the path being walked */
    int64_t idle_ns; /* of its own off-CPU time, that of threads that never ran */
    bool telling;    /* it is the program's own, and has a name */
    /* Without a symbol: the named function that has the most of its own time, and how much. */
    const struct profile_frame *under;
    int64_t under_ns;
};

/*
 * The first `*wanted` functions in this order, or as many as there are, which `*wanted` then says.
 * The caller frees them. NULL without memory.
 */
struct summary_function *top_functions(const struct profile *profile, const struct call_site *sites,
                                       enum export_sort sort, size_t *wanted);
