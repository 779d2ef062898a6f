/* Finds which function of one profile is which of the other; docs/diff.md gives the rules. */
#pragma once

#include "base/strtab.h"
#include "diff/comparison.h"

/* Starts zeroed. */
struct function_labels {
    /* By frame; NULL for one that is not a named function. The same function has the same label. */
    ARRAY(const char *) of_frame[SIDE_COUNT];
    struct strtab texts;
};

/* Returns 0 or -ENOMEM. */
int functions_match(const struct profile *const profiles[SIDE_COUNT],
                    struct function_labels *labels);
void function_labels_free(struct function_labels *labels);
