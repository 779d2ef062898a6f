/*
 * Counts a recording's samples: as they are read, or if waits are to be explained, once all of them
 * are in its history.
 */
#pragma once

#include "profile/tables.h"

int source_take_sample(void *context, const struct sample_row *row);
int source_take_census(void *context, const struct census_row *row);
int source_take_ongoing(void *context, const struct ongoing_row *row);
int source_count_history(struct source *source);
