/*
 * Time by process name, summed since the monitor began, in Prometheus's text format. Time is only
 * ever added, under the names that a thread had when it was counted, so no series goes down or
 * away.
 */
#pragma once

#include "profile/profile.h"

/* Enough for the series under "other", and a few more. */
#define COUNTERS_FEWEST_SERIES 50

struct counters_options {
    bool per_thread, per_cgroup;
    size_t max_series; /* of states and activities together */
    const char *const *activities;
    size_t activity_count;
};

struct counters;

/* NULL without memory. The activities are borrowed. */
struct counters *counters_new(const struct counters_options *options);
void counters_free(struct counters *counters);
DEFINE_CLEANUP(struct counters, counters_free)

/* Counting starts, or goes on, in this recording. Update first, or the last one's end is missed. */
int counters_follow(struct counters *counters, const char *path, struct error *error);

/* Adds what has been committed since the last call. */
int counters_update(struct counters *counters, struct error *error);

/* How much of the recordings has been counted. */
int64_t counters_recorded_ns(const struct counters *counters);

void counters_write(const struct counters *counters, FILE *out);

/* The two lines that introduce a metric. */
void metric_write_header(FILE *out, const char *name, const char *type, const char *help);
