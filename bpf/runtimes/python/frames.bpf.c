/* Walks the frames of the thread states that a thread is running. Userspace says where things are.
 */
#include "python/walk.h"

/* Each phase has a smaller bound of its own. */
#define MAX_STEPS (1 << 17)
/* No function's bytecode is as long. */
#define MAX_INSTRUCTION (1 << 24)

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, WALK_SLOTS);
    __type(key, __u32);
    __type(value, struct scratch);
} python_scratch SEC(".maps");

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

        if (copy && !copies)
            return MAX_INSTRUCTION;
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
    if (scratch->in_run) {
        scratch->stack.frames[(scratch->stack.depth - 1) % PYTHON_MAX_DEPTH].entry = address | 1;
        scratch->reached = address;
    }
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

    if (scratch->search.source != FROM_LISTS && !stack->depth) {
        /* It may be a freed state, whose memory has another use. */
        scratch->state = scratch->search.found = stack->flags = 0;
        scratch->phase = PHASE_SEARCH;
        return CONTINUE;
    }
    if (stack->flags & PYTHON_TORN)
        return STOP;
    stack->flags |= PYTHON_TORN;
    stack->torn_depth = stack->depth;
    if (walk->process->layout.thread_frame || scratch->first_depth)
        return STOP;
    enter_cframes(walk);
    leave_cframe(walk);
    scratch->frame = read_word(walk, scratch->cframe + walk->process->layout.cframe_frame);
    scratch->landmark = scratch->code = scratch->in_run = 0;
    return CONTINUE;
}

/* The state in thread_copy has no more frames. */
static __always_inline void end_frames(const struct walk *walk)
{
    struct scratch *scratch = walk->scratch;

    scratch->stack.flags &= ~PYTHON_TRUNCATED;
    scratch->phase = PHASE_SEARCH;
    if (!scratch->code || scratch->reached < scratch->root_address)
        return;
    scratch->root_address = scratch->reached;
    scratch->root_frame = scratch->last_frame;
    scratch->root_interpreter =
        field(&scratch->thread_copy, walk->process->layout.thread_interpreter);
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
    /* It is all that tells a code object that isn't in memory from a stray pointer. */
    if (scratch->code_id & PYTHON_CODE_ABSENT &&
        (instruction < -2 || instruction > MAX_INSTRUCTION))
        return on_tear(walk);
    __u64 depth = scratch->stack.depth;
    barrier_var(depth);
    if (depth >= PYTHON_MAX_DEPTH)
        return STOP;
    scratch->stack.frames[depth] = (struct python_frame){scratch->code_id, instruction, 0};
    scratch->stack.depth++;
    scratch->in_run = true;
    scratch->last_frame = scratch->frame;

    scratch->frame = field(frame, process->layout.frame_previous);
    if (process->minor <= 10 || (process->minor == 11 && scratch->frame == scratch->outer_frame)) {
        end_run(scratch, process->minor == 9 ? scratch->reached : scratch->cframe);
        if (scratch->cframe)
            leave_cframe(walk);
    }
    return CONTINUE;
}

/* With the count of switches, since both need the state that was settled on. */
static __noinline int read_gil(const struct walk *walk)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;
    __u64 gil = walk->process->runtime + layout->runtime_gil;

    if (!scratch->state)
        return 0;
    scratch->stack.switches = read_word(walk, scratch->state + layout->thread_switches);
    if (!layout->runtime_gil)
        gil = read_word(walk, scratch->interpreter + layout->interpreter_gil);
    scratch->stack.gil = gil + layout->gil_holder;
    read_struct(walk, &scratch->other_copy, layout->gil_locked + sizeof(__u64), gil);
    if ((__s32)field(&scratch->other_copy, layout->gil_locked) <= 0)
        return 0;
    /* Up to 3.11, a thread can change its state without telling the lock. */
    if (field(&scratch->other_copy, layout->gil_holder) == scratch->state ||
        (layout->runtime_state &&
         read_word(walk, walk->process->runtime + layout->runtime_state) == scratch->state))
        scratch->stack.flags |= PYTHON_HOLDS_GIL;
    return 0;
}

/* For the state in thread_copy. A stack counts as truncated while there are frames to read. */
static __always_inline void begin_frames(const struct walk *walk)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;

    scratch->frame_steps = scratch->landmark = scratch->code = 0;
    scratch->cframe = scratch->in_run = 0;
    scratch->first_depth = scratch->stack.depth;
    scratch->phase = PHASE_READ;
    if (scratch->first_depth)
        scratch->stack.flags |= PYTHON_SEVERAL_STATES;
    scratch->stack.flags |= PYTHON_TRUNCATED;
    if (walk->process->minor == 10 || walk->process->minor == 11)
        enter_cframes(walk);
    if (layout->thread_frame)
        scratch->frame = field(&scratch->thread_copy, layout->thread_frame);
    else
        scratch->frame = read_word(walk, field(&scratch->thread_copy, layout->thread_cframe) +
                                             layout->cframe_frame);
}

static long take_step(__u32 step, void *context)
{
    const struct walk *walk = context;

    switch (walk->scratch->phase) {
    case PHASE_DONE:
        return STOP;
    case PHASE_READ:
        return read_frame(walk);
    case PHASE_BEGIN:
        begin_frames(walk);
        return CONTINUE;
    default:
        python_search_step(walk);
        return CONTINUE;
    }
}

static __always_inline struct scratch *scratch_in(int slot)
{
    return bpf_map_lookup_elem(&python_scratch, &slot);
}

static __always_inline int walk_stack(struct task_struct *other, struct task_struct *task,
                                      struct ledger *ledger, int slot)
{
    struct scratch *scratch = scratch_in(slot);

    if (!scratch)
        return 0;
    struct python_stack *stack = &scratch->stack;
    const struct walked_process *walked = walked_by(WALKER_python, ledger);
    stack->header = (struct section_header){.tag = WALKER_python};
    scratch->thread_id = posix_thread(task);
    if (!walked || !scratch->thread_id)
        return 0;

    struct walk walk = {.task = other, .process = &walked->python, .scratch = scratch};
    scratch->root_frame = scratch->root_address = scratch->file_address = 0;
    scratch->now_ns = bpf_ktime_get_ns();
    stack->runtime = walked->python.runtime;
    stack->gil = stack->switches = stack->flags = stack->depth = stack->name.size = 0;
    python_search_begin(&walk, task, &ledger->identity);
    bpf_loop(MAX_STEPS, take_step, &walk, 0);
    stack->reached = scratch->reached;
    python_search_end(scratch);
    read_gil(&walk);
    python_read_name(&walk);
    stack->header.size =
        offsetof(struct python_stack, frames) + stack->depth * sizeof(*stack->frames);
    return 0;
}

DEFINE_WALKS(python, walk_stack)

__hidden struct python_stack *python_stack_in(int slot)
{
    struct scratch *scratch = scratch_in(slot);

    return scratch ? &scratch->stack : NULL;
}
