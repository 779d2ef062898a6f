/* Walks PHP's list of frames, and identifies each one's function by its names. */
#include "vm_walk.h"

/* Some frames stand for no function. */
#define MAX_STEPS (4 * VM_MAX_DEPTH)
#define FUNCTION_SIZE 256
#define TAIL_WORDS 4

#define CALLED_FROM_C (1U << 17)
#define IN_OPCACHE (1U << 7)

#define GENERATOR_FRAME 56
#define GENERATOR_DELEGATE 152 /* what it yields from */
#define GENERATOR_PLACEHOLDER 184

/* How a zend_execute_data starts. */
struct php_call {
    __u64 op, next_call, result, function, object;
    __u32 flags, argument_count;
    __u64 previous;
};

struct php_scratch {
    struct vm_scratch vm;
    __u64 next;
    __u64 landmark;  /* meeting it again means that the frames form a loop */
    __u64 generator; /* the next of those that are in `yield from` */
    __u64 live_frame, live_op;
    __u64 is_absent, is_torn;
    __u64 registers[32];
    __u64 tail[TAIL_WORDS];
    struct php_call call;
    struct php_string string;
    union {
        struct php_function function;
        __u8 bytes[FUNCTION_SIZE + sizeof(__u64)];
    };
    struct php_stack stack;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, WALK_SLOTS);
    __type(key, __u32);
    __type(value, struct php_scratch);
} php_scratch SEC(".maps");

static __always_inline struct php_scratch *scratch_of(const struct vm_walk *walk)
{
    return (struct php_scratch *)walk->scratch;
}

static __always_inline __u64 field(const struct php_scratch *scratch, __u32 offset)
{
    return *(const __u64 *)&scratch->bytes[vm_below(offset, FUNCTION_SIZE)];
}

/* opcache's shared pages aren't in a worker's memory until it touches them. */
static __always_inline void read_part(const struct vm_walk *walk, void *out, __u64 size,
                                      __u64 address)
{
    scratch_of(walk)->is_absent |= read_target(walk->task, out, size, address);
}

/* Functions are freed with each request and their addresses used again, so ids are of contents. */
static __noinline int take_text(const struct vm_walk *walk, __u64 address, struct vm_text *text)
{
    struct php_scratch *scratch = scratch_of(walk);
    struct php_string *string = &scratch->string;
    __u64 *id = &scratch->vm.frame.function;

    *text = (struct vm_text){0};
    if (!address)
        return 0;
    read_part(walk, string, sizeof(*string), address);
    scratch->is_torn |= !PHP_IS_STRING(string);
    *text = (struct vm_text){address + sizeof(*string), string->size};
    *id = vm_mix(vm_mix(*id, string->hash), string->size);
    if (string->hash)
        return 0;
    read_part(walk, scratch->tail, sizeof(scratch->tail),
              text->address + text->size - sizeof(scratch->tail));
#pragma unroll
    for (int i = 0; i < TAIL_WORDS; i++)
        *id = vm_mix(*id, scratch->tail[i]);
    return 0;
}

/* A frame's own instruction is stale until the first that can fail, and a stray one has no line. */
static __noinline int read_line(const struct vm_walk *walk, __u64 frame)
{
    const struct php_layout *layout = &((const struct php_process *)walk->process)->layout;
    struct php_scratch *scratch = scratch_of(walk);
    __u64 first = field(scratch, layout->ops);
    __u64 size = (__u64)(__u32)field(scratch, layout->op_count) * PHP_OP_SIZE;

    if (frame == scratch->live_frame && scratch->live_op - first < size)
        scratch->call.op = scratch->live_op;
    if (scratch->call.op - first >= size || (scratch->call.op - first) % PHP_OP_SIZE)
        return 0;
    read_part(walk, &scratch->vm.word, sizeof(__u64), scratch->call.op + PHP_OP_LINE);
    scratch->vm.frame.detail |= (__u32)scratch->vm.word;
    return 0;
}

static __noinline int read_user_function(const struct vm_walk *walk, __u64 frame)
{
    const struct php_layout *layout = &((const struct php_process *)walk->process)->layout;
    struct php_scratch *scratch = scratch_of(walk);
    struct vm_note *note = &scratch->vm.note;

    note->flags = PHP_IS_CLOSURE(&scratch->function) ? VM_CLOSURE : 0;
    note->first_line = field(scratch, layout->first_line);
    scratch->vm.frame.function = vm_mix(WALKER_php, note->first_line);
    take_text(walk, field(scratch, layout->file), &note->file);
    return read_line(walk, frame);
}

static __always_inline void read_builtin(const struct vm_walk *walk)
{
    const struct php_process *process = walk->process;
    struct php_scratch *scratch = scratch_of(walk);
    struct vm_note *note = &scratch->vm.note;
    __u64 code = field(scratch, process->handler);

    note->flags = VM_BUILTIN;
    note->first_line = 0;
    note->file = (struct vm_text){0};
    scratch->vm.frame = (struct vm_frame){
        WALKER_php, code - process->low < process->high - process->low ? 0 : VM_FOREIGN};
}

/* What opcache holds lasts until it is emptied, and then a change in the source moves something. */
static __noinline bool recall_frame(const struct vm_walk *walk)
{
    const struct php_layout *layout = &((const struct php_process *)walk->process)->layout;
    struct php_scratch *scratch = scratch_of(walk);
    __u64 place = vm_mix(vm_mix(walk->frames->salt, scratch->vm.note.pid), scratch->call.op);

    place = vm_mix(vm_mix(place, scratch->call.function), scratch->function.name);
    place = vm_mix(vm_mix(place, scratch->function.scope), field(scratch, layout->file));
    scratch->vm.place = vm_mix(place, field(scratch, layout->first_line));
    return vm_recall(walk);
}

/* For the frame in `call`, which is at `frame`. */
static __always_inline long read_function(const struct vm_walk *walk, __u64 frame)
{
    struct php_scratch *scratch = scratch_of(walk);
    const struct php_layout *layout = &((const struct php_process *)walk->process)->layout;
    const struct php_function *function = &scratch->function;
    struct vm_frame *out = &scratch->vm.frame;

    scratch->is_absent = scratch->is_torn = 0;
    read_part(walk, scratch->bytes, vm_below(layout->first_line + sizeof(__u64), FUNCTION_SIZE),
              scratch->call.function);
    if (scratch->is_absent) {
        /* A built-in's struct is shorter, and may end its mapping. */
        vm_read(walk, &scratch->function, sizeof(*function), scratch->call.function);
        scratch->is_absent = function->type != PHP_BUILTIN;
    }
    scratch->vm.place = 0;
    if (function->flags & IN_OPCACHE && frame != scratch->live_frame && recall_frame(walk))
        return vm_add_frame(walk);
    if (function->type == PHP_BUILTIN && !function->name) {
        /* A fiber starts with this. */
        walk->frames->all[vm_below(walk->frames->depth - 1, VM_MAX_DEPTH)].detail |= VM_BOTTOM;
        return VM_CONTINUE;
    }
    if (function->type == PHP_BUILTIN)
        read_builtin(walk);
    else if (function->type == PHP_USER || function->type == PHP_EVAL)
        read_user_function(walk, frame);
    else
        scratch->is_torn = true;
    take_text(walk, function->name, &scratch->vm.note.name);
    scratch->vm.word = 0;
    if (function->scope)
        read_part(walk, &scratch->vm.word, sizeof(__u64), function->scope + PHP_CLASS_NAME);
    take_text(walk, scratch->vm.word, &scratch->vm.note.owner);

    if (scratch->is_absent)
        *out = (struct vm_frame){scratch->call.function, (out->detail & ~VM_LINE) | VM_ABSENT |
                                                             (scratch->call.op & VM_LINE)};
    else if (scratch->is_torn)
        return vm_end(walk, VM_TORN);
    else if (!vm_is_sent(walk))
        vm_send(walk);
    else
        vm_remember(walk);
    return vm_add_frame(walk);
}

/* Only the innermost generator of a chain of `yield from` is in the list, above a placeholder. */
static long take_step(__u32 step, void *context)
{
    const struct vm_walk *walk = context;
    struct php_scratch *scratch = scratch_of(walk);
    __u64 frame = scratch->next;

    if (scratch->generator) {
        frame = vm_word(walk, scratch->generator + GENERATOR_FRAME);
        scratch->generator = vm_word(walk, scratch->generator + GENERATOR_DELEGATE);
        if (!scratch->generator)
            return VM_CONTINUE;
    }
    if (!frame)
        return vm_end(walk, scratch->generator ? VM_TORN : VM_WHOLE);
    if (frame == scratch->landmark || !vm_read(walk, &scratch->call, sizeof(scratch->call), frame))
        return vm_end(walk, VM_TORN);
    if (!(step & (step + 1)))
        scratch->landmark = frame;
    scratch->vm.frame.detail = VM_REVERSED;
    if (!scratch->generator) {
        scratch->next = scratch->call.previous;
        scratch->vm.frame.detail =
            (scratch->call.flags & CALLED_FROM_C) * (VM_ENTRY / CALLED_FROM_C);
    }
    if (scratch->call.function)
        return read_function(walk, frame);
    if (scratch->call.object + GENERATOR_PLACEHOLDER == frame)
        scratch->generator = scratch->call.object;
    return VM_CONTINUE;
}

/* While a call starts or ends, the frame in the register is next to the innermost. */
static __noinline int read_registers(const struct vm_walk *walk, struct task_struct *task)
{
    const struct php_process *process = walk->process;
    struct php_scratch *scratch = scratch_of(walk);
    const __u64 previous = offsetof(struct php_call, previous);

    copy_registers(saved_registers(task), scratch->registers);
    scratch->live_frame = scratch->registers[vm_below(process->frame_register, 32)];
    scratch->live_op = scratch->registers[vm_below(process->op_register, 32)];
    scratch->stack.has_vm_registers =
        scratch->live_frame == scratch->next ||
        scratch->live_frame == vm_word(walk, scratch->next + previous) ||
        scratch->next == vm_word(walk, scratch->live_frame + previous);
    return 0;
}

static __always_inline int walk_stack(struct task_struct *other, struct task_struct *task,
                                      struct ledger *ledger, int slot)
{
    struct php_scratch *scratch = bpf_map_lookup_elem(&php_scratch, &slot);

    if (!scratch)
        return 0;
    struct php_stack *stack = &scratch->stack;
    const struct walked_process *walked = walked_by(WALKER_php, ledger);
    stack->header = (struct section_header){.tag = WALKER_php};
    /* The one list of frames is the first thread's. */
    if (!walked || task->pid != task->tgid)
        return 0;

    struct vm_walk walk = {other, &scratch->vm, &stack->frames, (void *)&walked->php};
    vm_begin(&walk, WALKER_php, walked->php.current, ledger);
    scratch->next = vm_word(&walk, walked->php.current);
    scratch->landmark = scratch->generator = 0;
    read_registers(&walk, task);
    bpf_loop(MAX_STEPS, take_step, &walk, 0);
    stack->header.size = VM_SECTION_SIZE(stack);
    return 0;
}

DEFINE_WALKS(php, walk_stack)

__hidden struct php_stack *php_stack_in(int slot)
{
    struct php_scratch *scratch = bpf_map_lookup_elem(&php_scratch, &slot);

    return scratch ? &scratch->stack : NULL;
}
