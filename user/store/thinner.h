/*
 * Writes fewer samples and ledger slices than it is given, without bias. Each nanosecond of a light
 * sample has the same chance to stand for a whole tick, so every stack keeps its expected time.
 * Samples of a tick or more are kept as they are, and the ledger's sums stay exact.
 */
#pragma once

#include "store/writer.h"

struct thinner;

/* NULL without memory. */
struct thinner *thinner_new(struct store_writer *to, int64_t tick_ns);
void thinner_free(struct thinner *thinner);

/* In these, rows have the ids of the recording that is written. They fail only with -ENOMEM. */

/* Returns 1 if the sample is to be added, perhaps with a new weight; only its thread need be set.
 */
int thinner_choose(struct thinner *thinner, struct sample_row *row);

/* A row may be held back, to be joined with the next. */
int thinner_add_sample(struct thinner *thinner, const struct sample_row *row,
                       bool begins_recording);
int thinner_add_ledger(struct thinner *thinner, const struct ledger_row *row);
int thinner_add_census(struct thinner *thinner, const struct census_row *row);

/* Writes all that was held back. */
void thinner_flush(struct thinner *thinner);
