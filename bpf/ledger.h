/* What is kept for each thread of the target. transitions.h says how it changes. */
#pragma once

#include "records.h"

#include <stdbool.h>

enum ledger_status {
    LEDGER_UNUSED,
    LEDGER_CLAIMED, /* being set up, or ended */
    LEDGER_ACTIVE,
};

/* How far the sampling of a thread's present or latest wait has got. */
enum wait_stage {
    WAIT_UNSAMPLED,
    WAIT_WAKER_SEEN, /* the waker's hook has weighed the blocked part */
    WAIT_STACK_DUE,  /* it was chosen and has ended; its stack is yet to be taken */
};

enum wait_part {
    PART_BLOCKED,
    PART_QUEUED,
};

/* Picks one point, at random, in each tick of a thread's waiting. A tick is a second at most. */
struct sampler {
    __s32 until_point_ns;
    __s32 phase_ns;
};

/* How the timer's ticks have covered a thread's time on a CPU. */
struct tick_coverage {
    __s64 sampled_ns; /* the weight of all its ticks */
    __s64 owed_ns;    /* a correction that doesn't yet come to a whole tick */
    __s64 cpu_ns;     /* its time on a CPU, at the latest tick */
    __u64 wait;       /* its count of waits, then */
};

/* A cgroup's run queue that has been throttled before, as the thread joined it. */
struct queue_note {
    __u64 wait;
    __u64 address; /* 0 if the moment was missed */
    __u64 throttled_ns;
};

/* Of `sequence`. A wait has three transitions, and each adds one as it begins and one as it ends.
 */
#define STEPS_PER_WAIT 8ULL

/*
 * A thread's task storage. The scheduler's locks order the transitions. Others read what they
 * write between two equal, even values of `sequence`. All but `status` is zero at first.
 */
struct ledger {
    /* All that a switch or a wake-up touches, unless its wait is sampled. */
    __u64 sequence;   /* it counts the waits too */
    __s64 since_ns;   /* when `state` began */
    __s64 blocked_ns; /* of this wait, once the thread has been woken */
    __s64 cpu_ns, runqueue_ns;
    __u32 run_delay; /* the scheduler's own count as the wait began, in steps */
    __u16 cpu;       /* where the wait began */
    __u8 state;
    __u8 blocked_state; /* the state in which the wait began */
    __u8 stage;
    bool active;      /* `status` is LEDGER_ACTIVE */
    bool woken_early; /* it was woken before it had left its CPU */
    bool announced;   /* `announced_wait` may be this wait */
    struct sampler by_tick;

    __s64 uninterruptible_ns; /* the time asleep is what the other three leave */
    __s64 lost_ns[STATE_COUNT];
    __u64 unrecorded_waits; /* they began while the clock stood still */
    __u64 announced_wait;   /* a sweep is sending its stack, so its end must be sent too */
    __u64 announced_sequence;
    __u64 swept_wait; /* a sweep has sent its stack, so a record without one can follow */
    struct queue_note queue;
    __s64 queued_ns;                        /* of the wait that is being sampled */
    struct sample_part parts[SAMPLE_PARTS]; /* likewise */
    struct queue_blame blame;               /* likewise */
    struct sampler by_budget;
    struct tick_coverage coverage;
    __u64 held_wait; /* these two are switch_out.bpf.c's */
    __u64 held_level;
    __u64 mm; /* differs from the task's in the middle of an exec */
    struct identity identity;
    __u32 status;
};

/* The kernel puts a pointer, which every lookup reads, at the start of the same cache line. */
_Static_assert(sizeof(void *) + __builtin_offsetof(struct ledger, by_tick.phase_ns) == 64,
               "the hot fields fill one cache line");

/* The number of the thread's present or latest wait, from 1. */
static inline __u64 wait_number(const struct ledger *ledger)
{
    return ledger->sequence / STEPS_PER_WAIT;
}

/* Until its first transition, a thread's state is only what its task_struct said. */
static inline bool is_fresh(const struct ledger *ledger)
{
    return ledger->sequence == STEPS_PER_WAIT;
}

static inline bool is_announced(const struct ledger *ledger)
{
    return ledger->announced && ledger->announced_wait == wait_number(ledger);
}

/* Of a wait that has ended, this is known only if it is being sampled. */
static inline __s64 wait_start_ns(const struct ledger *ledger)
{
    return ledger->since_ns - ledger->blocked_ns -
           (ledger->state == STATE_CPU ? ledger->queued_ns : 0);
}
