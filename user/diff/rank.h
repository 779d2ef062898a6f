/* Makes a diff's rows of functions and paths from its tree, judges them and puts them in order. */
#pragma once

#include "diff/comparison.h"

int diff_rank(struct diff *diff);

/* The first function that is significantly slower, by more than `percent`; or NULL. */
const struct diff_row *diff_find_slowdown(const struct diff *diff, double percent);
