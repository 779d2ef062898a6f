/*
 * A running recording: the reader and the scribe, each on a thread of its own, from the kernel to
 * the store. One other thread calls these functions; handover.h says which of the three owns what.
 */
#pragma once

#include "capture/capture.h"
#include "store/writer.h"

struct recorder_options {
    struct capture_options capture;
    struct warner warner; /* called on the scribe's thread */
};

struct recorder_status {
    int64_t recorded_ns;
    int64_t samples, lost_samples;
    int64_t commits;
    struct capture_counters counters;
    int64_t counted_ns; /* CLOCK_MONOTONIC: when the counters' ticks were read */
    bool paused, target_gone;
    bool failed; /* recorder_stop() says why */
};

struct recorder;

/* Attaches to the kernel, or says why it can't. Nothing is recorded yet. */
int recorder_new(const struct recorder_options *options, struct recorder **out,
                 struct error *error);

/* Without a recorder_stop() first, the recording is left as it was at its last commit. */
void recorder_free(struct recorder *recorder);
DEFINE_CLEANUP(struct recorder, recorder_free)

/*
 * Starts writing to `store`, which is borrowed until it is replaced or the recorder stops. The
 * clock stops for good `duration_ns` of real time from now; 0 for never.
 */
int recorder_start(struct recorder *recorder, struct store_writer *store, int64_t duration_ns,
                   bool paused, struct error *error);

void recorder_set_paused(struct recorder *recorder, bool paused);

/* Readable after a commit, the target's end or a failure, until the next recorder_status(). */
int recorder_fd(const struct recorder *recorder);
void recorder_status(struct recorder *recorder, struct recorder_status *out);

/* Finishes the present recording, and goes on in `next` from the same instant. Waits for that. */
int recorder_rotate(struct recorder *recorder, struct store_writer *next, struct error *error);

/*
 * Finishes the recording, and waits for that. Detaching from the kernel takes longer than most
 * exports, so it goes on in the background, and recorder_free() waits for it.
 */
int recorder_stop(struct recorder *recorder, struct error *error);
