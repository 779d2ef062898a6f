/*
 * Why a thread whose wait is sampled stayed in the run queue: its cgroup's quota, or whatever had
 * the CPU. That is the task before it, if it ran for most of the wait. Otherwise the timer has a
 * fairer answer, since it finds each task in proportion to its time.
 */
#include "transitions.h"

/* The task before counts if it had at least a fair share of the wait over this. */
#define LEAST_SHARE_DIVISOR 4

struct sighting {
    __s64 time_ns; /* 0 while the rest changes */
    __u64 holder;
    struct identity task;
};

/* What each CPU's latest tick landed on. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct sighting);
} sightings SEC(".maps");

static __always_inline enum queue_holder describe(struct task_struct *task, struct ledger *ledger,
                                                  struct identity *out)
{
    if (!task->pid)
        return HOLDER_IDLE;
    if (ledger)
        identify(task, ledger, out);
    else
        identify_outsider(task, out);
    return HOLDER_TASK;
}

__hidden void note_running_task(struct task_struct *task, __s64 now)
{
    struct sighting *sighting = bpf_map_lookup_elem(&sightings, &(__u32){0});

    if (!sighting)
        return;
    __sync_lock_test_and_set(&sighting->time_ns, 0);
    sighting->holder = describe(task, ledger_of(task), &sighting->task);
    __sync_lock_test_and_set(&sighting->time_ns, now);
}

/* Whether a tick fell in the wait. A preempted thread waits on its own CPU until another pulls it.
 */
int blame_sighting(struct ledger *ledger);
__noinline int blame_sighting(struct ledger *ledger)
{
    if (!ledger)
        return false;

    __u32 cpu = is_blocked(ledger->blocked_state) ? bpf_get_smp_processor_id() : ledger->cpu;
    struct sighting *sighting = bpf_map_lookup_percpu_elem(&sightings, &(__u32){0}, cpu);
    __s64 seen_ns =
        sighting ? LOAD_IN_ORDER(sighting->time_ns) : 0; /* pairs with note_running_task */

    if (!sighting || seen_ns <= wait_start_ns(ledger) + ledger->blocked_ns ||
        seen_ns > ledger->since_ns)
        return false;
    ledger->blame.task = sighting->task;
    ledger->blame.holder = sighting->holder;
    if (__sync_fetch_and_add(&sighting->time_ns, 0) != seen_ns)
        ledger->blame.holder = HOLDER_UNKNOWN;
    return ledger->blame.holder == HOLDER_TASK;
}

/*
 * The count takes in all of a throttled stretch as it ends, even what came before the wait. A wait
 * may end first, if the thread is killed or moved.
 */
int blame_quota(struct ledger *ledger, __u64 present_queue);
__noinline int blame_quota(struct ledger *ledger, __u64 present_queue)
{
    if (!ledger)
        return 0;

    /* With no note, the queue's count was 0; it is the present one if the thread hasn't moved. */
    bool noted = ledger->queue.wait == wait_number(ledger);
    bool moved = ledger->cpu != bpf_get_smp_processor_id();
    struct cfs_rq *queue = (struct cfs_rq *)(noted   ? ledger->queue.address
                                             : moved ? 0
                                                     : present_queue);
    __s64 length = ledger->queued_ns, throttled = 0;

    if (has_quotas() && queue) {
        __u64 since = THROTTLED_SINCE(BPF_CORE_READ, queue);

        throttled = (__s64)(THROTTLED_TIME(BPF_CORE_READ, queue) -
                            (noted ? ledger->queue.throttled_ns : 0));
        if (since)
            throttled += (__s64)(BPF_CORE_READ(queue, rq, clock) - since);
    }
    ledger->blame.throttled_ns = throttled < 0 ? 0 : throttled < length ? throttled : length;
    return 0;
}

__hidden __noinline void blame_queue(struct task_struct *task, struct ledger *ledger,
                                     struct task_struct *before, struct ledger *its_ledger)
{
    struct queue_blame *blame = &ledger->blame;

    if (!ledger->parts[PART_QUEUED].weight_ns)
        return;
    blame->holder = HOLDER_UNKNOWN;
    blame_quota(ledger, has_quotas() ? (__u64)BPF_CORE_READ(task, se.cfs_rq) : 0);

    __s64 length = ledger->queued_ns - blame->throttled_ns, ran_ns = 0, rivals = 0;
    if (before && before->pid && has_statistics()) {
        ran_ns = time_since(task, before->sched_info.last_arrival);
        rivals = task->se.cfs_rq->rq->nr_running;
    }
    if ((2 * ran_ns < length && blame_sighting(ledger)) || !before)
        return;
    if (before->pid ? ran_ns * (rivals + 1) * LEAST_SHARE_DIVISOR >= length || !has_statistics()
                    : is_blocked(ledger->blocked_state) || blame->throttled_ns)
        blame->holder = describe(before, its_ledger, &blame->task);
}
