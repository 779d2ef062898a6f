/* What userspace tells the BPF programs, and the counters that they keep for it. */
#pragma once

#include <linux/types.h>

enum target_kind {
    TARGET_SYSTEM,
    TARGET_PROCESSES,
    TARGET_THREADS,
    TARGET_CGROUP,
    TARGET_COMMAND, /* one process, from its next exec */
};

/*
 * Snapshots have budgets on each CPU. Long waits have their own, so that a storm of short ones
 * doesn't cost them their exactness.
 */
enum budget {
    BUDGET_SHORT,
    BUDGET_LONG,
    BUDGET_TICKS, /* limits only their time */
    BUDGET_COUNT,
};

#define LONG_WAIT_NS 100000000LL

/* For this long after an exec in the target, the reader follows the side-band closely. */
#define AFTER_EXEC_NS 200000000LL

/* Fixed before loading, so that the verifier drops the paths that aren't used. */
struct settings {
    __u64 tick_ns;
    __u64 capture_cost_ns[BUDGET_COUNT]; /* a second, over the captures allowed in one */
    __u64 ring_size;
    __u64 cgroup_id;
    __u32 target;
    __u32 no_children;
    __u32 own_pid;
    __u32 wakers;
    __u32 rings_bell;
    __u32 loaded_walkers; /* a bit for each of bpf/runtimes/ */
};

/*
 * The recording's clock reads min(CLOCK_MONOTONIC - offset_ns, limit_ns). The limit stops it for
 * every CPU at the same instant, which is how a recording starts, pauses and ends.
 */
struct recording_clock {
    __s64 offset_ns;
    __s64 limit_ns;
};

enum sweep_kind {
    SWEEP_ADOPT,   /* find the target's threads */
    SWEEP_PEEK,    /* take the stacks of long waits */
    SWEEP_REGULAR, /* that, and read the ledgers that have changed */
    SWEEP_EDGE,    /* read every ledger, and take the stack of every wait */
};

/* How many processes whose memory blocks its readers a sweep can go around. */
#define MAX_STUCK_PROCESSES 1024

struct sweep_request {
    __s64 time_ns;
    __s64 long_wait_ns;
    __s64 started_ns;    /* CLOCK_MONOTONIC */
    __s64 born_after_ns; /* likewise: the ancestry of older tasks has been looked at before */
    __u32 kind;
};

enum bpf_loss {
    LOST_SAMPLES,
    LOST_LEDGERS,
    LOST_THREADS,
    LOST_SWITCHES,
    LOST_WAKEUPS,
    LOST_WAKERS,
    LOST_KERNEL_FRAMES,
    BPF_LOSS_COUNT,
};

/* Mapped into userspace. What every switch reads is on a cache line of its own. */
struct shared {
    struct recording_clock clock;
    struct sweep_request sweep __attribute__((aligned(64)));
    __u32 adopting; /* the ids in the `wanted` map still mean what the user meant */
    __u32 sweep_wanted;
    __s64 last_exec_ns; /* CLOCK_MONOTONIC */
    __s64 last_rush_ns; /* likewise: when a CPU was last found to be switching fast */
    __s64 threads_alive;
    __u64 last_thread_id;
    __u64 losses[BPF_LOSS_COUNT];
};

struct cpu_state {
    /* The kernel's id of the running thread, if the switch-in hook has nothing to do for it. */
    __u64 settled_tid;
    __s64 next_tick_ns;
    __u64 ticks;
    __s64 counted_ns; /* when `switches` was read from the scheduler */
    __u64 switches;
    __s64 busy_ns[BUDGET_COUNT]; /* spent taking snapshots */
    __s64 spent_until_ns[BUDGET_COUNT];
};
