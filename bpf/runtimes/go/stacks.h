/* Has a snapshot copy both the goroutine's stack and the thread's own, and no more of either. */
#pragma once

#include "walker.h"
#include "x86_64.h"

#define GO_SMALLEST_STACK 2048
/* Of a stack that a signal interrupted, at an unknown depth. */
#define GO_INTERRUPTED_SIZE (64ULL << 10)
/* A thread that has left its own stack no deeper than this has no C code on it. */
#define GO_SCHEDULER_DEPTH 256
#define GO_THREAD_SIZE 4096

/* Until the walker is attached. In Go's own code, a register holds the goroutine. */
static __always_inline void go_guess_stack(struct task_struct *other,
                                           const struct saved_registers *saved,
                                           struct stack_part *part)
{
    __u64 sp = stack_pointer(saved), bounds[2];

    if (read_target(other, bounds, sizeof(bounds), saved->r14))
        return;
    __u64 size = bounds[1] - bounds[0];
    if (size >= GO_SMALLEST_STACK && !(size & (size - 1)) && sp - bounds[0] < size)
        part->top = bounds[1];
}

static __always_inline void go_choose_stacks(struct task_struct *task, struct task_struct *other,
                                             const struct saved_registers *saved, int slot,
                                             struct stack_parts *parts)
{
    const struct go_stack *stack = go_stack_in(slot);

    if (!stack || !stack->header.size) {
        if (!parts->on_first_stack && !parts->on_signal_stack)
            go_guess_stack(other, saved, &parts->all[0]);
        return;
    }

    const struct go_goroutine *system = &stack->system, *program = &stack->program;
    /* Without the C library, the thread pointer is inside runtime.m. */
    bool is_bare =
        task->pid != task->tgid && thread_pointer(task) - system->thread < GO_THREAD_SIZE;
    __u64 home = is_bare ? system->high : parts->home;

    if (parts->on_signal_stack) {
        __u64 size = program->high - program->low;

        parts->all[1] = (struct stack_part){
            program->high - (size < GO_INTERRUPTED_SIZE ? size : GO_INTERRUPTED_SIZE),
            program->high};
        parts->all[2] = (struct stack_part){home - GO_INTERRUPTED_SIZE / 2, home};
    } else if (stack_pointer(saved) - program->low < program->high - program->low) {
        parts->all[0].top = program->high;
        if (system->high - system->sp > GO_SCHEDULER_DEPTH && !is_bare)
            parts->all[1] = (struct stack_part){system->sp, home};
    } else {
        if (is_bare)
            parts->all[0].top = home;
        if (program->sp - program->low < program->high - program->low)
            parts->all[1] = (struct stack_part){program->sp, program->high};
    }
}
