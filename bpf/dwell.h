/*
 * What the BPF files share. They are compiled apart and linked into one object; a function marked
 * __hidden is verified in its caller's context, as a static one would be. The others are verified
 * once, whatever their callers, which shortens dwell's start; their pointers count as maybe NULL.
 */
#pragma once

#include "kernel.h"
#include "ledger.h"
#include "order.h"
#include "records.h"
#include "settings.h"
#include "wait_object.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>

/* What to send. Records are built in the ring, since a program has 512 bytes of stack in all. */
struct request {
    struct task_struct *task;
    struct ledger *ledger;  /* NULL for a waker outside the target, in snapshot_kernel */
    struct ledger *sleeper; /* PURPOSE_WAKER */
    struct sample_part parts[SAMPLE_PARTS];
    __u64 wait;
    const struct wait_object *object; /* or NULL */
    __u16 purpose, open_part;
    __u32 memory_is_stuck; /* snapshot_other is to leave the task's memory alone */
};

struct ledger_map {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct ledger);
};

struct cpu_map {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_state);
};

struct ring_map {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096); /* userspace sets it */
};

/* state.bpf.c */
extern const volatile struct settings settings;
extern struct shared shared;
extern struct ledger_map ledgers SEC(".maps");
extern struct cpu_map cpus SEC(".maps");
extern struct ring_map ring SEC(".maps");
/* Returns its argument. The verifier forgets the value, and so checks what follows only once. */
int opaque(int value);

/* identity.bpf.c */
__hidden void learn_namespace(void);
/* The task's id as dwell sees it, or 0 if it is outside dwell's PID namespace. */
__hidden __u32 visible_id(struct task_struct *task);
__hidden void identify_anew(struct task_struct *task, __u32 tid, __s64 now, struct identity *out);
__hidden void identify(struct task_struct *task, struct ledger *ledger, struct identity *out);
__hidden void identify_outsider(struct task_struct *task, struct identity *out);

/* ring.bpf.c */
bool ring_has_room_for_snapshot(__u64 size);
__u64 ring_wakeup_flag(__u64 size);
__hidden void send_signal(enum record_type type);
__hidden void fill_sample(struct request *request, struct sample_record *record,
                          enum record_type type);
__hidden bool send_sample(struct request *request);
/* As of `time_ns`, or of the thread's last change if that is later. */
__hidden bool send_ledger(struct task_struct *task, struct ledger *ledger, __s64 time_ns,
                          bool ended);

/* threads.bpf.c */
__hidden void end_ledger(struct task_struct *task, struct ledger *ledger, __s64 now);
__hidden bool admit(struct task_struct *task);

/* sampling.bpf.c */
__hidden void sampler_start(struct sampler *sampler);
/* Sets the part's weight to what `weight_ns` comes to at this level: itself, a wide tick, or 0. */
int thin(struct ledger *ledger, struct sample_part *part, __s64 weight_ns, __u32 level);
int weigh(struct ledger *ledger, struct sample_part *part, __s64 length_ns);

/* budget.bpf.c. Times are CLOCK_MONOTONIC. `pages` is a snapshot's result, or UNCOUNTED. */
#define UNCOUNTED (-3) /* charges only for its time */
__u32 budget_level(__u32 budget, __s64 monotonic_ns);
__u32 budget_level_of(__u32 number, __u32 budget, __s64 monotonic_ns);
int budget_charge(__u32 budget, int pages, __s64 start_ns);

/* waits.bpf.c. These work on the ledger's `parts`, for the wait that has just ended. */
/* Chooses whether to sample it, and sets the stage. */
__hidden void plan_capture(struct ledger *ledger, __s64 queued_ns);
__hidden void capture_wait(void *ctx, struct task_struct *task, struct ledger *ledger);
__hidden void abandon_capture(struct ledger *ledger, enum bpf_loss loss);
/* Each part weighs 2^level times its length. */
__hidden void weigh_wait_by_length(struct ledger *ledger, __u32 level);
/* Adds their times and states to their weights. Returns whether either has any. */
__hidden bool finish_parts(struct ledger *ledger);
/* From the waker's hook. Chooses whether to sample the blocked part, and so send the waker. */
__hidden bool sample_sleep(struct ledger *sleeper);
/* Sends the current task's stacks, as those of whoever is ending the sleeper's wait. */
__hidden void capture_waker(void *ctx, struct ledger *sleeper);
__hidden void lose_sample(struct ledger *ledger, const struct sample_part *part,
                          enum bpf_loss loss);

/*
 * snapshot.bpf.c. These send the request with its task's stacks, and return how many pages of user
 * stack that took, or a negative number if nothing was sent. snapshot_other is for sleepable
 * programs, and gives up if the ledger leaves `sequence`.
 */
#define SNAPSHOT_NO_ROOM (-1)
#define SNAPSHOT_TORN (-2)
__hidden int snapshot_current(void *ctx, struct request *request);
__hidden int snapshot_other(struct request *request, __u64 sequence);
__hidden int snapshot_kernel(void *ctx, struct request *request); /* of the current task */

/*
 * objects.bpf.c. What the request's task is waiting on; valid until the next call of its
 * kind. These are not called from within a snapshot, whose own frames take nearly all of the stack.
 */
__hidden const struct wait_object *object_of_current(const struct request *request);
__hidden const struct wait_object *object_of_other(const struct request *request);

/* queue.bpf.c */
/* For the timer, whatever task it lands on. */
__hidden void note_running_task(struct task_struct *task, __s64 now);
/* Sets the ledger's `blame` as its task is switched in, after `before` if that is known. */
__hidden void blame_queue(struct task_struct *task, struct ledger *ledger,
                          struct task_struct *before, struct ledger *its_ledger);

static __always_inline struct ledger *ledger_of(struct task_struct *task)
{
    /* Most tasks outside the target have no storage at all, which spares them the call. */
    if (!task->bpf_storage)
        return NULL;
    struct ledger *ledger = bpf_task_storage_get(&ledgers, task, NULL, 0);
    if (!ledger)
        return NULL;

    __u8 active = ledger->active;
    ledger = AFTER_LOADING(active, ledger); /* pairs with begin_ledger */
    return active ? ledger : NULL;
}

/* Left alone, the compiler may join the two with `|`, which older verifiers refuse. */
static __always_inline bool has_neither(struct ledger *one, struct ledger *other)
{
    if (one)
        return false;
    barrier_var(other);
    return !other;
}

/* Userspace kills the process that runs a sweep once a target has blocked it, and begins again. */
static __always_inline bool is_abandoned(void)
{
    return bpf_get_current_task_btf()->pending.signal.sig[0] & SIGKILL_MASK;
}

/* `is_other` says that the task isn't the current one, which only a sleepable program may read. */
static __always_inline long read_task(bool is_other, struct task_struct *task, void *out,
                                      __u32 size, __u64 address)
{
    if (is_other)
        return bpf_copy_from_user_task(out, size, (void *)address, task, 0);
    return bpf_probe_read_user(out, size, (void *)address);
}

static __always_inline struct cpu_state *this_cpu(void)
{
    __u32 zero = 0;

    return bpf_map_lookup_elem(&cpus, &zero);
}

/* The limit is read first: capture_resume moves the offset before it lifts the limit. */
static __always_inline __s64 recording_time(__s64 monotonic_ns, bool *running)
{
    __s64 limit = READ_ONCE(shared.clock.limit_ns);
    __s64 time = monotonic_ns - READ_ONCE(*AFTER_LOADING(limit, &shared.clock.offset_ns));

    *running = time < limit;
    return *running ? time : limit;
}

static __always_inline __s64 recording_now(void)
{
    bool running;

    return recording_time((__s64)bpf_ktime_get_ns(), &running);
}

static __always_inline enum budget wait_budget(__s64 wait_ns)
{
    return wait_ns < LONG_WAIT_NS ? BUDGET_SHORT : BUDGET_LONG;
}

static __always_inline void count_loss(enum bpf_loss loss)
{
    __sync_fetch_and_add(&shared.losses[loss], 1);
}

/*
 * As `ps` has it. Idle kernel threads wait uninterruptibly, but say that it is no load. A frozen
 * thread and one that waits for a real-time lock have states of their own.
 */
static __always_inline enum thread_state blocked_state(unsigned int task_state)
{
    return (task_state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE ||
                   (task_state & (TASK_FROZEN | TASK_RTLOCK_WAIT))
               ? STATE_UNINTERRUPTIBLE
               : STATE_SLEEP;
}

static __always_inline bool is_blocked(__u32 state)
{
    return state >= STATE_SLEEP;
}

/* An index that the verifier can see is in bounds. */
static __always_inline __u32 state_index(__u32 state)
{
    return state & (STATE_COUNT - 1);
}
