/*
 * What each process had mapped, by time. It follows the perf side-band (exec, mmap, fork, exit)
 * and reads /proc for processes that were already running. One thread uses it.
 */
#pragma once

#include "base/error.h"
#include "capture/sideband.h"
#include "process/binary.h"

#include <stdbool.h>

struct processes;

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
    uint64_t generation;   /* changes whenever a mapping is added */
    const char *command;   /* the command line joined by spaces; "" if it was gone too soon */
    const char *arguments; /* the same, joined by ARGUMENT_SEPARATOR */
    const char *cgroup;    /* its cgroup v2 path, or "" */
    bool has_jit;          /* it has had code in anonymous memory */
};

struct processes_options {
    struct warner warner;
};

int processes_new(const struct processes_options *options, struct processes **out);
void processes_free(struct processes *processes);

/*
 * Says that `pid` is being recorded, as are the processes that it starts from now on. If its
 * mappings aren't known yet they are read from /proc. A watched process's files are opened as soon
 * as it maps them, since it may be gone by the time that a sample needs them. Nothing is opened or
 * read for other processes. With `pid` 0, watches every process that starts or execs from now on.
 */
int processes_watch(struct processes *processes, uint32_t pid);

/* Events come in time order. */
int processes_apply(struct processes *processes, const struct sideband_event *event);

/* The image that `pid` ran at `time_ns`, watching it first if need be; NULL if unknown. */
struct image *processes_find(struct processes *processes, uint32_t pid, int64_t time_ns);

/* Forgets what had ended or been unmapped by `time_ns`: no older sample will come. */
void processes_expire(struct processes *processes, int64_t time_ns);

const struct image_info *image_info(const struct image *image);

/* What was mapped at `address` at `time_ns`, or NULL. Valid until the next processes_*() call. */
const struct mapping *image_find(const struct image *image, uint64_t address, int64_t time_ns);

/* The present mappings, in address order; NULL past the last. */
const struct mapping *image_mapping(const struct image *image, size_t index);
