/* Unwinds snapshots with the help of each process's runtimes. One thread uses it. */
#pragma once

#include "runtimes/tasks.h"

struct dispatch;

/* The descriptors are as in walkers_options. Borrows the warner. */
int dispatch_new(int processes_fd, int notes_fd, const struct warner *warner,
                 struct dispatch **out);
void dispatch_free(struct dispatch *dispatch);

/* A recorded process was found, started or mapped a file. Called often, and for every process. */
int dispatch_attach(struct dispatch *dispatch, const struct image *image);
void dispatch_exec(struct dispatch *dispatch, uint32_t pid);
void dispatch_expire(struct dispatch *dispatch, int64_t time_ns);

/*
 * The stack with the frames of each runtime in the image, which may be NULL. Adds to `faults` the
 * runtimes that fell short in each way. Borrowed until the next call; NULL without memory.
 */
const struct merged_stack *dispatch_unwind(struct dispatch *dispatch, const struct image *image,
                                           const struct snapshot *snapshot,
                                           runtime_set faults[FAULT_COUNT], enum stop_cause *stop);

/* When a target's memory last had to be read for something new, on CLOCK_MONOTONIC. */
int64_t dispatch_fetched_ns(const struct dispatch *dispatch);

/* These write the first title that a runtime gives, or "". */
void dispatch_process_title(const char *name, const char *arguments, char *out, size_t size);
/* The snapshot is the one that was just unwound. */
void dispatch_thread_title(const struct dispatch *dispatch, const struct snapshot *snapshot,
                           char *out, size_t size);

/* Whether a runtime in the image may come to have tasks. */
bool dispatch_may_have_tasks(struct dispatch *dispatch, const struct image *image);

/* As the hooks of these names. The second is for the snapshot that was just unwound. */
int dispatch_list_tasks(struct dispatch *dispatch, const struct image *image,
                        struct census *census);
int dispatch_running_task(struct dispatch *dispatch, struct census *census,
                          const struct snapshot *snapshot, struct task *out);
