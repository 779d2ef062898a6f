/*
 * Finds a thread's states in CPython, one for each interpreter that it has entered, and walks their
 * frames. Userspace says where things are.
 */
#include "python/walk.h"
#include "x86_64.h"

/* A preempted sweep, a scheduler hook, a soft interrupt and a hard one can be here at once. */
#define SLOTS 4
#define MAX_PROCESSES 32768
#define MAX_SEARCH_STEPS 16384
/* Each frame may have an entry frame, and 3.15 ends with one more. */
#define MAX_FRAME_STEPS (2 * PYTHON_MAX_DEPTH + 2)
/* A prime, since pthread ids lie a stack's size apart. */
#define THREAD_HINTS 16381
#define HINT_SCATTER 0x9e3779b1ULL

/* A thread that Python keeps not knowing is mostly looked for among the newest threads only. */
#define PATIENT_SEARCHES 3
#define PATIENCE_PERIOD 16
#define SHORT_SEARCH_STEPS 16

#define CONTINUE 0
#define STOP 1

struct thread_hint {
    __u64 thread;
    __u32 tid; /* whose misses they are */
    __u32 misses;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_PROCESSES);
    __type(key, __u32);
    __type(value, struct python_process);
} python_processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SLOTS);
    __type(key, __u32);
    __type(value, struct scratch);
} python_scratch SEC(".maps");

/* A cache without locks: every hint is checked, so a collision only costs a search. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, THREAD_HINTS);
    __type(key, __u32);
    __type(value, struct thread_hint);
} python_threads SEC(".maps");

static __always_inline struct thread_hint *hint_for(struct scratch *scratch, __u64 thread_id)
{
    scratch->key = ((thread_id >> 12) + scratch->hint_salt) % THREAD_HINTS;
    return bpf_map_lookup_elem(&python_threads, &scratch->key);
}

/* For the frame in frame_copy, whose code is in code_copy. */
static __always_inline __s32 instruction_offset(const struct walk *walk)
{
    const struct python_layout *layout = &walk->process->layout;
    const struct scratch *scratch = walk->scratch;
    __u64 instruction = field(&scratch->frame_copy, layout->frame_instruction);
    __u64 first = scratch->code + layout->code_instructions;

    if (walk->process->minor <= 10)
        return instruction << ((walk->process->minor - 9) & 1); /* 3.10 counts pairs of bytes */
    if (layout->code_copies) {
        __u32 copy = field(&scratch->frame_copy, layout->frame_copy);
        __u64 copies = field(&scratch->code_copy, layout->code_copies);

        /* The array's size comes before its entries. */
        if (copy)
            first = read_word(walk, copies + (1ULL + copy) * sizeof(__u64));
    }
    return instruction - first;
}

/* For 3.10 and 3.11: moves out by one call of the evaluation loop. */
static __noinline int leave_cframe(const struct walk *walk)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;

    scratch->cframe = scratch->outer_cframe;
    scratch->outer_cframe = read_word(walk, scratch->cframe + layout->cframe_previous);
    if (walk->process->minor == 11)
        scratch->outer_frame = read_word(walk, scratch->outer_cframe + layout->cframe_frame);
    return 0;
}

static __always_inline void end_run(struct scratch *scratch, __u64 address)
{
    if (scratch->in_run)
        scratch->stack.frames[(scratch->stack.depth - 1) % PYTHON_MAX_DEPTH].entry = address | 1;
    scratch->in_run = false;
}

/* For 3.10 to 3.12. */
static __always_inline void enter_cframes(const struct walk *walk)
{
    struct scratch *scratch = walk->scratch;

    scratch->outer_cframe = field(&scratch->thread_copy, walk->process->layout.thread_cframe);
    leave_cframe(walk);
}

/* See python_stack.torn_depth. */
static __noinline long on_tear(const struct walk *walk)
{
    struct scratch *scratch = walk->scratch;
    struct python_stack *stack = &scratch->stack;

    if (scratch->hint && !stack->depth) {
        /* It may be a freed state, which still bears the id. Only the list can tell. */
        scratch->own_thread = stack->flags = 0;
        return CONTINUE;
    }
    if (stack->flags & PYTHON_TORN)
        return STOP;
    stack->flags |= PYTHON_TORN;
    stack->torn_depth = stack->depth;
    if (walk->process->layout.thread_frame)
        return STOP;
    enter_cframes(walk);
    leave_cframe(walk);
    scratch->frame = read_word(walk, scratch->cframe + walk->process->layout.cframe_frame);
    scratch->landmark = scratch->code = scratch->in_run = 0;
    return CONTINUE;
}

/* The state in thread_copy has no more frames. If it had any, its interpreter has no other. */
static __always_inline void end_frames(const struct walk *walk)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;

    scratch->stack.flags &= ~PYTHON_TRUNCATED;
    if (!scratch->code)
        return;
    scratch->thread = 0;
    scratch->interpreter = read_word(
        walk, field(&scratch->thread_copy, layout->thread_interpreter) + layout->interpreter_next);
}

static __always_inline long read_frame(const struct walk *walk)
{
    const struct python_process *process = walk->process;
    struct scratch *scratch = walk->scratch;
    const struct copy *frame = &scratch->frame_copy;

    if (!scratch->frame && !scratch->in_run) {
        end_frames(walk);
        return CONTINUE;
    }
    if (scratch->frame == scratch->landmark ||
        !read_struct(walk, &scratch->frame_copy, process->frame_size, scratch->frame))
        return on_tear(walk);
    if (!(scratch->frame_steps & (scratch->frame_steps + 1)))
        scratch->landmark = scratch->frame;
    scratch->frame_steps++;

    if (process->minor >= 12 &&
        (__u8)field(frame, process->layout.frame_owner) >= PYTHON_OWNER_ENTRY) {
        end_run(scratch, scratch->frame);
        scratch->frame = field(frame, process->layout.frame_previous);
        return CONTINUE;
    }

    /* From 3.14, the pointer's low bits say how it is counted. */
    __u64 code = field(frame, process->layout.frame_code) & ~7ULL;
    if (!code || (code != scratch->code && !python_identify_code(walk, code)))
        return on_tear(walk);
    __s32 instruction = instruction_offset(walk);
    __u64 depth = scratch->stack.depth;
    barrier_var(depth);
    if (depth >= PYTHON_MAX_DEPTH)
        return STOP;
    scratch->stack.frames[depth] = (struct python_frame){scratch->code_id, instruction, 0};
    scratch->stack.depth++;
    scratch->in_run = true;

    scratch->frame = field(frame, process->layout.frame_previous);
    if (process->minor <= 10 || (process->minor == 11 && scratch->frame == scratch->outer_frame)) {
        end_run(scratch, scratch->cframe);
        if (scratch->cframe)
            leave_cframe(walk);
    }
    return CONTINUE;
}

/* For the state at `thread`, which is in thread_copy. */
static __always_inline void read_gil(const struct walk *walk, __u64 thread)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;
    __u64 gil = walk->process->runtime + layout->runtime_gil;

    if (!layout->runtime_gil)
        gil = read_word(walk, field(&scratch->thread_copy, layout->thread_interpreter) +
                                  layout->interpreter_gil);
    scratch->stack.gil = gil + layout->gil_holder;
    read_struct(walk, &scratch->other_copy, layout->gil_locked + sizeof(__u64), gil);
    if (field(&scratch->other_copy, layout->gil_holder) == thread &&
        (__s32)field(&scratch->other_copy, layout->gil_locked) > 0)
        scratch->stack.flags |= PYTHON_HOLDS_GIL;
}

/* For the state in thread_copy. */
static __always_inline void begin_frames(const struct walk *walk)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;

    scratch->frame_steps = scratch->landmark = scratch->code = 0;
    scratch->cframe = scratch->in_run = 0;
    scratch->stack.flags |= PYTHON_TRUNCATED;
    if (walk->process->minor == 10 || walk->process->minor == 11)
        enter_cframes(walk);
    if (layout->thread_frame)
        scratch->frame = field(&scratch->thread_copy, layout->thread_frame);
    else
        scratch->frame = read_word(walk, field(&scratch->thread_copy, layout->thread_cframe) +
                                             layout->cframe_frame);
}

/*
 * Python's own pointer to the current state is null while the lock is released, so states are known
 * by their pthread id. One without frames doesn't end the search: it may have been freed since it
 * became the hint, or, up to 3.11, be a new thread's, which has its creator's id until it runs.
 */
static __always_inline long try_next_thread(const struct walk *walk)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;
    const struct copy *copy = &scratch->thread_copy;
    __u64 thread = scratch->thread;

    if (!scratch->search_steps_left-- || !(thread | scratch->interpreter))
        return STOP;
    if (!thread) {
        scratch->thread = read_word(walk, scratch->interpreter + layout->interpreter_threads);
        scratch->interpreter = read_word(walk, scratch->interpreter + layout->interpreter_next);
        scratch->hint = 0;
        return CONTINUE;
    }
    read_struct(walk, &scratch->thread_copy, walk->process->thread_size, thread);
    scratch->thread = scratch->hint ? 0 : field(copy, layout->thread_next);
    if (field(copy, layout->thread_id) != scratch->thread_id) {
        /* Otherwise each of many threads would read the whole list in its turn. */
        struct thread_hint *hint = hint_for(scratch, field(copy, layout->thread_id));

        if (hint)
            hint->thread = thread;
        return CONTINUE;
    }
    /* The newest interpreter comes first, and is taken to be the innermost. */
    if (scratch->hint && field(copy, layout->thread_interpreter) != scratch->interpreter)
        return CONTINUE;
    if (!scratch->stack.depth) {
        scratch->own_thread = thread;
        read_gil(walk, thread);
    }
    begin_frames(walk);
    return CONTINUE;
}

/*
 * One loop does both jobs, since calls can't be nested any deeper. A stack counts as truncated for
 * as long as there are frames to read.
 */
static long take_step(__u32 step, void *context)
{
    const struct walk *walk = context;

    return walk->scratch->stack.flags & PYTHON_TRUNCATED ? read_frame(walk) : try_next_thread(walk);
}

static __always_inline struct scratch *scratch_in(int slot)
{
    return bpf_map_lookup_elem(&python_scratch, &slot);
}

static __always_inline void begin_search(struct scratch *scratch, __u32 tid)
{
    struct thread_hint *hint = hint_for(scratch, scratch->thread_id);

    if (!hint)
        return;
    if (hint->tid != tid)
        hint->misses = 0;
    hint->tid = tid;
    bool patient = hint->misses < PATIENT_SEARCHES || hint->misses % PATIENCE_PERIOD == 0;

    scratch->search_steps_left = patient ? MAX_SEARCH_STEPS : SHORT_SEARCH_STEPS;
    scratch->thread = scratch->hint = hint->thread;
}

static __always_inline void end_search(struct scratch *scratch)
{
    struct thread_hint *hint = hint_for(scratch, scratch->thread_id);

    if (!hint)
        return;
    hint->thread = scratch->own_thread;
    hint->misses = scratch->own_thread ? 0 : hint->misses + 1;
}

static __noinline int claim_scratch(void)
{
    for (int slot = 0; slot < SLOTS; slot++) {
        struct scratch *scratch = scratch_in(slot);

        if (scratch && !__sync_val_compare_and_swap(&scratch->busy, 0, 1))
            return slot;
    }
    return PYTHON_NO_STACK;
}

/*
 * Global, so that the verifier sees one unknown number and checks what follows only once. For the
 * same reason, nothing compares a slot with PYTHON_NO_STACK: there is just no scratch of that key.
 */
int python_claim_slot(__u32 pid, __u32 tid, __u64 thread_id);
__noinline int python_claim_slot(__u32 pid, __u32 tid, __u64 thread_id)
{
    const struct python_process *process = bpf_map_lookup_elem(&python_processes, &pid);

    if (!process || !thread_id)
        return PYTHON_NO_STACK;
    int slot = claim_scratch();
    struct scratch *scratch = scratch_in(slot);
    if (!scratch)
        return slot;
    scratch->thread_id = thread_id;
    scratch->hint_salt = pid * HINT_SCATTER;
    scratch->own_thread = scratch->file_address = 0;
    scratch->period = bpf_ktime_get_ns() >> PYTHON_PERIOD_SHIFT;
    scratch->stack.runtime = process->runtime;
    scratch->stack.gil = scratch->stack.flags = scratch->stack.depth = 0;
    begin_search(scratch, tid);
    return slot;
}

static __always_inline int walk_stack(struct task_struct *other, struct task_struct *task,
                                      struct ledger *ledger)
{
    const struct identity *identity = &ledger->identity;
    int slot = python_claim_slot(identity->process.pid, identity->tid, thread_pointer(task));
    struct walk walk = {.task = other, .scratch = scratch_in(slot)};

    if (!walk.scratch)
        return slot;
    walk.process = bpf_map_lookup_elem(&python_processes, &identity->process.pid);
    if (!walk.process)
        return slot;
    walk.scratch->interpreter =
        read_word(&walk, walk.process->runtime + walk.process->layout.runtime_interpreters);
    bpf_loop(MAX_SEARCH_STEPS + MAX_FRAME_STEPS, take_step, &walk, 0);
    end_search(walk.scratch);
    return slot;
}

__hidden int python_walk_current(struct ledger *ledger)
{
    return walk_stack(NULL, bpf_get_current_task_btf(), ledger);
}

__hidden int python_walk_other(struct task_struct *task, struct ledger *ledger)
{
    return walk_stack(task, task, ledger);
}

__hidden struct python_stack *python_stack_in(int slot)
{
    struct scratch *scratch = scratch_in(slot);

    return scratch ? &scratch->stack : NULL;
}

__hidden void python_release(int slot)
{
    struct scratch *scratch = scratch_in(slot);

    if (scratch)
        scratch->busy = 0;
}

/* A forked child has its parent's interpreter at once, without waiting for userspace. */
SEC("tp_btf/sched_process_fork")
int dwell_python_fork(__u64 *ctx)
{
    struct task_struct *child = (struct task_struct *)ctx[1];
    struct ledger *parent = ledger_of((struct task_struct *)ctx[0]);
    struct identity identity = {};

    if (!parent || child->group_leader != child)
        return 0;
    struct python_process *process =
        bpf_map_lookup_elem(&python_processes, &parent->identity.process.pid);
    if (!process)
        return 0;
    identify_outsider(child, &identity);
    bpf_map_update_elem(&python_processes, &identity.tid, process, BPF_ANY);
    return 0;
}
