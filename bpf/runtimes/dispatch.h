/*
 * All that a snapshot asks of the runtimes. It is inlined, since a walker's calls are nested as
 * deep as the verifier allows. A process that has no walker costs one failed look-up.
 */
#pragma once

#include "stack_table.h"
#include "walker.h"

/* Read-only, so the verifier drops a walker that userspace has no use for. */
#define IS_LOADED(name) (settings.loaded_walkers >> WALKER_##name & 1)

/* Global, so that the verifier sees one unknown number and checks what follows only once. */
int walkers_claim_slot(__u32 pid, __s64 born_ns);
__hidden int walkers_release_slot(int slot);

/* Returns a slot, which holds the frames until it is released. `other` is NULL for the current
 * task. */
static __always_inline int walkers_walk(struct task_struct *other, struct ledger *ledger,
                                        bool is_other)
{
    int slot = walkers_claim_slot(ledger->identity.process.pid, ledger->identity.born_ns);

#define WALK(name)                              \
    if (IS_LOADED(name) && is_other)            \
        name##_walk_other(other, ledger, slot); \
    else if (IS_LOADED(name))                   \
        name##_walk_current(ledger, slot);
    WALKERS(WALK)
    return slot;
}

static __always_inline __u32 section_size(const void *stack)
{
    return stack ? ((const struct section_header *)stack)->size : 0;
}

static __always_inline __u32 walkers_size(int slot)
{
#define ADD_SIZE(name) (IS_LOADED(name) ? section_size(name##_stack_in(slot)) : 0) +
    return WALKERS(ADD_SIZE) 0;
}

static __always_inline __u32 copy_section(struct bpf_dynptr *space, __u32 offset, void *stack,
                                          __u64 most)
{
    __u64 size = section_size(stack);

    barrier_var(size);
    if (stack && size <= most)
        bpf_dynptr_write(space, offset, stack, size, 0);
    return size;
}

static __always_inline void walkers_copy(struct bpf_dynptr *space, __u32 offset, int slot)
{
#define COPY(name)       \
    if (IS_LOADED(name)) \
        offset += copy_section(space, offset, name##_stack_in(slot), sizeof(struct name##_stack));
    WALKERS(COPY)
}

#define STACK_SIZE_OF(name) sizeof(struct name##_stack) +
#define MAX_SECTIONS_SIZE (WALKERS(STACK_SIZE_OF) 0)

static __always_inline void runtimes_choose_stacks(struct task_struct *task,
                                                   const struct saved_registers *saved, int slot,
                                                   struct stack_parts *parts)
{
#define CHOOSE(name) name##_choose_stacks(task, saved, slot, parts);
    OWN_STACKS(CHOOSE)
}
