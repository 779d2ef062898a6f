/*
 * What each process had mapped, by time. It follows the perf side-band (exec, mmap, fork, exit)
 * and reads /proc for processes that were already running. One thread uses it.
 */
#pragma once

#include "base/error.h"
#include "capture/sideband.h"
#include "process/image_info.h"

#include <stdbool.h>

struct processes;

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
