/*
 * What the parts of the Python walker share. All that they read is the target's to corrupt, so
 * every loop has a bound.
 */
#pragma once

#include "arch.h"
#include "walker.h"

#define TEXT_TAIL_WORDS 8
#define CHUNK_WORDS 64
#define MAX_SEARCH_STEPS 16384

/* What a step of a loop returns. */
#define CONTINUE 0
#define STOP 1

/*
 * SEARCH -> [SKIM or SIFT] -> BEGIN -> READ, and back to SEARCH for each state; then DONE. One loop
 * does it all, since calls can't be nested any deeper.
 */
enum phase {
    PHASE_SEARCH,
    PHASE_SKIM,
    PHASE_SIFT,
    PHASE_BEGIN,
    PHASE_READ,
    PHASE_DONE,
};

/* Where thread states are looked for, in order. */
enum state_source {
    FROM_NOWHERE,
    FROM_HINT,
    FROM_LISTS,
    FROM_STACK,
};

/* What is remembered of a thread from one snapshot to the next. */
struct thread_hint {
    __u64 state;
    __u32 tid; /* whose the rest is */
    __u32 misses;
    __u32 borrows; /* it has run a state that another thread made */
    __u32 name_interval_ns;
    __u64 name_due_ns;
};

struct search {
    __u64 hint_salt; /* keeps the hints of forked processes apart */
    __u64 source, hint, next_interpreter, next_state, next_word;
    __u64 second_pass; /* the first interpreter, while the lists may be read once more */
    __u64 has_one_interpreter, is_thorough, steps_left;
    __s64 effort;

    __u64 candidate;
    __u64 is_own; /* the thread made it */
    __u64 steps, caller, seen, seen_at;

    __u64 found; /* how many states have frames */
    __u64 inner_anchor, borrows;

    __u64 sp, top; /* of the C stack; `top` is 0 if this isn't the thread's usual one */
    __u64 unsure;  /* some of it couldn't be read */
    __u64 registers[DWREG_COUNT];
    __u64 chunk_address, chunk[CHUNK_WORDS];
};

struct lookup {
    __u64 stage, subject, is_open;
    __u64 keys, values, entries, entry_size, count, index;
    struct {
        __u64 hash, key, value;
    } entry;
};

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
    __u32 key;
    __u64 word;

    __u64 thread_id, phase;
    __u64 state, interpreter; /* the innermost, or else one without frames, or 0 */
    __u64 root_frame, root_interpreter,
        root_address; /* the outermost; the last is on the C stack */
    __u64 reached;    /* how far up the C stack the frames of this state have led */
    __u64 first_depth, frame_steps, last_frame;
    __u64 frame, landmark; /* meeting the landmark again means that the frames form a loop */
    __u64 in_run;          /* the last frame was called by another Python frame */
    __u64 cframe, outer_cframe, outer_frame;
    __u64 code, code_id, file_address, file_print;
    __u64 now_ns, lacks_lines;

    struct search search;
    struct lookup lookup;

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

/* states.bpf.c */
__hidden struct thread_hint *python_hint_for(struct scratch *scratch, __u64 thread_id);
__hidden int python_search_begin(const struct walk *walk, struct task_struct *task,
                                 const struct identity *identity);
__hidden int python_search_step(const struct walk *walk);
__hidden int python_search_end(struct scratch *scratch);

/* Copies the code object at `address` and sets `code_id`. False if it is something else. */
__hidden bool python_identify_code(const struct walk *walk, __u64 address);
/* Finds a str's characters. Its width is 0 if it can't be read. */
__hidden int python_locate_text(const struct walk *walk, __u64 address, struct text *text);

/* After the frames. Fills in the stack's name, if it is time for another look. */
__hidden int python_read_name(struct walk *walk);

/* Without a branch, which would double the verifier's work. `limit` is a power of two. */
static __always_inline __u64 below(__u64 value, __u64 limit)
{
    barrier_var(value);
    return value & (limit - 1);
}

static __always_inline void cut_to(__u64 *size, __u64 most)
{
    if (*size > most)
        *size = most;
}

/* Whether an object could be there. */
static __always_inline bool is_object(__u64 address)
{
    return address >= 1 << 16 && !(address & (0xffULL << 56 | 7));
}

/* Leaves zeroes where it fails. */
static __always_inline bool read_bytes(const struct walk *walk, void *out, __u64 size,
                                       __u64 address)
{
    return !read_target(walk->task, out, size, address);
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

/* True from when the interpreter begins to exit. */
static __always_inline bool is_finalizing(const struct walk *walk)
{
    return read_word(walk, walk->process->runtime + walk->process->layout.runtime_finalizing);
}
