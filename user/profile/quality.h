/* Works out how far a profile can be trusted, and puts that in words. */
#pragma once

#include "profile/model.h"

int quality_review(struct profile *profile);
