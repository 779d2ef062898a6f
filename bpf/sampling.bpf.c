/*
 * Which waits get a stack, and what each then weighs. A wait of a tick or more stands for itself.
 * A shorter one is taken with a chance in proportion to its length, and weighs a tick. When a CPU
 * is over its budget, the tick doubles with each level, by thinning what the first stage, or the
 * timer, chose. Each choice is made before the stack is known, so the weights are unbiased.
 */
#include "dwell.h"

static __always_inline __s32 random_phase(void)
{
    return (__s32)((bpf_get_prandom_u32() * settings.tick_ns) >> 32);
}

__hidden void sampler_start(struct sampler *sampler)
{
    sampler->until_point_ns = sampler->phase_ns = random_phase();
}

/* How many points lie in the next `length_ns`, which is under a tick, so two at most. */
static __always_inline __s64 sampler_advance(struct sampler *sampler, __s64 length_ns)
{
    __s64 points = 0, until_point_ns = sampler->until_point_ns - length_ns;

    while (points < 2 && until_point_ns < 0) {
        __s32 phase = random_phase();
        until_point_ns += (__s64)settings.tick_ns - sampler->phase_ns + phase;
        sampler->phase_ns = phase;
        points++;
    }
    sampler->until_point_ns = (__s32)until_point_ns;
    return points;
}

__noinline int thin(struct ledger *ledger, struct sample_part *part, __s64 weight_ns, __u32 level)
{
    __s64 wide_tick = (__s64)settings.tick_ns << level;

    if (!ledger || !part)
        return 0;
    if (weight_ns < wide_tick)
        weight_ns = sampler_advance(&ledger->by_budget, weight_ns >> level) * wide_tick;
    part->weight_ns = weight_ns;
    part->level = level;
    return 0;
}

__noinline int weigh(struct ledger *ledger, struct sample_part *part, __s64 length_ns)
{
    __s64 tick = (__s64)settings.tick_ns;

    if (!ledger || !part)
        return 0;
    part->measured = false;
    part->weight_ns =
        length_ns >= tick ? length_ns : sampler_advance(&ledger->by_tick, length_ns) * tick;
    if (!part->weight_ns)
        return 0;

    /* A waker chooses for a thread whose stack is likely to be taken where it last ran. */
    __s64 now = (__s64)bpf_ktime_get_ns();
    __u32 here = budget_level(wait_budget(length_ns), now);
    __u32 there =
        ledger->state == STATE_CPU ? 0 : budget_level_of(ledger->cpu, wait_budget(length_ns), now);
    __u32 level = here > there ? here : there;
    part->measured = length_ns >= tick << level;
    return thin(ledger, part, part->weight_ns, level);
}
