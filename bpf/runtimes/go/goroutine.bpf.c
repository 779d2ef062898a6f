/* Finds a thread's goroutine, and where each of the two has left its stack. */
#include "walker.h"
#include "x86_64.h"

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, WALK_SLOTS);
    __type(key, __u32);
    __type(value, struct go_stack);
} go_scratch SEC(".maps");

__hidden struct go_stack *go_stack_in(int slot)
{
    return bpf_map_lookup_elem(&go_scratch, &slot);
}

static __always_inline int walk_stack(struct task_struct *other, struct task_struct *task,
                                      struct ledger *ledger, int slot)
{
    struct go_stack *stack = go_stack_in(slot);

    if (!stack)
        return 0;
    const struct walked_process *walked = walked_by(WALKER_go, ledger);
    stack->header = (struct section_header){.tag = WALKER_go};
    if (!walked)
        return 0;

    __u64 current = read_target_word(other, thread_pointer(task) + walked->go.current);
    __u64 thread = read_target_word(other, current + offsetof(struct go_goroutine, thread));
    read_target(other, &stack->system, sizeof(stack->system), read_target_word(other, thread));
    read_target(other, &stack->program, sizeof(stack->program),
                read_target_word(other, thread + walked->go.thread_program));
    if (thread && stack->system.thread == thread)
        stack->header.size = sizeof(*stack);
    return 0;
}

DEFINE_WALKS(go, walk_stack)
