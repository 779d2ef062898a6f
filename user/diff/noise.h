/* How large a change can be without meaning anything. */
#pragma once

#include "diff/comparison.h"

/* The variance that one sample adds to a sum of times. */
double noise_of_sample(const struct profile *profile, const struct profile_sample *sample);

/* One stack's measured sleeps that something other than a timer ended. Starts zeroed. */
struct noise_waits {
    double count[SIDE_COUNT], ns[SIDE_COUNT], squares[SIDE_COUNT];
    double capped_squares;
};

/* Whether the sample is such a sleep. */
bool noise_is_irregular(const struct profile_sample *sample);
void noise_add_wait(const struct diff *diff, struct noise_waits *waits, enum diff_side side,
                    double ns);

/* The variance that they add, beyond each one's noise_of_sample(). */
double noise_of_waits(const struct diff *diff, const struct noise_waits *waits);

/* Whether a time is large enough that its change could be significant, and so is a comparison. */
bool noise_could_be_passed(const struct diff *diff, const struct diff_time *time,
                           enum diff_kind kind);

/* The standard deviations that any of so many comparisons passes by chance in 1% of diffs. */
double noise_deviations(size_t comparisons);

/* Needs diff->deviations. */
double noise_ns(const struct diff *diff, const struct diff_time *time, enum diff_kind kind);
bool noise_is_passed(const struct diff *diff, const struct diff_time *time, enum diff_kind kind);
