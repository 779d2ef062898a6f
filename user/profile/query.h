/* Questions that several exporters and commands ask of a profile. Nothing here recurses. */
#pragma once

#include "profile/profile.h"

/* A depth-first walk, which starts zeroed and meets each node but the root twice. */
struct profile_walk {
    uint32_t node;
    bool leaving; /* its descendants have been met */
};

/* Returns false at the end. */
bool profile_walk_next(const struct profile *profile, struct profile_walk *walk);

/* Every thread's index, most CPU time first. The caller frees it; NULL without memory. */
uint32_t *profile_busiest_threads(const struct profile *profile);

/*
 * An exec begins another entry in the profile's processes and threads, under the new name. These
 * count each id of each host once. Fails only with -ENOMEM.
 */
int profile_count_ids(const struct profile *profile, size_t *processes, size_t *threads);

/* Its host's name if that should be shown with its pid, or else NULL. */
const char *process_host(const struct profile *profile, const struct profile_process *process);

/* Whether it never ran in the window. */
bool thread_is_idle(const struct profile_thread *thread);

/* The window by the local clock; "" if that is unknown, as when the recording was paused. */
struct clock_words profile_clock_words(const struct profile *profile);

/* A moment: by the clock once it is too far from the start to be told in seconds, if that is known.
 */
struct clock_words profile_moment_words(const struct profile *profile, int64_t ns);
