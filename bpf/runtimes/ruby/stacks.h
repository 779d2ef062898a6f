/*
 * Before 3.3, the VM's own stack takes a megabyte near the top of each thread's, so the copy leaves
 * that out.
 */
#pragma once

#include "arch.h"
#include "walker.h"

static __always_inline void ruby_choose_stacks(struct task_struct *task,
                                               const struct saved_registers *saved, int slot,
                                               struct stack_parts *parts)
{
    const struct ruby_stack *stack = ruby_stack_in(slot);

    if (!stack || !stack->header.size || parts->on_signal_stack ||
        stack->vm_stack < parts->all[0].low || stack->vm_stack_end > parts->all[0].top)
        return;
    parts->all[1] = (struct stack_part){stack->vm_stack_end, parts->all[0].top};
    parts->all[0].top = stack->vm_stack;
}
