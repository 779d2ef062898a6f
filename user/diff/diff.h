/* Compares two profiles. */
#pragma once

#include "diff/comparison.h"

/* The profiles need view.timeline, and must outlast the diff. */
int diff_new(const struct profile *before, const struct profile *after,
             const struct diff_options *options, struct diff **out);
void diff_free(struct diff *diff);
DEFINE_CLEANUP(struct diff, diff_free)
