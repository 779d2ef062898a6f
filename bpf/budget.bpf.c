/*
 * What each CPU may spend on snapshots. A snapshot moves its budget's clock ahead by its price, and
 * the further that is ahead of the real one, the higher the level at which samples are thinned. So
 * the rate settles at what the budget allows.
 */
#include "dwell.h"

#define BURST_NS 1000000000LL
#define CAPTURES_PER_LEVEL 32
#define SHORTEST_LEVEL_NS 32000000LL
#define MAX_LEVEL 20
/* A capture counts once more for each so many pages of stack. */
#define PAGES_PER_CAPTURE 16
/* A script's deep stack takes a hundred times as long as most: each budget has an eighth of a CPU.
 */
#define CPU_SHARE 8
/* Any longer, and a hypervisor had the CPU. */
#define LONGEST_SNAPSHOT_NS 4000000LL

static __always_inline __s64 level_length(__u64 cost_ns)
{
    __s64 length = (__s64)cost_ns * CAPTURES_PER_LEVEL;

    return length > SHORTEST_LEVEL_NS ? length : SHORTEST_LEVEL_NS;
}

/*
 * Short waits come in bursts that can fill the ring while its reader is held up, as by a program
 * that it has just met. So each sixteenth past the sixth halves them, and fewer are lost.
 */
static __always_inline __u64 ring_pressure(void)
{
    __u64 sixteenths = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) / (settings.ring_size / 16);

    return sixteenths > 5 ? sixteenths - 5 : 0;
}

__noinline __u32 budget_level(__u32 budget, __s64 monotonic_ns)
{
    return budget_level_of(bpf_get_smp_processor_id(), budget, monotonic_ns);
}

__noinline __u32 budget_level_of(__u32 number, __u32 budget, __s64 monotonic_ns)
{
    const struct cpu_state *cpu = bpf_map_lookup_percpu_elem(&cpus, &(__u32){0}, number);

    if (!cpu || budget >= BUDGET_COUNT)
        return 0;
    __s64 debt = cpu->spent_until_ns[budget] - monotonic_ns - BURST_NS;
    __u64 level =
        debt > 0 ? (__u64)debt / (__u64)level_length(settings.capture_cost_ns[budget]) : 0;
    if (budget == BUDGET_SHORT)
        level += ring_pressure();
    return level < MAX_LEVEL ? level : MAX_LEVEL;
}

__noinline int budget_charge(__u32 budget, int pages, __s64 start_ns)
{
    struct cpu_state *cpu = this_cpu();
    __s64 now = (__s64)bpf_ktime_get_ns(), took = now - start_ns;

    if (!cpu || budget >= BUDGET_COUNT)
        return 0;
    cpu->busy_ns[budget] += took;

    __u64 cost = settings.capture_cost_ns[budget];
    __s64 captures = pages > 0 ? 1 + (__u32)pages / PAGES_PER_CAPTURE : pages != UNCOUNTED;
    __s64 by_count = (__s64)cost * captures;
    __s64 by_time = CPU_SHARE * (took < LONGEST_SNAPSHOT_NS ? took : LONGEST_SNAPSHOT_NS);
    __s64 *until = &cpu->spent_until_ns[budget];
    __s64 spent = (*until > now ? *until : now) + (by_count > by_time ? by_count : by_time);
    __s64 most = now + BURST_NS + level_length(cost) * MAX_LEVEL;
    *until = spent < most ? spent : most;
    return 0;
}
