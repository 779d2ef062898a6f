/*
 * Finds the thread states that a thread is running. Python's own pointer to the current one is null
 * while the lock is released, and a state's pthread id is only that of the thread that made it. So
 * a state is the thread's if its innermost call of the evaluation loop is on the thread's C stack:
 *
 *   3.10 to 3.12   the state points to that call's record
 *   from 3.13      its frames lead to one (PHASE_SKIM)
 *   3.9            there is no record, but the stack holds pointers to the state (PHASE_SIFT)
 *
 * Where the stack can't tell, as on a coroutine's, the id decides.
 */
#include "python/walk.h"

/* A prime, since pthread ids lie a stack's size apart. */
#define THREAD_HINTS 16381
#define HINT_SCATTER 0x9e3779b1ULL

/* A thread that keeps running no Python is mostly looked for among the newest states only. */
#define PATIENT_SEARCHES 3
#define PATIENCE_PERIOD 16
#define SHORT_SEARCH_STEPS 16
/* With one interpreter, a second state on the same thread is a new one. */
#define NEWEST_STATES 4

/* What a search may spend on states that other threads made. A word of stack costs 1. */
#define FULL_EFFORT 65536
#define SOME_EFFORT 4096
#define FRAME_EFFORT 8

#define MAX_SKIMMED_FRAMES 4096
#define MAX_STACK_WORDS 8192
/* How far up its stack a thread has the pointer to a state that it borrowed. */
#define NEAR_STACK_WORDS 1024
#define MAX_STACK_SIZE (64ULL << 20)
/* An idle state's record is a part of the state. */
#define STATE_EXTENT 512

enum seen {
    SEEN_STATE = 1 << 0,
    SEEN_FRAME = 1 << 1,
    SEEN_CALLER = 1 << 2,
    SEEN_ALL = SEEN_STATE | SEEN_FRAME | SEEN_CALLER,
};

/* A cache without locks: every hint is checked, so a collision only costs a search. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, THREAD_HINTS);
    __type(key, __u32);
    __type(value, struct thread_hint);
} python_threads SEC(".maps");

__hidden struct thread_hint *python_hint_for(struct scratch *scratch, __u64 thread_id)
{
    scratch->key = ((thread_id >> 12) + scratch->search.hint_salt) % THREAD_HINTS;
    return bpf_map_lookup_elem(&python_threads, &scratch->key);
}

static __always_inline __u64 stack_address(const struct search *search, __u64 index)
{
    return search->sp + (index < DWREG_COUNT ? 0 : index - DWREG_COUNT) * sizeof(__u64);
}

/* The registers come first. */
static __noinline __u64 stack_word(const struct walk *walk, __u64 index)
{
    struct search *search = &walk->scratch->search;

    barrier_var(index);
    if (index < DWREG_COUNT)
        return search->registers[index];

    __u64 address = stack_address(search, index);
    if (address - search->chunk_address >= sizeof(search->chunk)) {
        search->chunk_address = address & ~(sizeof(search->chunk) - 1);
        search->unsure |=
            !read_bytes(walk, search->chunk, sizeof(search->chunk), search->chunk_address);
    }
    return search->chunk[below(address / sizeof(__u64), CHUNK_WORDS)];
}

static __always_inline bool is_past_stack(const struct search *search, __u64 index)
{
    return index >= MAX_STACK_WORDS || (search->top && stack_address(search, index) >= search->top);
}

static __always_inline bool is_on_stack(const struct search *search, __u64 address)
{
    return address >= search->sp - RED_ZONE_SIZE && address < search->top;
}

/* Has the frames of the state in thread_copy read. Its innermost call is at `anchor`. */
static __noinline int take_state(const struct walk *walk, __u64 anchor)
{
    struct scratch *scratch = walk->scratch;
    struct search *search = &scratch->search;

    if (!search->found++ || anchor < search->inner_anchor) {
        search->inner_anchor = anchor;
        search->borrows = !search->is_own;
        scratch->state = search->candidate;
        scratch->interpreter =
            field(&scratch->thread_copy, walk->process->layout.thread_interpreter);
    }
    scratch->reached = anchor;
    scratch->phase = PHASE_BEGIN;
    return 0;
}

/* Without frames, a state matters only for the lock and the thread's name. */
static __always_inline void take_idle_state(const struct walk *walk)
{
    struct scratch *scratch = walk->scratch;

    if (!scratch->search.is_own || scratch->search.found || scratch->search.source == FROM_STACK)
        return;
    scratch->state = scratch->search.candidate;
    scratch->interpreter = field(&scratch->thread_copy, walk->process->layout.thread_interpreter);
}

static __always_inline void go_by_id(const struct walk *walk)
{
    const struct search *search = &walk->scratch->search;

    if (search->is_own && search->source != FROM_STACK)
        take_state(walk, search->sp);
}

static __always_inline void judge_anchor(const struct walk *walk, __u64 anchor)
{
    const struct search *search = &walk->scratch->search;
    __u64 maker = field(&walk->scratch->thread_copy, walk->process->layout.thread_id);

    /* If another thread's own data lie within it, this is more than one stack. */
    if (!search->top || is_on_stack(search, maker))
        go_by_id(walk);
    else if (is_on_stack(search, anchor))
        take_state(walk, anchor);
}

/* False once the state in thread_copy isn't worth any more. */
static __always_inline bool spend(struct search *search, __s64 effort)
{
    if (search->is_own || search->source == FROM_HINT)
        return true;
    search->effort -= effort;
    return search->effort >= 0;
}

static __always_inline void skim_frame(const struct walk *walk)
{
    const struct python_process *process = walk->process;
    struct scratch *scratch = walk->scratch;
    struct search *search = &scratch->search;
    __u64 frame = scratch->frame;

    scratch->phase = PHASE_SEARCH;
    if (!spend(search, FRAME_EFFORT))
        return;
    if (search->steps++ == MAX_SKIMMED_FRAMES ||
        !read_struct(walk, &scratch->frame_copy, process->frame_size, frame)) {
        go_by_id(walk);
        return;
    }
    scratch->frame = field(&scratch->frame_copy, process->layout.frame_previous);

    __u8 owner = field(&scratch->frame_copy, process->layout.frame_owner);
    if (owner > PYTHON_OWNER_LAST || scratch->frame == frame)
        go_by_id(walk); /* damaged, which reading it will show */
    else if (owner < PYTHON_OWNER_ENTRY)
        scratch->phase = PHASE_SKIM;
    else if (search->steps == 1 && !scratch->frame)
        take_idle_state(walk); /* from 3.15, a state has one such frame of its own */
    else
        judge_anchor(walk, frame);
}

/* A stack has stale words too, and frames pass from thread to thread. So one word is no proof. */
static __always_inline void sift_word(const struct walk *walk)
{
    struct scratch *scratch = walk->scratch;
    struct search *search = &scratch->search;
    __u64 index = search->steps++;

    scratch->phase = PHASE_SEARCH;
    if (is_past_stack(search, index)) {
        if (search->unsure || index >= MAX_STACK_WORDS)
            go_by_id(walk);
        return;
    }
    if (!spend(search, 1) || (index == NEAR_STACK_WORDS && !search->is_own &&
                              search->source != FROM_HINT && !(search->seen & SEEN_STATE)))
        return;

    __u64 word = stack_word(walk, index);
    if (word == search->candidate)
        search->seen |= SEEN_STATE;
    if (word == search->caller)
        search->seen |= SEEN_CALLER;
    if (word == scratch->frame && !(search->seen & SEEN_FRAME)) {
        search->seen |= SEEN_FRAME;
        search->seen_at = stack_address(search, index);
    }
    if (search->seen == SEEN_ALL)
        judge_anchor(walk, search->seen_at);
    else
        scratch->phase = PHASE_SIFT;
}

/* For the state in thread_copy. */
static __always_inline void examine_state(const struct walk *walk)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;
    struct search *search = &scratch->search;

    if (layout->thread_cframe) {
        __u64 cframe = field(&scratch->thread_copy, layout->thread_cframe);

        if (cframe - search->candidate < STATE_EXTENT)
            take_idle_state(walk);
        else
            judge_anchor(walk, cframe);
        return;
    }
    scratch->frame = field(&scratch->thread_copy, layout->thread_frame);
    search->steps = 0;
    if (!scratch->frame) {
        take_idle_state(walk);
    } else if (!search->top) {
        go_by_id(walk);
    } else if (layout->frame_owner) {
        scratch->phase = PHASE_SKIM;
    } else if (spend(search, FRAME_EFFORT)) {
        search->caller =
            search->is_own ? 0 : read_word(walk, scratch->frame + layout->frame_previous);
        search->seen = search->caller ? 0 : SEEN_CALLER;
        scratch->phase = PHASE_SIFT;
    }
}

static __always_inline __u64 next_listed(const struct walk *walk)
{
    const struct python_layout *layout = &walk->process->layout;
    struct search *search = &walk->scratch->search;

    if (search->found && search->has_one_interpreter) {
        search->effort = 0;
        cut_to(&search->steps_left, NEWEST_STATES + 1);
    } else if (search->found && search->effort > SOME_EFFORT) {
        search->effort = SOME_EFFORT;
    }
    /* A thread that ends meanwhile frees its state, and the way to the rest of the list with it. */
    if (!(search->found | search->next_state | search->next_interpreter)) {
        search->next_interpreter = search->second_pass;
        search->second_pass = 0;
    }
    if (!search->steps_left-- || !(search->next_state | search->next_interpreter)) {
        search->source = FROM_STACK;
        return 0;
    }
    if (search->next_state)
        return search->next_state;
    search->next_state = read_word(walk, search->next_interpreter + layout->interpreter_threads);
    search->next_interpreter = read_word(walk, search->next_interpreter + layout->interpreter_next);
    return 0;
}

/*
 * An interpreter that exits unlists and frees the states of its daemon threads, but leaves them
 * and their frames as they were. Such a thread's stack still has the pointer.
 */
static __always_inline __u64 next_on_stack(const struct walk *walk)
{
    struct scratch *scratch = walk->scratch;
    struct search *search = &scratch->search;

    if (search->found || !search->is_thorough || !search->top ||
        is_past_stack(search, search->next_word) || (!search->next_word && !is_finalizing(walk))) {
        scratch->phase = PHASE_DONE;
        return 0;
    }

    __u64 word = stack_word(walk, search->next_word++);
    return is_object(word) && !is_on_stack(search, word) ? word : 0;
}

static __always_inline void try_next_state(const struct walk *walk)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;
    struct search *search = &scratch->search;
    const struct copy *copy = &scratch->thread_copy;

    if (search->source < FROM_LISTS)
        search->source++;
    if (search->source == FROM_HINT)
        search->candidate = search->hint;
    else
        search->candidate = search->source == FROM_LISTS ? next_listed(walk) : next_on_stack(walk);
    if (!search->candidate)
        return;

    bool is_read =
        read_struct(walk, &scratch->thread_copy, walk->process->thread_size, search->candidate);
    __u64 maker = field(copy, layout->thread_id);
    search->is_own = maker == scratch->thread_id;
    if (search->source == FROM_LISTS) {
        /* Otherwise each of many threads would read the whole list in its turn. */
        struct thread_hint *hint = python_hint_for(scratch, maker);

        if (hint && !search->is_own && !hint->borrows)
            hint->state = search->candidate;
        search->next_state = field(copy, layout->thread_next);
        if (search->candidate == search->hint && search->found)
            return;
    }
    if (is_read && (search->is_own || search->source != FROM_STACK))
        examine_state(walk);
}

__hidden int python_search_step(const struct walk *walk)
{
    if (walk->scratch->phase == PHASE_SIFT)
        sift_word(walk);
    else if (walk->scratch->phase == PHASE_SKIM)
        skim_frame(walk);
    else
        try_next_state(walk);
    return 0;
}

/* The C libraries put a thread's own data just above its stack. The first thread's is elsewhere. */
static __always_inline void find_stack(struct search *search, struct task_struct *task)
{
    const struct saved_registers *saved = saved_registers(task);
    __u64 top = task->pid == task->tgid ? task->mm->start_stack : thread_pointer(task);

    copy_registers(saved, search->registers);
    search->sp = stack_pointer(saved);
    search->top = top - search->sp < MAX_STACK_SIZE ? top : 0;
    search->chunk_address = search->unsure = search->next_word = 0;
}

__hidden int python_search_begin(const struct walk *walk, struct task_struct *task,
                                 const struct identity *identity)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;
    struct search *search = &scratch->search;

    scratch->phase = PHASE_DONE;
    scratch->state = search->found = 0;
    search->hint_salt = identity->process.pid * HINT_SCATTER;
    struct thread_hint *hint = python_hint_for(scratch, scratch->thread_id);
    if (!hint)
        return 0;
    if (hint->tid != identity->tid)
        *hint = (struct thread_hint){.state = hint->state, .tid = identity->tid};

    find_stack(search, task);
    search->source = FROM_NOWHERE;
    search->hint = hint->state;
    search->next_state = 0;
    search->next_interpreter =
        read_word(walk, walk->process->runtime + layout->runtime_interpreters);
    search->second_pass = hint->misses ? 0 : search->next_interpreter;
    search->has_one_interpreter =
        !read_word(walk, search->next_interpreter + layout->interpreter_next);
    search->is_thorough = !search->has_one_interpreter || hint->borrows ||
                          hint->misses < PATIENT_SEARCHES || hint->misses % PATIENCE_PERIOD == 0;
    search->steps_left = search->is_thorough ? MAX_SEARCH_STEPS : SHORT_SEARCH_STEPS;
    search->effort = search->is_thorough ? FULL_EFFORT : 0;
    scratch->phase = PHASE_SEARCH;
    return 0;
}

__hidden int python_search_end(struct scratch *scratch)
{
    struct thread_hint *hint = python_hint_for(scratch, scratch->thread_id);

    if (!hint)
        return 0;
    hint->misses = scratch->search.found ? 0 : hint->misses + 1;
    if (scratch->search.found)
        hint->borrows |= scratch->search.borrows;
    if (scratch->state)
        hint->state = scratch->state;
    return 0;
}
