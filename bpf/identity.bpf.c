/* Who a task is: its ids as dwell's PID namespace has them, and its names. */
#include "dwell.h"

/* dwell's own PID namespace. */
__u64 namespace_address = 0;
__u32 namespace_level = 0;

static __always_inline struct upid *number_at(struct pid *pid, __u32 level)
{
    return (struct upid *)((char *)pid + bpf_core_field_offset(struct pid, numbers) +
                           (__u64)level * bpf_core_type_size(struct upid));
}

/* Must run in dwell's own context. Until it has, no task is visible. */
__hidden void learn_namespace(void)
{
    struct task_struct *self = bpf_get_current_task_btf();

    if (namespace_address)
        return;
    struct pid *pid = BPF_CORE_READ(self, thread_pid);
    namespace_level = BPF_CORE_READ(pid, level);
    struct upid *number = number_at(pid, namespace_level);
    namespace_address = (__u64)BPF_CORE_READ(number, ns);
}

__hidden __noinline __u32 visible_id(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct upid *number = number_at(pid, namespace_level);

    if (!pid || BPF_CORE_READ(pid, level) < namespace_level ||
        (__u64)BPF_CORE_READ(number, ns) != namespace_address)
        return 0;
    return BPF_CORE_READ(number, nr);
}

static __always_inline void read_names(struct task_struct *task, struct identity *out)
{
    bpf_probe_read_kernel(out->name, sizeof(out->name), task->comm);
    /* The leader may be freed before a dead thread's last switch. */
    if (!task->exit_state)
        bpf_probe_read_kernel(out->process_name, sizeof(out->process_name),
                              task->group_leader->comm);
}

__hidden void identify(struct task_struct *task, struct ledger *ledger, struct identity *out)
{
    __u64 mm = (__u64)BPF_CORE_READ(task, mm);

    /* In the middle of an exec, the name is already the next image's. */
    if (!mm || mm == ledger->mm)
        read_names(task, &ledger->identity);
    *out = ledger->identity;
}

__hidden void identify_outsider(struct task_struct *task, struct identity *out)
{
    *out = (struct identity){.tid = visible_id(task)};
    if (out->tid)
        read_names(task, out);
}

__hidden void identify_anew(struct task_struct *task, __u32 tid, __s64 now, struct identity *out)
{
    out->born_ns = now;
    out->id = __sync_fetch_and_add(&shared.last_thread_id, 1) + 1;
    out->tid = tid;
    out->known_ns = (__s64)bpf_ktime_get_ns();
    out->process.pid = visible_id(task->group_leader);
    out->process.start_time = task->group_leader->start_time;
    out->process.exec_id = task->self_exec_id;
    out->parent_pid = visible_id(BPF_CORE_READ(task, real_parent, group_leader));
    read_names(task, out);
}
