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

/* Picks one point, at random, in each tick of a thread's waiting. */
struct sampler {
    __s64 until_point_ns;
    __s64 phase_ns;
};

/* How the timer's ticks have covered a thread's time on a CPU. */
struct tick_coverage {
    __s64 sampled_ns; /* the weight of all its ticks */
    __s64 owed_ns;    /* a correction that doesn't yet come to a whole tick */
    __s64 cpu_ns;     /* its time on a CPU, at the latest tick */
    __u64 wait;       /* its count of waits, then */
};

/*
 * A thread's task storage. The scheduler's locks order the transitions. Others read what they
 * write between two equal, even values of `sequence`. All is zero at first, from `since_ns` on.
 */
struct ledger {
    /* What every switch touches comes first, to span as few cache lines as it can. */
    __u32 status;
    __u32 sequence;
    __s64 since_ns; /* when `state` began */
    __u8 state;
    __u8 blocked_state; /* the state in which the wait began */
    __u8 stage;
    bool woken_early; /* it was woken before it had left its CPU, lately or long ago */
    __u32 cpu;        /* where the wait began */
    __u64 wait;       /* counts them */
    __s64 wait_start_ns;
    __s64 blocked_ns;     /* once the thread has been woken */
    __u64 announced_wait; /* a sweep is sending its stack, so its end must be sent too */
    __u64 run_delay;      /* the scheduler's own count, as the wait began */
    __u64 queue;          /* the address of its cgroup's run queue, as it was queued */
    __u64 throttled_ns;   /* that queue's count, then */
    struct sampler by_tick;
    struct totals totals;

    struct sample_part parts[SAMPLE_PARTS]; /* of the wait that is being sampled */
    struct queue_blame blame;               /* likewise */
    struct sampler by_budget;
    struct tick_coverage coverage;
    __u64 swept_wait; /* a sweep has sent its stack, so a record without one can follow */
    __u32 announced_sequence;
    __u32 held_level; /* these two are switch_out.bpf.c's */
    __u64 held_wait;
    __u64 mm; /* differs from the task's in the middle of an exec */
    struct identity identity;
};
