/* What the walkers share: the slots, and the map of the processes that they read. */
#include "dispatch.h"

#include <bpf/bpf_tracing.h>

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, WALK_SLOTS);
    __type(key, __u32);
    __type(value, __u32);
} busy_slots SEC(".maps");

static __always_inline __u32 *busy_flag(int slot)
{
    return bpf_map_lookup_elem(&busy_slots, &slot);
}

/* A new thread may be in a program that userspace has yet to see, and that a walker can guess. */
__noinline int walkers_claim_slot(__u32 pid, __s64 born_ns)
{
    if (!bpf_map_lookup_elem(&walked_processes, &pid) && recording_now() - born_ns > AFTER_EXEC_NS)
        return NO_SLOT;
    for (int slot = 0; slot < WALK_SLOTS; slot++) {
        __u32 *busy = busy_flag(slot);

        if (busy && !__sync_val_compare_and_swap(busy, 0, 1))
            return slot;
    }
    return NO_SLOT;
}

__hidden int walkers_release_slot(int slot)
{
    __u32 *busy = busy_flag(slot);

    if (busy)
        *busy = 0;
    return 0;
}

/* A forked child has its parent's walkers at once, without waiting for userspace. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(dwell_walkers_fork, struct task_struct *forker, struct task_struct *child)
{
    struct ledger *parent = ledger_of(forker);
    struct identity identity = {};

    if (!parent || child->group_leader != child)
        return 0;
    struct walked_process *process =
        bpf_map_lookup_elem(&walked_processes, &parent->identity.process.pid);
    if (!process)
        return 0;
    identify_outsider(child, &identity);
    bpf_map_update_elem(&walked_processes, &identity.tid, process, BPF_ANY);
    return 0;
}
