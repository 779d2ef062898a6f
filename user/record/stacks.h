/* The reader's half of making a stack: follows processes' mappings, and unwinds their snapshots. */
#pragma once

#include "capture/capture.h"
#include "process/processes.h"
#include "record/raw_stack.h"
#include "runtimes/dispatch.h"

struct stacks;

/* Borrows the capture and the warner. */
int stacks_new(struct capture *capture, const struct warner *warner, struct stacks **out);
void stacks_free(struct stacks *stacks);

/* As processes_watch. */
int stacks_watch(struct stacks *stacks, uint32_t pid);

int stacks_on_sideband(struct stacks *stacks, const struct sideband_event *event);

/*
 * Says that a process is in the target; called before its first snapshot, and then about once a
 * second while it is active. Returns what is known of it, borrowed until the next call; or NULL.
 */
const struct image_info *stacks_on_process(struct stacks *stacks, const struct identity *identity);

/* What the process's runtime would call it, or "". Borrowed until the next call. */
const char *stacks_process_title(struct stacks *stacks, const struct identity *identity,
                                 const struct image_info *info);

/* Likewise for a thread, if this snapshot tells. */
const char *stacks_thread_title(struct stacks *stacks, const struct snapshot *snapshot);

/* Borrowed until the next call, and not held. NULL without memory. */
const struct raw_stack *stacks_unwind(struct stacks *stacks, const struct snapshot *snapshot);

/* No snapshot from before `time_ns` (CLOCK_MONOTONIC) will come. Call about once a second. */
void stacks_expire(struct stacks *stacks, int64_t time_ns);

/* As dispatch_fetched_ns. */
int64_t stacks_fetched_ns(const struct stacks *stacks);

/* For censuses of tasks: both are borrowed. The image is NULL unless the process still runs it. */
struct dispatch *stacks_runtimes(const struct stacks *stacks);
const struct image *stacks_live_image(const struct stacks *stacks, const struct identity *identity);

/* Fills a zeroed raw stack that has room for the frames, and doesn't hold it. */
void stacks_fill(struct raw_stack *raw, const struct merged_stack *merged);
