/*
 * The life of a wait. A thread's `state` says which of its totals is growing, and its `stage` how
 * far the wait's sampling has got. Together they make these states:
 *
 *   Name       state                    stage
 *   RUNNING    cpu                      WAIT_UNSAMPLED
 *   BLOCKED    sleep, uninterruptible   WAIT_UNSAMPLED
 *   QUEUED     runqueue                 WAIT_UNSAMPLED, or WAIT_WAKER_SEEN
 *   RETURNING  cpu                      WAIT_STACK_DUE
 *
 *   From       Event                    To          By
 *   RUNNING    switched out, asleep     BLOCKED     leave_cpu: a wait begins
 *   RUNNING    switched out, runnable   QUEUED      leave_cpu: a wait begins, with no blocked part
 *   BLOCKED    a waker calls on it      QUEUED      wake: the blocked part ends
 *   QUEUED     switched in, not chosen  RUNNING     reach_cpu: the wait ends
 *   QUEUED     switched in, chosen      RETURNING   reach_cpu, then plan_capture
 *   RETURNING  back in its own memory   RUNNING     capture_wait takes the stack
 *
 * A kernel may skip a hook. The next event then finds the thread in the wrong state, and makes up
 * the missing transitions first:
 *
 *   BLOCKED    switched in                          wake_unseen
 *   not cpu    found on a CPU                       reach_cpu_unseen
 *   RETURNING  switched out                         abandon_capture: the sample is lost
 *
 * Two others change no state, and leave a note for the next transition. A waker that finds the
 * thread still on its CPU sets `woken_early`. A sweep that takes the stack of a wait in progress
 * sets `announced_wait`, which makes it chosen.
 */
#pragma once

#include "dwell.h"

#include <bpf/bpf_tracing.h>

/* The scheduler's count is kept in steps of about a microsecond, so that 32 bits last an hour. */
#define RUN_DELAY_SHIFT 10

/* These pair with the loads of `sequence` in wake_if_asleep, read_ledger and snapshot_other. */
static __always_inline void begin_change(struct ledger *ledger)
{
    STORE_IN_ORDER(ledger->sequence, ledger->sequence + 1);
}

static __always_inline void end_change(struct ledger *ledger)
{
    STORE_IN_ORDER(ledger->sequence, ledger->sequence + 1);
}

static __always_inline void end_change_in_new_wait(struct ledger *ledger)
{
    STORE_IN_ORDER(ledger->sequence, (wait_number(ledger) + 1) * STEPS_PER_WAIT);
}

/* Returns how long the state before it lasted, which the caller adds to that state's total. */
static __always_inline __s64 enter(struct ledger *ledger, __u32 state, __s64 now)
{
    /* Two CPUs can disagree, by an instant, on when the clock resumed. */
    __s64 elapsed = now > ledger->since_ns ? now - ledger->since_ns : 0;

    ledger->since_ns += elapsed;
    ledger->state = state;
    return elapsed;
}

/* The scheduler's own statistics say when an event happened whose hook was skipped. */
static __always_inline bool has_statistics(void)
{
    return bpf_core_field_exists(struct task_struct, sched_info) &&
           bpf_core_field_exists(struct sched_info, run_delay) &&
           bpf_core_field_exists(struct sched_entity, cfs_rq);
}

static __always_inline __s64 time_since(struct task_struct *task, __u64 scheduler_ns)
{
    __s64 elapsed = (__s64)(task->se.cfs_rq->rq->clock - scheduler_ns);

    return scheduler_ns && elapsed > 0 ? elapsed : 0;
}

static __always_inline __u32 run_delay(struct task_struct *task)
{
    return task->sched_info.run_delay >> RUN_DELAY_SHIFT;
}

static __always_inline void count_surprise(const struct ledger *ledger, enum bpf_loss loss)
{
    if (!is_fresh(ledger))
        count_loss(loss);
}

static __always_inline bool has_quotas(void)
{
    return bpf_core_field_exists(struct cfs_rq, throttled_clock_pelt_time);
}

/* How long a cgroup's run queue on one CPU has been throttled so far, by its quota or one above. */
#define THROTTLED_TIME(read, queue)                                  \
    (bpf_core_field_exists(struct cfs_rq, throttled_clock_self_time) \
         ? read(queue, throttled_clock_self_time)                    \
         : read(queue, throttled_clock_pelt_time))
/* When the stretch that the count still lacks began, by the CPU's clock; or 0. */
#define THROTTLED_SINCE(read, queue)                            \
    (bpf_core_field_exists(struct cfs_rq, throttled_clock_self) \
         ? read(queue, throttled_clock_self)                    \
         : 0)
#define DIRECTLY(pointer, field) ((pointer)->field)

/* A queue that was never throttled needs no note, which keeps most switches to one cache line. */
static __always_inline void note_queue(struct task_struct *task, struct ledger *ledger)
{
    if (!has_quotas())
        return;
    struct cfs_rq *queue = task->se.cfs_rq;
    __u64 throttled_ns = THROTTLED_TIME(DIRECTLY, queue);

    if (throttled_ns || THROTTLED_SINCE(DIRECTLY, queue))
        ledger->queue = (struct queue_note){wait_number(ledger), (__u64)queue, throttled_ns};
}

/* A waker holds this lock from before its hook until the task is runnable, or marked as waking. */
static __always_inline bool is_being_woken(struct task_struct *task)
{
    return READ_ONCE(task->pi_lock.raw_lock.val.counter) ||
           (READ_ONCE(task->__state) & TASK_WAKING);
}

/* Takes sched_switch's arguments. Returns whether the thread has left for good. */
static __always_inline bool leave_cpu(struct task_struct *task, struct ledger *ledger,
                                      bool preempted, unsigned int task_state, __s64 now,
                                      bool clock_runs)
{
    /* A pending signal keeps a task runnable, though older kernels pass the state it wanted. */
    bool runnable = preempted || task_state == TASK_RUNNING || task->__state == TASK_RUNNING;
    __u32 state = runnable ? STATE_RUNQUEUE : blocked_state(task_state);

    /* That wake-up came in time to keep it on its CPU, and says nothing of this wait. */
    if (ledger->woken_early && !is_being_woken(task))
        ledger->woken_early = false;
    begin_change(ledger);
    ledger->cpu_ns += enter(ledger, state, now);
    ledger->blocked_state = state;
    ledger->blocked_ns = 0;
    ledger->cpu = bpf_get_smp_processor_id();
    if (has_statistics())
        ledger->run_delay = run_delay(task);
    if (!clock_runs)
        ledger->unrecorded_waits++;
    end_change_in_new_wait(ledger);
    if (runnable)
        note_queue(task, ledger);
    return !runnable && (task_state & TASK_DEAD);
}

static __always_inline void wake(struct ledger *ledger, __s64 now)
{
    begin_change(ledger);
    ledger->blocked_ns = enter(ledger, STATE_RUNQUEUE, now);
    if (ledger->blocked_state == STATE_UNINTERRUPTIBLE)
        ledger->uninterruptible_ns += ledger->blocked_ns;
    ledger->woken_early = false;
    end_change(ledger);
}

/*
 * For the waker's hook, which holds no run queue's lock. Returns whether it has ended a sleep. A
 * busy thread is often woken while it is still on its CPU, and may or may not go on to leave it.
 */
static __always_inline bool wake_if_asleep(struct task_struct *task, struct ledger *ledger)
{
    /* In this order. Once leave_cpu has finished, nothing changes until this wake-up goes on. */
    if (!is_blocked(READ_ONCE(ledger->state)) || (LOAD_IN_ORDER(ledger->sequence) & 1)) {
        ledger->woken_early = true;
        return false;
    }
    note_queue(task, ledger);
    wake(ledger, recording_now());
    return true;
}

/* A thread that was woken on its way off the CPU slept for no time. */
static __always_inline void wake_unseen(struct task_struct *task, struct ledger *ledger, __s64 now)
{
    if (has_statistics() && !is_fresh(ledger))
        now -= ((__s64)(run_delay(task) - ledger->run_delay) << RUN_DELAY_SHIFT) +
               time_since(task, task->sched_info.last_queued);
    if (ledger->woken_early)
        now = ledger->since_ns;
    else if (!has_statistics())
        count_surprise(ledger, LOST_WAKEUPS);
    ledger->queue = (struct queue_note){.wait = wait_number(ledger)};
    wake(ledger, now);
}

#define NO_WAIT (-1)

/* Returns the wait's time in the run queue, or NO_WAIT. The caller then samples the wait. */
static __always_inline __s64 reach_cpu(struct task_struct *task, struct ledger *ledger, __s64 now)
{
    if (ledger->state == STATE_CPU) {
        count_surprise(ledger, LOST_SWITCHES);
        return NO_WAIT;
    }
    if (is_blocked(ledger->state))
        wake_unseen(task, ledger, now);
    begin_change(ledger);
    __s64 queued_ns = enter(ledger, STATE_CPU, now);
    ledger->runqueue_ns += queued_ns;
    end_change(ledger);
    return queued_ns;
}

/* For a task that has the CPU, although its ledger doesn't say so. */
static __always_inline __s64 reach_cpu_unseen(struct task_struct *task, struct ledger *ledger,
                                              __s64 now)
{
    if (has_statistics())
        now -= time_since(task, task->sched_info.last_arrival);
    return reach_cpu(task, ledger, now);
}
