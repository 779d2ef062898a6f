/* What /proc says about a process. Any thread's id will do for `task`. */
#pragma once

#include "capture/sideband.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct process_status {
    bool leader_exited;
    bool ended;            /* every thread has exited */
    uint64_t started_tick; /* with the pid, this identifies a process */
};

struct process_owner {
    uint32_t inner_pid; /* in its own PID namespace */
    uint32_t inner_tid; /* likewise */
    uint32_t uid;       /* the one that owns the files it creates */
};

int procfs_status(uint32_t pid, struct process_status *out);
int procfs_owner(uint32_t task, struct process_owner *out);
int64_t procfs_tick_to_unix_ns(uint64_t tick);

/* How often a thread has been given a CPU, or a negative errno. */
int64_t procfs_switches(uint32_t task);

/* Once a leader has exited, only the other threads lead to the process's memory and root. */
uint32_t procfs_living_task(uint32_t pid);

/* Both return text that the caller frees, or NULL if there is none. */
char *procfs_arguments(uint32_t task); /* joined by ARGUMENT_SEPARATOR */
char *procfs_cgroup(uint32_t task);

/*
 * Describes each executable mapping of a task, or each of any kind, as the side-band would have,
 * with the pid, tid and time of `model`. Stops at `handle`'s first failure.
 */
int procfs_mappings(const struct sideband_event *model, bool data_too,
                    int (*handle)(void *context, const struct sideband_event *event),
                    void *context);
