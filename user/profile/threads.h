/* Chooses the threads that the view keeps, and finds the same ones again in other recordings. */
#pragma once

#include "profile/tables.h"

int source_take_process(void *context, const struct process_row *row);
int source_take_thread(void *context, const struct thread_row *row);
/* NULL if the view leaves it out, or if it is missing, which counts as a bad row. */
struct source_thread *source_thread(struct source *source, uint32_t id);
bool source_hides(const struct source *source, const struct source_thread *thread);

/* Applies the view's filters, and gives one that is kept its place in the profile. */
int source_fill_thread(struct source *source, struct source_thread *thread,
                       const struct thread_row *row);
