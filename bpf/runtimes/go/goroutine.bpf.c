/* Finds a thread's goroutine, and where each of the two has left its stack. */
#include "arch.h"
#include "walker.h"

/* Until userspace has read the program. A wrong guess is seen, since the structs point both ways.
 */
#define USUAL_CURRENT FIRST_THREAD_WORD
#define USUAL_PROGRAM 184
#define EARLIER_PROGRAM 192 /* before Go 1.25 */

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

static __always_inline bool read_system(struct task_struct *other, struct go_stack *stack,
                                        __u64 current)
{
    __u64 thread =
        current ? read_target_word(other, current + offsetof(struct go_goroutine, thread)) : 0;

    if (!thread)
        return false;
    read_target(other, &stack->system, sizeof(stack->system), read_target_word(other, thread));
    return stack->system.thread == thread;
}

static __always_inline bool read_program(struct task_struct *other, struct go_stack *stack,
                                         __u64 offset)
{
    __u64 program = read_target_word(other, stack->system.thread + offset);

    read_target(other, &stack->program, sizeof(stack->program), program);
    read_target(other, stack->origin, sizeof(stack->origin), program + GO_ORIGIN_OFFSET);
    if (stack->program.thread != stack->system.thread)
        stack->program = (struct go_goroutine){0};
    return stack->program.thread;
}

static __always_inline int walk_stack(struct task_struct *other, struct task_struct *task,
                                      struct ledger *ledger, int slot)
{
    struct go_stack *stack = go_stack_in(slot);

    if (!stack)
        return 0;
    const struct walked_process *walked = walked_by(WALKER_go, ledger);
    stack->header = (struct section_header){.tag = WALKER_go};

#ifdef __TARGET_ARCH_arm64
    /* Go keeps it in this register, and in thread-local storage only for while C code runs. */
    if (!read_system(other, stack, saved_registers(task)->words[DWREG_X28]))
#endif
        if (!read_system(other, stack,
                         read_target_word(other, thread_pointer(task) + (walked ? walked->go.current
                                                                                : USUAL_CURRENT))))
            return 0;
    stack->header.size = sizeof(*stack);
    if (!read_program(other, stack, walked ? walked->go.thread_program : USUAL_PROGRAM) && !walked)
        read_program(other, stack, EARLIER_PROGRAM);
    return 0;
}

DEFINE_WALKS(go, walk_stack)
