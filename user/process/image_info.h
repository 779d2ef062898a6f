/* What the other folders may know of an image. */
#pragma once

#include "process/binary.h"

#include <stdbool.h>

/* A process between two execs. Borrowed; it lasts until a processes_expire() past its end. */
struct image;

/* Executable memory. */
struct mapping {
    uint64_t start, end;
    uint64_t offset; /* of `start` in the file */
    struct binary *binary;
};

/* Stands for a NUL, so that a list of arguments is one string. */
#define ARGUMENT_SEPARATOR "\x1f"

struct image_info {
    uint64_t id; /* from 1, never used again in this run */
    uint32_t pid;
    uint32_t task;         /* a thread through which to reach its memory and /proc */
    bool is_newest;        /* of its pid's images */
    uint64_t generation;   /* changes whenever a mapping is added */
    const char *command;   /* the command line joined by spaces; "" if it was gone too soon */
    const char *arguments; /* the same, joined by ARGUMENT_SEPARATOR */
    const char *cgroup;    /* its cgroup v2 path, or "" */
    bool has_jit;          /* it has had code in anonymous memory */
};

const struct image_info *image_info(const struct image *image);

/* What was mapped at `address` at `time_ns`, or NULL. Valid until the next processes_*() call. */
const struct mapping *image_find(const struct image *image, uint64_t address, int64_t time_ns);

/* The present mappings, in address order; NULL past the last. */
const struct mapping *image_mapping(const struct image *image, size_t index);
