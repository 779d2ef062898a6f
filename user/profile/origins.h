/* Keeps a profile from showing more than another profiler's file holds. */
#pragma once

#include "profile/model.h"

/* Whether weights of the two can be added up, or compared. */
bool origins_agree(const struct origin *a, const struct origin *b);

struct origin_words {
    char text[128];
};

/* "dwell's own recording", "pprof (alloc_space)". */
struct origin_words origin_words(const struct origin *origin);

/* Takes in a recording's origin. Returns -EINVAL if it doesn't go with those before it. */
int profile_add_origin(struct profile *profile, const struct origin *origin, bool is_first,
                       struct error *error);

/* Returns -ENOTSUP if the view asks for what the origin lacks. */
int profile_check_origin(struct profile *profile, struct error *error);
