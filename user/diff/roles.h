/* Finds the functions that explain the changes; docs/diff.md gives the rules. */
#pragma once

#include "diff/comparison.h"

/* The rows have been judged, and the best come first. Returns 0 or -ENOMEM. */
int roles_assign(const struct diff *diff, struct diff_rows *functions);
