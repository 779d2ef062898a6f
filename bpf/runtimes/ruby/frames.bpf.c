/* Walks the frames of the fiber that a thread is running, and identifies each one's function. */
#include "ruby/walk.h"

#define MAX_STEPS (1 << 16)

/* In a scope's flags. */
#define KIND_MASK 0x7fff0001
#define KIND_METHOD 0x11110001
#define KIND_TOP 0x44440001
#define KIND_BUILTIN 0x55550001
#define KIND_C_BLOCK 0x66660001
#define KIND_DUMMY 0x79990001
#define CALLED_FROM_C 0x20
#define SCOPE_IS_LOCAL 0x02

#define INTERNAL_TYPE(object) ((object)->flags & 0xf01f)
#define SPECIAL_VARIABLES (2 << 12 | RUBY_INTERNAL)
#define METHOD_ENTRY (6 << 12 | RUBY_INTERNAL)
#define INSTRUCTIONS (7 << 12 | RUBY_INTERNAL)

/* The line table's index starts with a count for each of the first instructions, nine to a word. */
#define DIRECT_COUNT 54
#define DIRECT_IN_WORD 9
#define LINE_ENTRY_SIZE 12

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, WALK_SLOTS);
    __type(key, __u32);
    __type(value, struct ruby_scratch);
} ruby_scratch SEC(".maps");

/* How many entries of the line table begin at this instruction or before. */
static __always_inline __u64 rank_of(const struct vm_walk *walk, __u64 position)
{
    struct ruby_scratch *scratch = scratch_of(walk);
    struct ruby_line_block *block = &scratch->block;

    if (scratch->lines.count == 1)
        return 1;
    if (position < DIRECT_COUNT)
        return vm_word(walk, scratch->lines.index + position / DIRECT_IN_WORD * sizeof(__u64)) >>
                   position % DIRECT_IN_WORD * 7 &
               0x7f;
    position -= DIRECT_COUNT;
    vm_read(walk, block, sizeof(*block),
            scratch->lines.index + DIRECT_COUNT / DIRECT_IN_WORD * sizeof(__u64) +
                position / 512 * sizeof(*block));

    __u64 word = vm_below(position / 64, 8);
    /* The first word has no count of its own, and the top bit is clear. */
    return block->rank + (block->ranks >> (word + 7) % 8 * 9 & 0x1ff) +
           __builtin_popcountll(block->bits[word] << (63 - position % 64));
}

/* The program counter is past the instruction. Compiled code may leave a stray one. */
static __noinline int read_line(const struct vm_walk *walk, __u64 body)
{
    struct ruby_scratch *scratch = scratch_of(walk);

    scratch->cursor = (scratch->frame.pc - scratch->code.instructions) / sizeof(__u64);
    if (scratch->cursor > scratch->code.size)
        return 0;
    if (scratch->cursor)
        scratch->cursor--;
    vm_read(walk, &scratch->lines, sizeof(scratch->lines), body + layout_of(walk)->code_lines);
    scratch->cursor = rank_of(walk, scratch->cursor) - 1;
    if (scratch->cursor >= scratch->lines.count)
        return 0;

    __s32 line = vm_word(walk, scratch->lines.entries + scratch->cursor * LINE_ENTRY_SIZE);
    scratch->vm.frame.detail |= line & ~(line >> 31);
    return 0;
}

/* Freed objects' addresses are soon used again, so the label's own words count as well. */
static __always_inline bool identify_code(const struct vm_walk *walk)
{
    struct ruby_scratch *scratch = scratch_of(walk);
    const struct ruby_object *object = read_object(walk, scratch->frame.code);
    const struct ruby_code *code = &scratch->code;
    __u64 *id = &scratch->vm.frame.function;

    scratch->value = object->words[0];
    if (INTERNAL_TYPE(object) != INSTRUCTIONS ||
        !vm_read(walk, &scratch->code, sizeof(*code), scratch->value))
        return false;
    read_line(walk, scratch->value);
    read_object(walk, code->label);
    *id = vm_mix(vm_mix(vm_mix(*id, scratch->frame.code), scratch->value), code->instructions);
    *id = vm_mix(vm_mix(vm_mix(*id, code->path), code->first_line), code->label);
    *id = vm_mix(vm_mix(vm_mix(*id, object->words[0]), object->words[1]), object->words[2]);
    return RUBY_TYPE(object) == RUBY_STRING;
}

/* For the method entry in `object`. */
static __always_inline bool identify_builtin(const struct vm_walk *walk)
{
    const struct ruby_process *process = walk->process;
    struct ruby_scratch *scratch = scratch_of(walk);
    struct ruby_definition *definition = &scratch->definition;

    if (!scratch->owner ||
        !vm_read(walk, definition, sizeof(*definition), scratch->object.words[0]))
        return false;
    scratch->vm.frame.function = vm_mix(scratch->vm.frame.function, definition->name);
    if (definition->code - process->low >= process->high - process->low)
        scratch->vm.frame.detail |= VM_FOREIGN;
    return true;
}

/* The innermost frame may be only half written, and then its caller is the one that is running. */
static __always_inline long on_tear(const struct vm_walk *walk)
{
    struct ruby_scratch *scratch = scratch_of(walk);

    scratch->phase = RUBY_FRAME;
    return scratch->next - layout_of(walk)->frame_size == scratch->context.frame
               ? VM_CONTINUE
               : vm_end(walk, VM_TORN);
}

/* Once a method has set $~ or $_, they take its entry's place, and point to it. */
static __always_inline long read_method(const struct vm_walk *walk)
{
    struct ruby_scratch *scratch = scratch_of(walk);
    const struct ruby_object *entry = read_object(walk, scratch->method);

    if (INTERNAL_TYPE(entry) == SPECIAL_VARIABLES) {
        scratch->method = entry->klass;
        return VM_CONTINUE;
    }
    scratch->owner = INTERNAL_TYPE(entry) == METHOD_ENTRY ? entry->klass : 0;
    /* Forked children go on to put different things at the same addresses. */
    scratch->vm.frame.function = vm_mix(
        vm_mix(vm_mix(walk->frames->salt, scratch->vm.note.pid), scratch->method), scratch->owner);
    if (!(scratch->is_builtin ? identify_builtin(walk) : identify_code(walk)))
        return on_tear(walk);
    scratch->phase = RUBY_FRAME;
    if (!vm_is_sent(walk)) {
        ruby_begin_note(walk);
        return VM_CONTINUE;
    }
    vm_remember(walk);
    return vm_add_frame(walk);
}

/* An address means one object from one collection to the next. */
static __always_inline long recall_frame(const struct vm_walk *walk)
{
    struct ruby_scratch *scratch = scratch_of(walk);
    __u64 place = vm_mix(vm_mix(scratch->era, scratch->method), scratch->frame.code);

    scratch->vm.place = scratch->era ? vm_mix(place, scratch->frame.pc) : 0;
    scratch->phase = RUBY_METHOD;
    if (!vm_recall(walk))
        return VM_CONTINUE;
    scratch->phase = RUBY_FRAME;
    return vm_add_frame(walk);
}

static __always_inline bool read_scope(const struct vm_walk *walk, __u64 address)
{
    struct ruby_scratch *scratch = scratch_of(walk);
    struct ruby_scope *scope = &scratch->scope;

    vm_read(walk, scope, sizeof(*scope), address - offsetof(struct ruby_scope, flags));
    scratch->method = scope->method;
    scratch->phase = scope->flags & SCOPE_IS_LOCAL ? RUBY_RECALL : RUBY_SCOPE;
    return scope->flags & 1;
}

static __always_inline long read_frame(const struct vm_walk *walk)
{
    struct ruby_scratch *scratch = scratch_of(walk);

    if (scratch->next >= scratch->end)
        return vm_end(walk, scratch->next == scratch->end ? VM_WHOLE : VM_TORN);
    vm_read(walk, &scratch->frame, sizeof(scratch->frame), scratch->next);
    scratch->next += layout_of(walk)->frame_size;
    read_scope(walk, scratch->frame.scope);

    __u64 kind = scratch->scope.flags & KIND_MASK;
    if (kind < KIND_METHOD || kind > KIND_DUMMY || !(kind & 1))
        return on_tear(walk);
    scratch->is_builtin = kind == KIND_BUILTIN;
    scratch->vm.frame.detail = (scratch->scope.flags & CALLED_FROM_C) * (VM_ENTRY / CALLED_FROM_C);
    /* These run no code of their own. */
    if (kind == KIND_DUMMY || kind == KIND_C_BLOCK || (kind == KIND_TOP && !scratch->frame.pc))
        scratch->phase = RUBY_FRAME;
    return VM_CONTINUE;
}

static long take_step(__u32 step, void *context)
{
    const struct vm_walk *walk = context;
    struct ruby_scratch *scratch = scratch_of(walk);

    switch (scratch->phase) {
    case RUBY_SEARCH:
        return ruby_search_step(walk, step);
    case RUBY_THREAD:
        return ruby_read_thread(walk);
    case RUBY_FRAME:
        return read_frame(walk);
    case RUBY_SCOPE:
        /* The pointer's low bits are a tag. */
        return read_scope(walk, scratch->scope.outer & ~3ULL) ? VM_CONTINUE : on_tear(walk);
    case RUBY_RECALL:
        return recall_frame(walk);
    case RUBY_METHOD:
        return read_method(walk);
    default:
        return ruby_note_step(walk);
    }
}

static __always_inline int walk_stack(struct task_struct *other, struct task_struct *task,
                                      struct ledger *ledger, int slot)
{
    struct ruby_scratch *scratch = bpf_map_lookup_elem(&ruby_scratch, &slot);

    if (!scratch)
        return 0;
    struct ruby_stack *stack = &scratch->stack;
    const struct walked_process *walked = walked_by(WALKER_ruby, ledger);
    stack->header = (struct section_header){.tag = WALKER_ruby};
    if (!walked || !walked->ruby.searches_left)
        return 0;

    struct vm_walk walk = {other, &scratch->vm, &stack->frames, (void *)&walked->ruby};
    vm_begin(&walk, WALKER_ruby, walked->ruby.symbols, ledger);
    scratch->thread_pointer = thread_pointer(task);
    scratch->is_first_thread = task->pid == task->tgid;
    scratch->phase = RUBY_SEARCH;
    if (walked->ruby.context_offset) {
        if (!ruby_enter_context(&walk, walked->ruby.context_offset))
            return 0;
        scratch->phase = RUBY_THREAD;
    }
    bpf_loop(MAX_STEPS, take_step, &walk, 0);
    if (scratch->phase == RUBY_SEARCH)
        return 0;
    stack->header.size = VM_SECTION_SIZE(stack);
    return 0;
}

DEFINE_WALKS(ruby, walk_stack)

__hidden struct ruby_stack *ruby_stack_in(int slot)
{
    struct ruby_scratch *scratch = bpf_map_lookup_elem(&ruby_scratch, &slot);

    return scratch ? &scratch->stack : NULL;
}
