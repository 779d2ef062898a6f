/*
 * What the walkers of vm_records.h share. Each is one loop of small steps, with its state in a map:
 * the verifier doesn't follow values there, so it finds each turn to be like the last.
 */
#pragma once

#include "arch.h"
#include "vm_records.h"
#include "walker.h"

/* What a step of a loop returns. */
#define VM_CONTINUE 0
#define VM_STOP 1

/* Starts a walker's scratch space. */
struct vm_scratch {
    __u64 word, period;
    __u64 place; /* stands for one instruction of one function, whatever is freed; or 0 */
    __u32 key;
    struct vm_frame frame; /* the one being read */
    struct note_tag tag;   /* sent in one piece with the note */
    struct vm_note note;
};

struct vm_walk {
    struct task_struct *task; /* NULL for the current one */
    struct vm_scratch *scratch;
    struct vm_frames *frames;
    void *process; /* the walker's settings */
};

/* Whether the frame's function has been sent in this period. */
__hidden bool vm_is_sent(const struct vm_walk *walk);
/*
 * Each read costs about the same, and a frame needs many. So its function and line are kept by
 * `place` for the period, once the function has been sent. The first fills them in if it can.
 */
__hidden bool vm_recall(const struct vm_walk *walk);
__hidden int vm_remember(const struct vm_walk *walk);
/* Sends the note, given its flags, its first line and the places of its texts. */
__hidden int vm_send(const struct vm_walk *walk);

/* Leaves zeroes where it fails. */
static __always_inline bool vm_read(const struct vm_walk *walk, void *out, __u64 size,
                                    __u64 address)
{
    return !read_target(walk->task, out, size, address);
}

static __always_inline __u64 vm_word(const struct vm_walk *walk, __u64 address)
{
    vm_read(walk, &walk->scratch->word, sizeof(__u64), address);
    return walk->scratch->word;
}

/* Without a branch, which would double the verifier's work. `limit` is a power of two. */
static __always_inline __u64 vm_below(__u64 value, __u64 limit)
{
    barrier_var(value);
    return value & (limit - 1);
}

static __always_inline __u64 vm_mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ (hash >> 29);
}

/* A stack counts as too deep until a step says otherwise. */
static __always_inline void vm_begin(const struct vm_walk *walk, enum walker walker, __u64 salt,
                                     const struct ledger *ledger)
{
    walk->scratch->period = bpf_ktime_get_ns() >> VM_PERIOD_SHIFT;
    walk->scratch->tag.walker = walker;
    walk->scratch->note.pid = ledger->identity.process.pid;
    walk->frames->salt = salt;
    walk->frames->outcome = VM_TOO_DEEP;
    walk->frames->depth = 0;
}

static __always_inline long vm_end(const struct vm_walk *walk, enum vm_outcome outcome)
{
    walk->frames->outcome = outcome;
    return VM_STOP;
}

static __always_inline long vm_add_frame(const struct vm_walk *walk)
{
    __u64 depth = walk->frames->depth;

    barrier_var(depth);
    if (depth >= VM_MAX_DEPTH)
        return VM_STOP;
    walk->frames->all[depth] = walk->scratch->frame;
    walk->frames->depth++;
    return VM_CONTINUE;
}

/* For a section whose last member is `frames`. */
#define VM_SECTION_SIZE(stack) \
    (sizeof(*(stack)) - (VM_MAX_DEPTH - (stack)->frames.depth) * sizeof(struct vm_frame))
