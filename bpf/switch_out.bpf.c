/*
 * For kernels with no hook after a switch: those before 6.16 that were built without kprobes. These
 * programs are loaded in place of dwell_switch and dwell_waking.
 *
 * A wait's stack is taken as the wait begins, before its length is known, and userspace holds it
 * until the weights follow; so no thread is ever RETURNING. Over budget, one wait in 2^level is
 * taken and weighs that many times its length. Frequent sweeps catch the long ones.
 */
#include "transitions.h"

static __always_inline bool stack_was_sent(const struct ledger *ledger)
{
    return ledger->held_wait == wait_number(ledger) || ledger->swept_wait == wait_number(ledger);
}

static __noinline void send_weights(struct task_struct *task, struct ledger *ledger,
                                    struct task_struct *before, struct ledger *its_ledger)
{
    struct request request = {
        .task = task, .ledger = ledger, .purpose = PURPOSE_SAMPLE, .wait = wait_number(ledger)};

    weigh_wait_by_length(ledger,
                         ledger->swept_wait == wait_number(ledger) ? 0 : ledger->held_level);
    if (!finish_parts(ledger))
        return;
    blame_queue(task, ledger, before, its_ledger);
    __builtin_memcpy(request.parts, ledger->parts, sizeof(request.parts));
    if (!send_sample(&request))
        abandon_capture(ledger, LOST_SAMPLES);
}

static __always_inline void end_wait(struct task_struct *task, struct ledger *ledger,
                                     __s64 queued_ns, struct task_struct *before,
                                     struct ledger *its_ledger)
{
    if (queued_ns == NO_WAIT)
        return;
    ledger->queued_ns = queued_ns;
    if (stack_was_sent(ledger))
        send_weights(task, ledger, before, its_ledger);
    ledger->stage = WAIT_UNSAMPLED;
}

/* Before the wait begins, so that its waker finds the choice made. */
static __always_inline void choose_next_wait(struct ledger *ledger)
{
    ledger->held_level = budget_level(BUDGET_SHORT, (__s64)bpf_ktime_get_ns());
    if (!(bpf_get_prandom_u32() & ((1U << ledger->held_level) - 1)))
        ledger->held_wait = wait_number(ledger) + 1;
}

/* If there is no room for it, userspace finds no stack for the wait and shows it as lost. */
static __noinline void hold_stack(void *ctx, struct task_struct *task, struct ledger *ledger)
{
    struct request request = {
        .task = task, .ledger = ledger, .purpose = PURPOSE_HOLD, .wait = wait_number(ledger)};
    __s64 start_ns = (__s64)bpf_ktime_get_ns();

    request.object = object_of_current(&request);
    budget_charge(BUDGET_SHORT, snapshot_current(ctx, &request), start_ns);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(dwell_switch_out, bool preempted, struct task_struct *prev, struct task_struct *next,
             unsigned int prev_state)
{
    struct ledger *leaving = ledger_of(prev), *coming = ledger_of(next);
    bool running;

    if (has_neither(leaving, coming))
        return 0;
    __s64 now = recording_time((__s64)bpf_ktime_get_ns(), &running);

    if (coming)
        end_wait(next, coming, reach_cpu(next, coming, now), prev, leaving);
    if (!leaving)
        return 0;
    if (leaving->state != STATE_CPU) {
        if (!has_statistics())
            count_surprise(leaving, LOST_SWITCHES);
        end_wait(prev, leaving, reach_cpu_unseen(prev, leaving, now), NULL, NULL);
    }
    choose_next_wait(leaving);
    if (leave_cpu(prev, leaving, preempted, prev_state, now, running))
        end_ledger(prev, leaving, now);
    else if (leaving->held_wait == wait_number(leaving))
        hold_stack(ctx, prev, leaving);
    return 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(dwell_waking_out, struct task_struct *task)
{
    struct ledger *ledger = ledger_of(task);

    if (!ledger || !wake_if_asleep(task, ledger))
        return 0;
    ledger->stage = WAIT_WAKER_SEEN;
    if (stack_was_sent(ledger))
        capture_waker(ctx, ledger);
    return 0;
}
