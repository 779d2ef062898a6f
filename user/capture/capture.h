/*
 * The kernel's side of a recording: the BPF programs, the timers, the side-band, and the clock
 * that they share. One thread reads; any one other may work the clock.
 */
#pragma once

#include "capture/kernel.h"
#include "capture/sideband.h"
#include "capture/snapshot.h"
#include "capture/target.h"
#include "records.h"

#define CAPTURE_MAX_FREQUENCY 20000
#define CAPTURE_MIN_BUFFER (1U << 20)
#define CAPTURE_MAX_BUFFER (1U << 30)

struct capture_options {
    struct target *target; /* borrowed */
    uint32_t frequency_hz;
    uint32_t buffer_size; /* rounded up to a power of two; 0 to suit the CPUs and the frequency */
    bool wakers;
    bool no_children; /* leaves out the descendants of the target's processes */
    bool live;        /* someone is watching, so sweeps take the stacks of shorter waits too */
    bool thrifty;     /* it will run for long, so fewer short waits get a stack */
    /* If it is set, the reading thread tells it what each wait that a sweep finds is on. */
    struct wait_observer {
        int (*observe)(void *context, const struct identity *identity,
                       const struct wait_object *object);
        void *context;
    } observer;
};

/*
 * Arguments are borrowed for the call. A side-band event comes before any record that was sent
 * after it. A failure stops the read, which returns it.
 */
struct capture_handlers {
    void *context;
    int (*sideband)(void *context, const struct sideband_event *event);
    int (*ledger)(void *context, const struct ledger_record *record);
    int (*sample)(void *context, const struct sample_record *record,
                  const struct snapshot *or_null);
};

struct capture_counters {
    uint64_t losses[BPF_LOSS_COUNT];
    uint64_t sideband_lost, cpus_joined;
    uint64_t abandoned; /* errands */
    uint64_t ticks;     /* of all timers, idle ones too */
    int64_t busy_ns;    /* spent in BPF taking stacks, other than in sweeps */
    uint32_t timers;
};

struct capture;

/* The clock starts stopped, at 0, and no thread has a ledger until a SWEEP_ADOPT. */
int capture_new(const struct capture_options *options, const struct capture_handlers *handlers,
                struct capture **out, struct error *error);
/* Takes the programs off their hooks. Only the clock and the counters can be used afterwards. */
void capture_detach(struct capture *capture);
void capture_free(struct capture *capture);
DEFINE_CLEANUP(struct capture, capture_free)

enum hook capture_hook(const struct capture *capture);

/* Borrowed; negative if there is no such BPF map. */
int capture_map_fd(const struct capture *capture, const char *name);

/* Runs the clock for `duration_ns` more, or with INT64_MAX until it is paused. */
void capture_resume(struct capture *capture, int64_t duration_ns);
void capture_pause(struct capture *capture);
int64_t capture_now(const struct capture *capture);

/* Readable when the ring is filling, or has something urgent. */
int capture_ring_fd(const struct capture *capture);
int capture_sideband_fd(const struct capture *capture);

/* Whether the target has lately run exec, and so is about to map files that may soon be gone. */
bool capture_after_exec(const struct capture *capture);

/* Hands over what was sent before the call. */
int capture_read(struct capture *capture);

/* Visits every task, as of `time_ns` on the recording's clock, and reads all that this sends. */
int capture_sweep(struct capture *capture, enum sweep_kind kind, int64_t time_ns,
                  struct error *error);

/* Whether threads may have joined or left the target unseen. Asking clears it. */
bool capture_wants_sweep(struct capture *capture);

/* From now on the ids in the target's spec may be other processes'. */
void capture_close_adoption(struct capture *capture);

int64_t capture_threads_alive(const struct capture *capture);
/* Readable when the target may have gone; or -1. */
int capture_target_fd(const struct capture *capture);
bool capture_target_has_gone(struct capture *capture);

/*
 * Extends the capture to CPUs that have come online. Call it often, and `thoroughly` about once a
 * second, which also brings the counters' ticks and busy time up to date.
 */
int capture_tend_cpus(struct capture *capture, bool thoroughly, struct error *error);

void capture_count(const struct capture *capture, struct capture_counters *out);
