/*
 * What the parts of the Python walker share. All that they read is the target's to corrupt, so
 * every loop has a bound.
 */
#pragma once

#include "python/python.h"

#define TEXT_TAIL_WORDS 8

/* A struct's first bytes, with room for a field at any offset that the verifier can't rule out. */
struct copy {
    __u8 bytes[PYTHON_STRUCT_MAX + sizeof(__u64)];
};

struct text {
    __u64 data;
    __u64 size;
    __u64 width;
    __u64 hash;
};

struct bytes_start {
    __u64 size;
    __u64 hash;
    __u64 data[2];
};

/*
 * Whatever changes during a walk is here rather than on the stack: that is nearly full, and the
 * verifier doesn't follow values in maps, so it finds each turn of a loop to be like the last.
 */
struct scratch {
    __u32 busy;
    __u32 key;
    __u64 word;

    __u64 thread_id, own_thread;
    __u64 interpreter, thread; /* the next of each to search */
    __u64 hint;                /* not 0 until the search has moved on from it */
    __u64 hint_salt;           /* keeps the hints of forked processes apart */
    __u64 search_steps_left, frame_steps;
    __u64 frame, landmark; /* meeting the landmark again means that the frames form a loop */
    __u64 in_run;          /* the last frame was called by another Python frame */
    __u64 cframe, outer_cframe, outer_frame;
    __u64 code, code_id, file_address, file_print;
    __u64 period;

    struct text name, file;
    struct bytes_start lines;
    __u64 tail[TEXT_TAIL_WORDS];
    struct copy thread_copy, frame_copy, code_copy, other_copy;
    struct python_stack stack;
};

struct walk {
    struct task_struct *task; /* NULL for the current one */
    const struct python_process *process;
    struct scratch *scratch;
};

/* Copies the code object at `address` and sets `code_id`. False if there is no code object. */
__hidden bool python_identify_code(const struct walk *walk, __u64 address);

/* Leaves zeroes where it fails. */
static __always_inline bool read_bytes(const struct walk *walk, void *out, __u64 size,
                                       __u64 address)
{
    if (walk->task)
        return !bpf_copy_from_user_task(out, size, (void *)address, walk->task, 0);
    return !bpf_probe_read_user(out, size, (void *)address);
}

static __always_inline __u64 read_word(const struct walk *walk, __u64 address)
{
    read_bytes(walk, &walk->scratch->word, sizeof(__u64), address);
    return walk->scratch->word;
}

static __always_inline bool read_struct(const struct walk *walk, struct copy *copy, __u32 size,
                                        __u64 address)
{
    return read_bytes(walk, copy, size % PYTHON_STRUCT_MAX, address);
}

static __always_inline __u64 field(const struct copy *copy, __u32 offset)
{
    return *(const __u64 *)&copy->bytes[offset % PYTHON_STRUCT_MAX];
}
