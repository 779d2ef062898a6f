/*
 * Finds code that held up an event loop, in the samples of the loop's thread. Functions that return
 * an int return 0 or -ENOMEM.
 */
#pragma once

#include "profile/tables.h"

int stalls_init(struct profile *profile);

/* Call for each sample that the view keeps, and then at the end of each reading. */
int stalls_note(struct source *source, const struct sample_row *row,
                const struct profile_sample *sample);
int stalls_settle(struct source *source);
