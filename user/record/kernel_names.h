/* Kernel stacks as a recording's functions. The same few recur, so each is named once. */
#pragma once

#include "store/writer.h"

struct kernel_stack {
    const uint32_t *functions; /* innermost first; borrowed until the next call */
    size_t depth;
    size_t interrupt_depth;  /* how many of them are serving an interrupt */
    enum wait_ending ending; /* as ending_of() has it, were this a waker's stack */
};

enum kernel_use {
    KERNEL_RUNNING,
    KERNEL_WAITING,
    KERNEL_ENDING, /* only that is wanted, so it gets no functions */
};

struct kernel_names;

int kernel_names_new(const struct warner *warner, struct kernel_names **out);
void kernel_names_free(struct kernel_names *names);

/* From now on functions go to this recording, which is borrowed. */
void kernel_names_begin(struct kernel_names *names, struct store_writer *store);

/* The arguments are as for kernel_symbols_resolve and _advance. Fails only with -ENOMEM. */
int kernel_names_find(struct kernel_names *names, const uint64_t *addresses, size_t depth,
                      enum kernel_use use, int64_t taken_ns, struct kernel_stack *out);
