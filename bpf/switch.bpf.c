/* The hot path: every switch and wake-up moves a thread from one state to the next. */
#include "transitions.h"

/*
 * A perf event for each CPU, which nobody reads. Writing to one makes the kernel interrupt that CPU
 * to wake its readers. Interrupts are off during a switch, so this one comes just after it, in the
 * thread that has come back: a hook there that costs nothing at all the other switches.
 */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} bells SEC(".maps");

static __always_inline void ring_bell(void *ctx)
{
    bpf_perf_event_output(ctx, &bells, BPF_F_CURRENT_CPU, &(__u32){0}, sizeof(__u32));
}

static __always_inline bool may_be_sampled(const struct ledger *ledger, __s64 length_ns)
{
    return length_ns >= ledger->by_tick.until_point_ns || length_ns >= (__s64)settings.tick_ns ||
           ledger->announced;
}

/* Nearly every short wait ends here, with no sampling point in it. */
static __always_inline bool pass_over(struct ledger *ledger, __s64 queued_ns)
{
    __s64 length = ledger->blocked_ns + queued_ns;

    if (may_be_sampled(ledger, length) || ledger->stage != WAIT_UNSAMPLED)
        return false;
    ledger->by_tick.until_point_ns -= (__s32)length;
    return true;
}

static __noinline void recover_switch_in(struct task_struct *task, struct ledger *ledger, __s64 now)
{
    plan_capture(ledger, reach_cpu_unseen(task, ledger, now));
    blame_queue(task, ledger, NULL, NULL);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(dwell_switch, bool preempted, struct task_struct *prev, struct task_struct *next,
             unsigned int prev_state)
{
    struct ledger *leaving = ledger_of(prev), *coming = ledger_of(next);
    bool running;

    if (has_neither(leaving, coming))
        return 0;
    __s64 now = recording_time((__s64)bpf_ktime_get_ns(), &running);

    if (leaving) {
        if (leaving->state != STATE_CPU) {
            if (!has_statistics())
                count_surprise(leaving, LOST_SWITCHES);
            recover_switch_in(prev, leaving, now);
        }
        if (leaving->stage == WAIT_STACK_DUE)
            abandon_capture(leaving, LOST_SWITCHES);
        if (leave_cpu(prev, leaving, preempted, prev_state, now, running))
            end_ledger(prev, leaving, now);
    }
    __s64 queued_ns = coming ? reach_cpu(next, coming, now) : NO_WAIT;
    if (coming && queued_ns != NO_WAIT && !pass_over(coming, queued_ns)) {
        plan_capture(coming, queued_ns);
        blame_queue(next, coming, prev, leaving);
        if (settings.rings_bell && coming->stage == WAIT_STACK_DUE)
            ring_bell(ctx);
    }

    struct cpu_state *cpu = settings.rings_bell ? NULL : this_cpu();
    if (cpu)
        cpu->settled_tid = coming && coming->stage != WAIT_STACK_DUE ? next->pid : 0;
    return 0;
}

/* Unlike sched_wakeup, which often runs on the sleeper's CPU, this always runs in the waker. */
SEC("tp_btf/sched_waking")
int BPF_PROG(dwell_waking, struct task_struct *task)
{
    struct ledger *ledger = ledger_of(task);

    if (ledger && wake_if_asleep(task, ledger) && may_be_sampled(ledger, ledger->blocked_ns) &&
        sample_sleep(ledger))
        capture_waker(ctx, ledger);
    return 0;
}

/*
 * The task is back in its own address space, so its user stack can be read. Beside the bell, this
 * is only a backstop, for a switch that the kernel ran no program for.
 */
static __always_inline int switched_in(void *ctx)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (!task->bpf_storage)
        return 0;
    /* This is far cheaper than finding the ledger. */
    const struct cpu_state *cpu = this_cpu();
    if (cpu && cpu->settled_tid == (__u64)task->pid)
        return 0;

    struct ledger *ledger = ledger_of(task);
    if (!ledger)
        return 0;
    if (ledger->state != STATE_CPU)
        recover_switch_in(task, ledger, recording_now());
    if (ledger->stage != WAIT_STACK_DUE)
        return 0;
    if (settings.rings_bell)
        ring_bell(ctx);
    else
        capture_wait(ctx, task, ledger);
    return 0;
}

/* The start of that interrupt. */
SEC("tp_btf/irq_work_entry")
int BPF_PROG(dwell_bell)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct ledger *ledger = ledger_of(task);

    if (ledger && ledger->stage == WAIT_STACK_DUE)
        capture_wait(ctx, task, ledger);
    return 0;
}

SEC("tp_btf/sched_exit_tp")
int BPF_PROG(dwell_switched_in)
{
    return switched_in(ctx);
}

/* On finish_task_switch, whose name userspace looks up. */
SEC("kprobe")
int dwell_finish_switch(void *ctx)
{
    return switched_in(ctx);
}
