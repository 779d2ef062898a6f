/* What a walker must define, and what it is given. */
#pragma once

#include "dwell.h"
#include "snapshot_record.h"
#include "walker_table.h"

/*
 * A preempted sweep, a scheduler hook, a soft interrupt and a hard one can be walking on one CPU at
 * once. Each holds a slot, which is the key to a walker's own per-CPU array of scratch space.
 */
#define WALK_SLOTS 4
#define NO_SLOT (-1)

#define MAX_WALKED_PROCESSES 32768

struct walked_processes_map {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_WALKED_PROCESSES);
    __type(key, __u32);
    __type(value, struct walked_process);
};

struct walker_notes_map {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 2 << 20);
};

extern struct walked_processes_map walked_processes SEC(".maps");
extern struct walker_notes_map walker_notes SEC(".maps");

/* Reads the memory of `other`, or of the current task if that is NULL. A failure leaves zeroes. */
static __always_inline long read_target(struct task_struct *other, void *out, __u64 size,
                                        __u64 address)
{
    if (other)
        return bpf_copy_from_user_task(out, size, (void *)address, other, 0);
    return bpf_probe_read_user(out, size, (void *)address);
}

static __always_inline __u64 read_target_word(struct task_struct *other, __u64 address)
{
    __u64 word;

    read_target(other, &word, sizeof(word), address);
    return word;
}

/* A top further away than this belongs to some other stack. */
#define MAX_STACK_DISTANCE (64ULL << 20)

/* The user memory that a snapshot is to copy. A part whose top isn't above its start is empty. */
struct stack_parts {
    struct stack_part {
        __u64 low, top;
    } all[RECORD_STACKS]; /* the first has the stack pointer */
    __u64 home;           /* the top of the stack that the thread began on */
    bool on_signal_stack;
};

/* NULL unless the walker is attached to the thread's process. */
static __always_inline const struct walked_process *walked_by(enum walker walker,
                                                              const struct ledger *ledger)
{
    const struct walked_process *process =
        bpf_map_lookup_elem(&walked_processes, &ledger->identity.process.pid);

    return process && process->walkers >> walker & 1 ? process : NULL;
}

/*
 * The walks fill in the slot's stack, or set its header's size to 0; `other` is for sleepable
 * programs. They are called for a process that has any walker or is new, and with NO_SLOT for the
 * rest: then there is no scratch space of that key. Comparing a slot with a number would multiply
 * the verifier's work. Calls may nest only 8 deep in all, so a walk is best one loop of small
 * steps.
 */
#define WALKER_FUNCTIONS(name)                                                                 \
    __hidden int name##_walk_current(struct ledger *ledger, int slot);                         \
    __hidden int name##_walk_other(struct task_struct *task, struct ledger *ledger, int slot); \
    __hidden struct name##_stack *name##_stack_in(int slot);

WALKERS(WALKER_FUNCTIONS)

/* Makes both walks from one function of (other, task, ledger, slot). */
#define DEFINE_WALKS(name, walk)                                                              \
    __hidden int name##_walk_current(struct ledger *ledger, int slot)                         \
    {                                                                                         \
        return walk(NULL, bpf_get_current_task_btf(), ledger, slot);                          \
    }                                                                                         \
    __hidden int name##_walk_other(struct task_struct *task, struct ledger *ledger, int slot) \
    {                                                                                         \
        return walk(task, task, ledger, slot);                                                \
    }
