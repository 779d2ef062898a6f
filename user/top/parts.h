/* The pieces that a screen and a snapshot are made of. Each writes whole lines. */
#pragma once

#include "top/top.h"

/* The rows of a table to draw. */
struct excerpt {
    size_t first, count;
    size_t selected; /* SIZE_MAX for none */
};

/* The title, the totals by state, and those of any activities. */
void part_summary(const struct top *top, struct sheet *sheet);

/* One line on the stacks' quality, without its end. */
void part_completeness(const struct top *top, struct sheet *sheet);

/* Each is TABLE_HEAD_LINES and then the rows. */
#define TABLE_HEAD_LINES 2
void part_threads(const struct top *top, struct sheet *sheet, struct excerpt excerpt);
void part_functions(const struct top *top, struct sheet *sheet, struct excerpt excerpt);

void part_stacks(const struct top *top, struct sheet *sheet);

/* Where threads were blocked, on what, and who held them up. */
void part_waits(const struct top *top, struct sheet *sheet, size_t count);
