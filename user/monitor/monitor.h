/*
 * A recording without an end: it rotates through the files of a folder, keeps the folder within
 * its bounds, and waits out a full disk. One thread calls these functions.
 */
#pragma once

#include "monitor/counters.h"
#include "monitor/folder.h"
#include "record/recorder.h"

#define MONITOR_SMALLEST_SIZE (1 << 20)

/* Pointers are borrowed for the monitor's life. */
struct monitor_options {
    const char *dir;
    int64_t keep_ns, rotate_ns, max_bytes;
    struct recorder_options recorder;
    struct counters *counters; /* may be NULL */
};

struct monitor_status {
    bool recording, target_gone;
    int64_t now_ns; /* on the monitor's clock, which runs while it records */
    int64_t samples, interruptions;
    int64_t date_jumps; /* the date was set, or the machine slept: a stretch is broken there */
    int64_t files, bytes;
};

struct monitor;

/* Takes the folder and attaches to the kernel, or says why it can't. No thread runs yet. */
int monitor_new(const struct monitor_options *options, struct monitor **out, struct error *error);

/*
 * Deletes what is out of bounds, which it counts in `deleted`, and begins to record. From here on
 * it needs privileges only to attach again, after a full disk.
 */
int monitor_start(struct monitor *monitor, struct folder_deletions *deleted, struct error *error);

/* Finishes the last recording. */
int monitor_stop(struct monitor *monitor, struct error *error);

void monitor_free(struct monitor *monitor);
DEFINE_CLEANUP(struct monitor, monitor_free)

/* Call monitor_tend() when this is readable, and once a second. It changes, and may be -1. */
int monitor_fd(const struct monitor *monitor);

/* A failure is final. A full disk is none. */
int monitor_tend(struct monitor *monitor, struct error *error);

/* It may clear monitor_fd(), which delays the tending by a second at most. */
void monitor_status(struct monitor *monitor, struct monitor_status *out);

/* The time of the last commit. */
int64_t monitor_committed_ns(struct monitor *monitor);

/* Brings the counters, which it must have, up to the last commit. */
int monitor_count(struct monitor *monitor, struct error *error);

/* The profile of all that the folder holds in the view's window. */
int monitor_load_past(struct monitor *monitor, const struct view *view, struct profile **out,
                      struct error *error);

/* The profile of an unbroken, committed stretch of the monitor's clock, through a view with no
 * window. */
int monitor_load(struct monitor *monitor, int64_t from_ns, int64_t to_ns,
                 const struct view *filters, struct profile **out, struct error *error);
