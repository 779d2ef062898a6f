/* Counts what the recorder lost, and says which of it matters. */
#pragma once

#include "profile/remarks.h"
#include "store/rows.h"

int quality_add_loss(struct profile *profile, const struct loss_row *row);
void losses_count_samples(struct profile *profile);
void losses_review(struct review *review);
