/* Makes the profile's frames, one for each distinct function or line, and labels them. */
#pragma once

#include "profile/tables.h"

/* Those that return an index return PROFILE_NONE without memory. */
uint32_t frame_named(struct profile *profile, enum frame_kind kind, const char *name);
uint32_t frame_of_function(struct profile *profile, const struct source_function *function,
                           uint32_t line);
const char *function_label(const struct source_function *function, uint32_t line, char *out,
                           size_t size);

/* Tells namesakes apart, once rows have been read. Returns 0 or -ENOMEM. */
int frames_label(struct profile *profile);
