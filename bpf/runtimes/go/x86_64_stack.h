/* Finds the top of a goroutine's stack, so that a snapshot copies all of it and no more. */
#pragma once

#include "walker.h"
#include "x86_64.h"

#define GO_SMALLEST_STACK 2048

/* Go keeps the running goroutine in r14, and its first two words are the bounds of its stack. */
static __always_inline __u64 go_stack_top(struct task_struct *other,
                                          const struct saved_registers *saved)
{
    __u64 sp = stack_pointer(saved), bounds[2];

    if (read_target(other, bounds, sizeof(bounds), saved->r14))
        return 0;
    __u64 size = bounds[1] - bounds[0];
    bool is_stack = size >= GO_SMALLEST_STACK && !(size & (size - 1));
    return is_stack && sp >= bounds[0] && sp < bounds[1] ? bounds[1] : 0;
}
