/*
 * The reader's work on tasks: when to take a census of each process, within one budget for all, and
 * how much time each stands for. Functions that return an int fail only with -ENOMEM.
 */
#pragma once

#include "record/entries.h"
#include "record/stacks.h"

struct censuses;

/* Borrows the first three. With a frequency of 0 it does nothing. NULL without memory. */
struct censuses *censuses_new(struct capture *capture, struct stacks *stacks,
                              const struct warner *warner, uint32_t frequency_hz);
void censuses_free(struct censuses *censuses);

/* Says that a process is in the target. Cheap enough to call for each record. */
int censuses_watch(struct censuses *censuses, const struct identity *identity);

/* Adds the entry of the task, if any, that the snapshot which was just unwound was taken in. */
int censuses_name_running(struct censuses *censuses, const struct identity *identity,
                          const struct snapshot *snapshot, struct batch *out);

/* On CLOCK_MONOTONIC: when censuses_take() next has work. */
int64_t censuses_due_ns(const struct censuses *censuses);

/* Takes a round of censuses. Their entries may be held back until censuses_flush(). */
int censuses_take(struct censuses *censuses, struct batch *out);
int censuses_flush(struct censuses *censuses, struct batch *out);
