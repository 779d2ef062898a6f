/*
 * With view.tasks, the tasks of one name in one process take the place of a thread. Their time on a
 * thread comes from its samples, and the rest from censuses. None of it is exact, so their ledger
 * is the sum of their samples. STATE_UNINTERRUPTIBLE is for a task that has blocked its thread.
 */
#pragma once

#include "profile/tables.h"

/* For a store_visitor. */
int source_take_task(void *context, const struct task_row *row);

/* The task that a thread's sample was taken in, or NULL. */
struct source_task *source_task_of(struct source *source, uint32_t sample_flags);
struct source_task *source_task(struct source *source, uint32_t id);

enum thread_state task_state_on_thread(enum thread_state state);
enum wait_class task_wait_class(const struct census_row *row);

/* How many samples to spread a census's row over, so that each has about the weight of a reading.
 */
int64_t census_parts(const struct census_row *row);

/* Adds a sample to its lane's ledger. */
void task_count(struct profile *profile, const struct profile_sample *sample);
