/* On-CPU stacks, from one cpu-clock event on each CPU. */
#include "transitions.h"

/* A correction makes up this fraction of what a thread's samples are off by. */
#define CORRECTION_DIVISOR 16
/* In ticks. Past it, so few ticks find the thread that they can't speak for the rest. */
#define LARGEST_CORRECTION 15
/* A CPU is in a rush if it switches more often than this, for so long. */
#define RUSH_NS_PER_SWITCH 50000
#define RUSH_NS 100000000

/*
 * The timer skips the ticks that pass while a hypervisor has the CPU, or interrupts are off. The
 * ledger counts that time, so the late sample stands for it. Returns how many ticks were skipped.
 */
static __always_inline __u64 skipped_ticks(struct cpu_state *cpu, __s64 monotonic_ns)
{
    __s64 tick = (__s64)settings.tick_ns, late = monotonic_ns - cpu->next_tick_ns;
    bool in_step = cpu->next_tick_ns && late > 0;
    __u64 skipped = in_step ? (__u64)late / settings.tick_ns : 0;

    /* A tick is never early, so the earliest one seen gives the timer's phase. */
    cpu->next_tick_ns = (in_step ? cpu->next_tick_ns : monotonic_ns) + (__s64)(skipped + 1) * tick;
    cpu->ticks++;
    return skipped;
}

/*
 * A timer is a fair sampler only of what is independent of it, and short stretches on a CPU are
 * not. A sleep with timer slack ends on the tick's own interrupt, so the thread runs just after a
 * tick and is gone before the next. A tick holds up a thread on one CPU, so the next CPU's tick
 * finds its partner waiting. Such a thread can get a quarter of the ticks that it should, or too
 * many.
 *
 * So a stretch's first tick also makes up a part of the gap between the thread's ledger and its
 * samples, as that was before the stretch began. Where ticks are fair, the gap is as likely to lie
 * either way, and this adds no bias. Returns how many ticks to add: -1 or more.
 */
static __always_inline __s64 correction(struct ledger *ledger, __s64 stretch_ns)
{
    struct tick_coverage *coverage = &ledger->coverage;
    __s64 tick = (__s64)settings.tick_ns, before_ns = ledger->cpu_ns;
    __u64 stretches = wait_number(ledger) - coverage->wait;

    /* A stretch much longer than those that were missed is other work, which the timer does see. */
    if (!stretches || stretch_ns * (__s64)stretches > 2 * (before_ns - coverage->cpu_ns))
        return 0;

    __s64 gap_ns = before_ns - coverage->sampled_ns;
    __s64 widest_ns = tick * LARGEST_CORRECTION * CORRECTION_DIVISOR;
    if (gap_ns > widest_ns) {
        coverage->sampled_ns += gap_ns - widest_ns;
        gap_ns = widest_ns;
    }
    __s64 owed_ns = coverage->owed_ns + (gap_ns >> __builtin_ctz(CORRECTION_DIVISOR));
    __s64 ticks = owed_ns <= -tick ? -1 : owed_ns > 0 ? (__s64)((__u64)owed_ns / (__u64)tick) : 0;
    owed_ns -= ticks * tick;
    coverage->owed_ns = owed_ns > -tick ? owed_ns : -tick;
    return ticks;
}

/* What a tick weighs, which with those that were skipped stands for `ticks`. */
static __always_inline __s64 weigh_tick(struct ledger *ledger, __s64 ticks, __s64 now)
{
    struct tick_coverage *coverage = &ledger->coverage;
    __s64 stretch_ns = now - ledger->since_ns;

    /* The kernel skipped the hook for its switch-in, so the stretch's start isn't known yet. */
    bool known = ledger->state == STATE_CPU;
    __s64 weight_ns =
        (ticks + (known ? correction(ledger, stretch_ns) : 0)) * (__s64)settings.tick_ns;

    coverage->sampled_ns += weight_ns;
    coverage->cpu_ns = ledger->cpu_ns + (known ? stretch_ns : 0);
    coverage->wait = wait_number(ledger);
    return weight_ns;
}

/* Userspace takes away the backstop of the `interrupt` hook while its cost would matter. */
static __always_inline void note_rush(struct task_struct *task, struct cpu_state *cpu,
                                      __s64 monotonic_ns)
{
    __s64 elapsed = monotonic_ns - cpu->counted_ns;

    if (!settings.rings_bell || !has_statistics() || elapsed < RUSH_NS)
        return;
    __u64 switches = task->se.cfs_rq->rq->nr_switches;
    if (cpu->counted_ns && (__s64)(switches - cpu->switches) * RUSH_NS_PER_SWITCH > elapsed)
        shared.last_rush_ns = monotonic_ns;
    cpu->switches = switches;
    cpu->counted_ns = monotonic_ns;
}

SEC("perf_event")
int dwell_tick(void *ctx)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct cpu_state *cpu = this_cpu();
    __s64 monotonic_ns = (__s64)bpf_ktime_get_ns();
    bool running;

    if (!cpu)
        return 0;
    __u64 skipped = skipped_ticks(cpu, monotonic_ns);
    __s64 now = recording_time(monotonic_ns, &running);
    struct ledger *ledger = ledger_of(task);
    note_running_task(task, now);
    note_rush(task, cpu, monotonic_ns);
    if (!running || !ledger)
        return 0;

    /* Only those that fell while this thread had the CPU are its own. */
    __s64 due_ns = now + (cpu->next_tick_ns - monotonic_ns) - (__s64)settings.tick_ns;
    __u64 own =
        due_ns > ledger->since_ns ? (__u64)(due_ns - ledger->since_ns) / settings.tick_ns : 0;
    struct request request = {.task = task, .ledger = ledger, .purpose = PURPOSE_SAMPLE};
    __s64 weight_ns = weigh_tick(ledger, 1 + (__s64)(skipped < own ? skipped : own), now);

    request.parts[0] = (struct sample_part){.state = STATE_CPU, .time_ns = now};
    thin(ledger, &request.parts[0], weight_ns, budget_level(BUDGET_TICKS, monotonic_ns));
    if (!request.parts[0].weight_ns)
        return 0;
    int pages = snapshot_current(ctx, &request);
    if (pages < 0)
        lose_sample(ledger, &request.parts[0], LOST_SAMPLES);
    budget_charge(BUDGET_TICKS, pages, monotonic_ns);
    return 0;
}
