/* Collects the sentences of a profile's data quality. */
#pragma once

#include "profile/model.h"

struct review {
    struct profile *profile;
    bool failed; /* for lack of memory */
};

/* A warning is for what would change a reader's conclusion. */
void remark(struct review *review, bool warning, const char *format, ...) PRINTF_LIKE(3);

/* Keeps a sentence about the recordings for every later review. Returns 0 or -ENOMEM. */
int quality_add_note(struct profile *profile, bool warning, const char *format, ...) PRINTF_LIKE(3);
