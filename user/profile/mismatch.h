/* Says that a view matched nothing, and what there is to choose from. */
#pragma once

#include "profile/model.h"

/* Returns -ESRCH. `everything` is the same recordings with no filter. */
int explain_mismatch(const struct view *view, const struct profile *everything,
                     struct error *error);
