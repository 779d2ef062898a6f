/* Finds how much must be said of a function to tell it from others that have its name. */
#pragma once

#include "base/strtab.h"

/* The name, the signature and the place are interned, in one table. */
struct function_identity {
    const char *name;
    const char *signature; /* a C++ function's parameters, or "" */
    /*
     * A path: that of its source if its first line is known. Otherwise that of its module, followed
     * for a static function by the name of its source.
     */
    const char *place;
    uint32_t kind; /* an enum frame_kind; those of different kinds are never confused */
    uint32_t first_line;
};

/* A function to be labelled. Equal identities are one function. */
struct namesake {
    struct function_identity is;
    /* A function may be on another line in another build of the module at one path. */
    const char *module_path;
    uint32_t build;
    bool is_system; /* it is the C library's or the dynamic linker's */

    /* What sets it apart. */
    const char *signature; /* or "" */
    const char *path;      /* the end of its place, or NULL */
    bool by_line;
};

/* Fills in what sets each apart. Returns 0 or -ENOMEM. */
int namesakes_tell_apart(struct namesake *all, size_t count);

/*
 * Interns "name(signature) (path:line)", without the parts that are "", NULL or 0. Returns NULL
 * without memory.
 */
const char *label_intern(struct strtab *texts, const char *name, const char *signature,
                         const char *path, uint32_t line);

/* A path's last `count` parts, or all of it. */
const char *path_tail(const char *path, size_t count);

/* Orders paths from their ends, so that those which share the most parts are neighbours. */
int path_compare_ends(const char *a, const char *b, size_t *shared_parts);

/* Takes out each "." and "..", in place: a header is reached by many spellings. */
void path_tidy(char *path);
