/* Has a snapshot copy both the goroutine's stack and the thread's own, and no more of either. */
#pragma once

#include "arch.h"
#include "walker.h"

/* How far a stack may have grown since it was last left: neither a signal nor the vDSO says. */
#define GO_UNSEEN_GROWTH (32ULL << 10)
/* A thread that has left its own stack no deeper than this has no C code on it. */
#define GO_SCHEDULER_DEPTH 256

static __always_inline void go_choose_stacks(struct task_struct *task,
                                             const struct saved_registers *saved, int slot,
                                             struct stack_parts *parts)
{
    const struct go_stack *stack = go_stack_in(slot);

    if (!stack || !stack->header.size)
        return;

    const struct go_goroutine *system = &stack->system, *program = &stack->program;
    /* The C libraries ask to be told when a thread of theirs ends, and Go doesn't. */
    bool is_bare = task->pid != task->tgid && !BPF_CORE_READ(task, clear_child_tid);
    __u64 home = is_bare ? system->high : parts->home;

    __u64 size = program->high - program->low;
    __u64 used =
        (program->sp - program->low < size ? program->high - program->sp : 0) + GO_UNSEEN_GROWTH;
    struct stack_part left = {program->high - (used < size ? used : size), program->high};

    if (parts->on_signal_stack) {
        parts->all[1] = left;
        parts->all[2] = (struct stack_part){home - GO_UNSEEN_GROWTH, home};
    } else if (stack_pointer(saved) - program->low < size) {
        parts->all[0].top = program->high;
        if (system->high - system->sp > GO_SCHEDULER_DEPTH && !is_bare)
            parts->all[1] = (struct stack_part){system->sp, home};
    } else {
        if (is_bare)
            parts->all[0].top = home;
        parts->all[1] = left;
    }
}
