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
 *   BLOCKED    put on a run queue       QUEUED      wake: the blocked part ends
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
 * Two others act on a wait without holding the run queue's lock, so they change no state, and leave
 * a note for the next transition. With --wakers the waker's hook sets `waking` (see note_waking). A
 * sweep that takes the stack of a wait in progress sets `announced_wait`, which makes it chosen.
 */
#pragma once

#include "dwell.h"

#include <bpf/bpf_tracing.h>

/* x86-64 keeps stores in order, so only the compiler has to be held back. */
static __always_inline void begin_change(struct ledger *ledger)
{
    ledger->sequence++;
    barrier();
}

static __always_inline void end_change(struct ledger *ledger)
{
    barrier();
    ledger->sequence++;
}

static __always_inline void enter(struct ledger *ledger, __u32 state, __s64 now)
{
    __s64 elapsed = now - ledger->since_ns;

    /* Two CPUs can disagree, by an instant, on when the clock resumed. */
    if (elapsed > 0) {
        ledger->totals.ns[state_index(ledger->state)] += elapsed;
        ledger->since_ns = now;
    }
    ledger->state = state;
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

/* A thread's first state was read from its task_struct, and may not fit what comes next. */
static __always_inline void count_surprise(const struct ledger *ledger, enum bpf_loss loss)
{
    if (ledger->sequence)
        count_loss(loss);
}

/* Takes sched_switch's arguments. Returns whether the thread has left for good. */
static __always_inline bool leave_cpu(struct task_struct *task, struct ledger *ledger,
                                      bool preempted, unsigned int task_state, __s64 now)
{
    /* A pending signal keeps a task runnable, though older kernels pass the state it wanted. */
    bool runnable = preempted || task_state == TASK_RUNNING || task->__state == TASK_RUNNING;
    __u32 state = runnable ? STATE_RUNQUEUE : blocked_state(task_state);

    begin_change(ledger);
    enter(ledger, state, now);
    ledger->wait++;
    ledger->wait_start_ns = ledger->since_ns;
    ledger->blocked_state = state;
    ledger->blocked_ns = 0;
    end_change(ledger);
    if (has_statistics())
        ledger->run_delay = task->sched_info.run_delay;
    return !runnable && (task_state & TASK_DEAD);
}

/*
 * For the waker's hook. Returns how long the thread has been blocked, and makes its sleep end
 * there, so that no sleep is without its waker. A busy thread is often woken while it is still on
 * its way off the CPU: then it sleeps for no time, and all its wait is in the run queue.
 */
static __always_inline __s64 note_waking(struct ledger *ledger)
{
    /* In this order. Once leave_cpu has finished, nothing changes until this wake-up goes on. */
    bool blocked = is_blocked(READ_ONCE(ledger->state)) && !(READ_ONCE(ledger->sequence) & 1);
    __s64 length = blocked ? recording_now() - READ_ONCE(ledger->wait_start_ns) : 0;

    ledger->slept_ns = length > 0 ? length : 0;
    ledger->waking = true;
    return ledger->slept_ns;
}

static __always_inline void wake(struct ledger *ledger, __s64 now)
{
    if (settings.wakers && ledger->waking) {
        now = ledger->wait_start_ns + ledger->slept_ns;
        ledger->waking = false;
        ledger->stage = WAIT_WAKER_SEEN;
    }
    begin_change(ledger);
    enter(ledger, STATE_RUNQUEUE, now);
    ledger->blocked_ns = ledger->since_ns - ledger->wait_start_ns;
    end_change(ledger);
}

static __always_inline void wake_unseen(struct task_struct *task, struct ledger *ledger, __s64 now)
{
    if (!has_statistics())
        count_surprise(ledger, LOST_WAKEUPS);
    else if (ledger->sequence)
        now -= (__s64)(task->sched_info.run_delay - ledger->run_delay) +
               time_since(task, task->sched_info.last_queued);
    wake(ledger, now);
}

/* Returns whether a wait has ended. The caller then samples it, and sets the stage. */
static __always_inline bool reach_cpu(struct task_struct *task, struct ledger *ledger, __s64 now)
{
    if (ledger->state == STATE_CPU) {
        count_surprise(ledger, LOST_SWITCHES);
        return false;
    }
    if (is_blocked(ledger->state))
        wake_unseen(task, ledger, now);
    begin_change(ledger);
    enter(ledger, STATE_CPU, now);
    end_change(ledger);
    return true;
}

/* For a task that has the CPU, although its ledger doesn't say so. */
static __always_inline void reach_cpu_unseen(struct task_struct *task, struct ledger *ledger,
                                             __s64 now)
{
    if (has_statistics())
        now -= time_since(task, task->sched_info.last_arrival);
    reach_cpu(task, ledger, now);
}

/* Of the wait that has just ended. */
static __always_inline __s64 queued_ns(const struct ledger *ledger)
{
    return ledger->since_ns - ledger->wait_start_ns - ledger->blocked_ns;
}
