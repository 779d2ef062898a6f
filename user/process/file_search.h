/* Finds the very file that a process mapped, though it may have been deleted or replaced since. */
#pragma once

#include "process/file_key.h"
#include "process/roots.h"

/* Where to look for a mapped file. */
struct file_hints {
    uint32_t task;       /* a thread that may still have it mapped */
    uint64_t start, end; /* the mapping */
    int64_t mapped_ns;
    struct root *root; /* may be NULL */
};

/* Both return a descriptor or a negative errno: -ESTALE if another file has taken its place. */
int file_search(const struct roots *roots, const char *path, const struct file_key *key,
                const struct file_hints *hints);
int file_search_vdso(const struct file_key *key);
