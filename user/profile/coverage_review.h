/* Says how complete and how well named the stacks are, what is to blame, and what would help. */
#pragma once

#include "profile/remarks.h"

void coverage_review(struct review *review);
