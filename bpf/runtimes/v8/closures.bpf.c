/*
 * Lists the closures in a stack, each with its SharedFunctionInfo. Closures move at every minor
 * collection, so by the time that userspace has the stack's copy they may be gone.
 *
 * The C library keeps no frame pointer, so the chain of frames can't be followed from here. Instead
 * the stack is searched for what looks like a JavaScript frame. A false match is never looked up.
 */
#include "arch.h"
#include "walker.h"

#define PAGE_WORDS (STACK_PAGE_SIZE / sizeof(__u64))
#define MAX_WORDS (MAX_STACK_PAGES * PAGE_WORDS)
/* A frame has a closure, a context, and then its caller's frame pointer. */
#define FRAME_WORDS 2
#define MAX_FRAME_SIZE (1 << 20)
#define WORDS_A_STEP 8
#define RECENT_COUNT 256

struct v8_scratch {
    struct v8_stack stack;
    struct v8_process process;
    __u64 count;
    __u64 at, top; /* of the next word to look at */
    __u64 page;    /* of `words` */
    __u64 script, script_id;
    __u16 recent[RECENT_COUNT]; /* places in the list, by a closure's address; never cleared */
    __u64 words[FRAME_WORDS + PAGE_WORDS + WORDS_A_STEP];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, WALK_SLOTS);
    __type(key, __u32);
    __type(value, struct v8_scratch);
} v8_scratches SEC(".maps");

struct v8_search {
    struct task_struct *other;
    struct v8_scratch *scratch;
};

static __always_inline void add_closure(const struct v8_search *search, __u64 address)
{
    struct v8_scratch *scratch = search->scratch;
    __u16 *recent = &scratch->recent[(address >> 3 ^ address >> 11) % RECENT_COUNT];
    __u64 place = *recent % V8_MAX_CLOSURES, count = scratch->count;
    struct v8_closure *closure = &scratch->stack.closures[count % V8_MAX_CLOSURES];
    struct v8_shared_part shared;

    if (count >= V8_MAX_CLOSURES ||
        (place < count && scratch->stack.closures[place].address == address))
        return;
    closure->address = address;
    closure->shared =
        read_target_word(search->other, address - V8_TAG + scratch->process.closure_shared);
    if (!V8_IS_OBJECT(closure->shared) ||
        read_target(search->other, &shared, sizeof(shared),
                    closure->shared - V8_TAG + scratch->process.shared_script) ||
        !V8_IS_OBJECT(shared.script))
        return;
    if (shared.script != scratch->script)
        scratch->script_id = read_target_word(search->other, shared.script - V8_TAG + V8_SCRIPT_ID);
    scratch->script = shared.script;
    closure->identity = v8_identity(scratch->script_id, &shared);
    *recent = scratch->count++;
}

static long search_words(__u32 step, void *context)
{
    const struct v8_search *search = context;
    struct v8_scratch *scratch = search->scratch;
    __u64 at = scratch->at, page = at & -(__u64)STACK_PAGE_SIZE, closure = 0;

    if (at >= scratch->top || (search->other && is_abandoned()))
        return 1;
    if (page != scratch->page)
        read_target(search->other, scratch->words, STACK_PAGE_SIZE + FRAME_WORDS * sizeof(__u64),
                    page - FRAME_WORDS * sizeof(__u64));
    scratch->page = page;

    const __u64 *words = &scratch->words[at / sizeof(__u64) % PAGE_WORDS];
    scratch->at += WORDS_A_STEP * sizeof(__u64);
#pragma unroll
    for (int i = 0; i < WORDS_A_STEP; i++)
        if (words[i + FRAME_WORDS] - at < MAX_FRAME_SIZE && V8_IS_OBJECT(words[i]) &&
            V8_IS_OBJECT(words[i + 1])) {
            closure = words[i];
            scratch->at = at + (i + 1) * sizeof(__u64);
            break;
        }
    if (scratch->at > page + STACK_PAGE_SIZE)
        scratch->at = page + STACK_PAGE_SIZE;
    if (closure)
        add_closure(search, closure);
    return 0;
}

__hidden struct v8_stack *v8_stack_in(int slot)
{
    return bpf_map_lookup_elem(&v8_scratches, &slot);
}

static __always_inline int walk_stack(struct task_struct *other, struct task_struct *task,
                                      struct ledger *ledger, int slot)
{
    struct v8_scratch *scratch = bpf_map_lookup_elem(&v8_scratches, &slot);

    if (!scratch)
        return 0;
    const struct walked_process *walked = walked_by(WALKER_v8, ledger);
    scratch->stack.header = (struct section_header){.tag = WALKER_v8};
    if (!walked)
        return 0;

    struct v8_search search = {other, scratch};
    scratch->process = walked->v8;
    scratch->count = scratch->page = scratch->script = 0;
    scratch->at = stack_pointer(saved_registers(task)) & -sizeof(__u64);
    scratch->top = task->pid == task->tgid ? task->mm->start_stack : thread_pointer(task);
    if (scratch->top - scratch->at > MAX_STACK_DISTANCE)
        return 0;
    if (scratch->top - scratch->at > MAX_WORDS * sizeof(__u64))
        scratch->top = scratch->at + MAX_WORDS * sizeof(__u64);
    bpf_loop(MAX_WORDS, search_words, &search, 0);
    scratch->stack.header.size =
        offsetof(struct v8_stack, closures) + scratch->count * sizeof(struct v8_closure);
    return 0;
}

DEFINE_WALKS(v8, walk_stack)
