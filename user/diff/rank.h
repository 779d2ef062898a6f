/* Makes a diff's rows of functions and paths from its tree, judges them and puts them in order. */
#pragma once

#include "diff/comparison.h"

int diff_rank(struct diff *diff);
