/*
 * What dwell needs of a kernel. Each is looked for in the kernel's own types and not by its
 * version, since distributions bring newer features back to older kernels.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

#define KERNEL_FEATURES_MAX 16

struct kernel_feature {
    const char *name;
    const char *origin; /* the version or option that brings it */
    const char *loss;   /* what is wrong without it */
    bool is_needed;
    const char *type, *member; /* a typedef, or a struct and its member */
    unsigned parameters;       /* that a tracepoint's typedef has at least */
};

/* Those that the kernel lacks; none if its types can't be read. Returns how many there are. */
size_t kernel_lacks(const struct kernel_feature *out[KERNEL_FEATURES_MAX]);

/* Slow; for explaining why the programs didn't load. */
int kernel_check_features(struct error *error);
