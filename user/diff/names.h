/* Names for roots, markers and unnamed code that stay the same when a program is rebuilt or rerun.
 */
#pragma once

#include "profile/profile.h"

/*
 * Writes the name of one of `profile`'s frames. Returns whether it had to stand for all the
 * unnamed code of a module that `other` may have in another build.
 */
bool stable_name(const struct profile *profile, const struct profile_frame *frame,
                 const struct profile *other, char *out, size_t size);
