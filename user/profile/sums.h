/* The sums that are made once a profile's rows are in. */
#pragma once

#include "profile/model.h"

void profile_clear_times(struct profile *profile);
void profile_add_up(struct profile *profile);
int profile_drop_unused_threads(struct profile *profile);
