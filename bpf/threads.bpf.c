/* Which threads are in the target. A thread is in it for as long as it has an active ledger. */
#include "dwell.h"

#include <bpf/bpf_tracing.h>

#define MAX_CGROUP_DEPTH 64
#define MAX_ANCESTORS 64

/* The ids that the user gave, each with its task's start time once that is seen. Userspace sizes
 * it. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} wanted SEC(".maps");

static __noinline bool in_cgroup(struct task_struct *task)
{
    struct cgroup_subsys_state *css = &task->cgroups->dfl_cgrp->self;

    for (int depth = 0; depth < MAX_CGROUP_DEPTH && css; depth++, css = css->parent)
        if (css->cgroup->kn->id == settings.cgroup_id)
            return true;
    return false;
}

/* For a task that the user named, which an id stands for only while `adopting`. */
static __always_inline bool is_wanted(struct task_struct *task, __u32 id, bool adopting)
{
    __u64 *start_time = bpf_map_lookup_elem(&wanted, &id);

    if (!start_time)
        return false;
    if (adopting)
        *start_time = BPF_CORE_READ(task, start_time);
    return *start_time == BPF_CORE_READ(task, start_time);
}

/*
 * Whether a process is one that the user named, or a descendant of one. dwell may itself be one,
 * and leaves itself out. Global, so that the verifier checks the loop once.
 */
int is_in_family(__u64 leader);
__noinline int is_in_family(__u64 leader)
{
    struct task_struct *process = (struct task_struct *)leader;

    for (int depth = 0; depth < MAX_ANCESTORS; depth++) {
        __u32 id = visible_id(process);

        if (is_wanted(process, id, settings.target == TARGET_PROCESSES && shared.adopting))
            return true;
        if (!id || id == settings.own_pid || settings.no_children)
            break;
        process = BPF_CORE_READ(process, real_parent, group_leader);
    }
    return false;
}

static __always_inline __u32 present_state(struct task_struct *task)
{
    unsigned int state = task->__state;

    if (task->on_cpu && !(state & TASK_NEW))
        return STATE_CPU;
    return state == TASK_RUNNING || (state & (TASK_WAKING | TASK_NEW)) ? STATE_RUNQUEUE
                                                                       : blocked_state(state);
}

/* Returns whether this call began it. */
static __noinline bool begin_ledger(struct task_struct *task, __u32 creator_tid, __s64 now)
{
    __u32 tid = visible_id(task);

    if (!tid)
        return false;
    struct ledger *ledger =
        bpf_task_storage_get(&ledgers, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!ledger) {
        count_loss(LOST_THREADS);
        return false;
    }
    /* A sweep and a hook can both find the same new thread. */
    if (__sync_val_compare_and_swap(&ledger->status, LEDGER_UNUSED, LEDGER_CLAIMED) !=
        LEDGER_UNUSED)
        return false;

    __builtin_memset(ledger, 0, offsetof(struct ledger, status));
    ledger->sequence = STEPS_PER_WAIT;
    ledger->since_ns = now;
    ledger->mm = (__u64)BPF_CORE_READ(task, mm);
    identify_anew(task, tid, now, &ledger->identity);
    ledger->identity.creator_tid = creator_tid;
    sampler_start(&ledger->by_tick);
    sampler_start(&ledger->by_budget);
    __sync_fetch_and_add(&shared.threads_alive, 1);
    ledger->state = ledger->blocked_state = present_state(task);
    STORE_IN_ORDER(ledger->status, LEDGER_ACTIVE); /* pairs with ledger_of */
    ledger->active = true;
    return true;
}

__hidden void end_ledger(struct task_struct *task, struct ledger *ledger, __s64 now)
{
    if (__sync_val_compare_and_swap(&ledger->status, LEDGER_ACTIVE, LEDGER_CLAIMED) !=
        LEDGER_ACTIVE)
        return;
    ledger->active = false;
    if (!send_ledger(task, ledger, now, true))
        count_loss(LOST_LEDGERS);
    STORE_IN_ORDER(ledger->status, LEDGER_UNUSED); /* pairs with begin_ledger's claim */
    if (__sync_fetch_and_add(&shared.threads_alive, -1) == 1 && settings.target == TARGET_THREADS)
        send_signal(RECORD_NUDGE);
}

static __always_inline bool belongs(struct task_struct *task, bool has_ledger)
{
    switch (settings.target) {
    case TARGET_SYSTEM:
        return true;
    case TARGET_CGROUP:
        return task->exit_state ? has_ledger : in_cgroup(task);
    case TARGET_THREADS:
        return has_ledger || is_wanted(task, visible_id(task), shared.adopting);
    default:
        return has_ledger || ((__s64)task->start_time >= shared.sweep.born_after_ns &&
                              is_in_family((__u64)BPF_CORE_READ(task, group_leader)));
    }
}

static __always_inline bool is_in_exec(struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

/* In this order, since the count rises and the hook runs while `in_execve` is set. */
static __always_inline bool has_unseen_exec(struct task_struct *task, struct ledger *ledger)
{
    __u32 exec_id = task->self_exec_id;

    return exec_id != LOAD_IN_ORDER(ledger->identity.process.exec_id) && !is_in_exec(task) &&
           exec_id != LOAD_IN_ORDER(ledger->identity.process.exec_id);
}

/* For a task that may be doing anything, on any CPU. Returns whether it is in the target. */
__hidden bool admit(struct task_struct *task)
{
    struct ledger *ledger = ledger_of(task);

    if (!belongs(task, ledger != NULL))
        return false;
    if (!ledger || has_unseen_exec(task, ledger)) {
        __s64 now = recording_now();

        if (task->exit_state || (task->__state & TASK_NEW))
            return true;
        if (ledger)
            end_ledger(task, ledger, now);
        /* The threads of a process that joins a cgroup are always found this way. */
        if (begin_ledger(task, 0, now) && shared.sweep.kind != SWEEP_ADOPT &&
            settings.target != TARGET_CGROUP && !is_in_exec(task))
            count_loss(LOST_THREADS);
    } else if (shared.sweep.kind == SWEEP_ADOPT) {
        /* It may have switched just as its ledger began, and not since. */
        __u32 state = present_state(task);
        if (state != ledger->state && is_fresh(ledger))
            ledger->state = ledger->blocked_state = state;
    }
    return true;
}

/* Userspace has to hear at once of a process that it wasn't following, to open its files. */
static __always_inline void ask_for_sweep(void)
{
    shared.sweep_wanted = true;
    send_signal(RECORD_NUDGE);
}

static __always_inline int admit_child(struct task_struct *parent, struct task_struct *child)
{
    bool inherited = ledger_of(parent) && (!settings.no_children || child->tgid == parent->tgid);

    if (settings.target == TARGET_SYSTEM ||
        (settings.target == TARGET_CGROUP ? in_cgroup(child)
                                          : settings.target != TARGET_THREADS && inherited)) {
        if (begin_ledger(child, visible_id(parent), recording_now()) &&
            settings.target == TARGET_CGROUP && !inherited)
            ask_for_sweep();
    }
    return 0;
}

/* Every task passes here: io_uring's and vhost's workers too, which are made without a fork. */
SEC("tp_btf/task_newtask")
int BPF_PROG(dwell_new_task, struct task_struct *child)
{
    return admit_child(bpf_get_current_task_btf(), child);
}

/*
 * A second chance, before the child runs. The kernel skips a program if another task was preempted
 * inside it on this CPU, and refuses task storage while that is busy.
 */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(dwell_fork, struct task_struct *parent, struct task_struct *child)
{
    return admit_child(parent, child);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(dwell_exec, struct task_struct *task)
{
    struct ledger *ledger = ledger_of(task);

    if (ledger) {
        __s64 now = recording_now();
        /* Between its two ledgers the thread must not count as gone. */
        __sync_fetch_and_add(&shared.threads_alive, 1);
        end_ledger(task, ledger, now);
        begin_ledger(task, ledger->identity.tid, now);
        __sync_fetch_and_add(&shared.threads_alive, -1);
    } else if (settings.target == TARGET_COMMAND && shared.adopting &&
               is_wanted(task, visible_id(task), true)) {
        shared.adopting = false;
        begin_ledger(task, 0, recording_now());
    } else {
        return 0;
    }

    __s64 before_ns = shared.last_exec_ns;
    shared.last_exec_ns = (__s64)bpf_ktime_get_ns();
    if (shared.last_exec_ns - before_ns > AFTER_EXEC_NS / 2)
        send_signal(RECORD_NUDGE);
    return 0;
}

/*
 * Loaded for --cgroup. It names only the leader of a process that moves. A sweep finds the other
 * threads, and sees off those that have left, whose waits it can take the stacks of.
 */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(dwell_cgroup_move, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
    bool was_in = ledger_of(task) != NULL;

    if (admit(task) != was_in)
        ask_for_sweep();
    return 0;
}
