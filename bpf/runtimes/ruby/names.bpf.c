/* Finds the texts that name a frame's function: its label, its file and its method's class. */
#include "ruby/walk.h"

/* An operator's id is its serial number. Other ids have four bits of kind below theirs. */
#define LAST_OPERATOR 1023
#define ID_SHIFT 4

#define MAX_OWNER_STEPS 512

/* Ruby 3.1's table of a class's variables, whose entries are a hash, an id and a value. */
#define CLASS_EXTENSION 24
#define EXTENSION_TABLE 8
#define TABLE_BOUND 40
#define TABLE_ENTRIES 48
#define TABLE_ENTRY_SIZE 24
#define DELETED_HASH (-1ULL)

/* Ruby 3.2's shapes, each of which adds one variable to its parent's. */
#define CLASS_VARIABLES 32
#define SHAPE_SIZE 32
#define SHAPE_OF_VARIABLE 1
#define NO_SHAPE 0xffffffff

__hidden int ruby_locate_text(const struct vm_walk *walk, __u64 address, struct vm_text *text)
{
    *text = ruby_text(layout_of(walk), read_object(walk, address), address);
    return 0;
}

static __noinline __u64 item_of(const struct vm_walk *walk, __u64 array, __u64 index)
{
    return vm_word(walk, ruby_items(read_object(walk, array), array) + index * sizeof(__u64));
}

static __always_inline void name_builtin(const struct vm_walk *walk)
{
    const struct ruby_process *process = walk->process;
    struct ruby_scratch *scratch = scratch_of(walk);
    struct vm_note *note = &scratch->vm.note;

    scratch->cursor = scratch->definition.name;
    if (scratch->cursor > LAST_OPERATOR)
        scratch->cursor >>= ID_SHIFT;
    scratch->value =
        item_of(walk, vm_word(walk, process->symbols), scratch->cursor / RUBY_SYMBOLS_IN_BLOCK);
    scratch->value = item_of(walk, scratch->value, scratch->cursor % RUBY_SYMBOLS_IN_BLOCK * 2);
    note->flags = VM_BUILTIN;
    note->first_line = 0;
    note->file = (struct vm_text){0};
}

/* A path is a string, or a pair of the path as it was given and any absolute one. */
static __always_inline void name_code(const struct vm_walk *walk)
{
    struct ruby_scratch *scratch = scratch_of(walk);
    struct vm_note *note = &scratch->vm.note;

    scratch->value = scratch->code.path;
    if (RUBY_TYPE(read_object(walk, scratch->code.path)) == RUBY_ARRAY) {
        scratch->value = item_of(walk, scratch->code.path, 1);
        if (RUBY_TYPE(read_object(walk, scratch->value)) != RUBY_STRING)
            scratch->value = item_of(walk, scratch->code.path, 0);
    }
    ruby_locate_text(walk, scratch->value, &note->file);
    note->flags = 0;
    note->first_line = (__s32)scratch->code.first_line >> (layout_of(walk)->line_is_tagged & 1);
    scratch->value = scratch->code.label;
}

__hidden int ruby_begin_note(const struct vm_walk *walk)
{
    struct ruby_scratch *scratch = scratch_of(walk);

    if (scratch->is_builtin)
        name_builtin(walk);
    else
        name_code(walk);
    ruby_locate_text(walk, scratch->value, &scratch->vm.note.name);
    scratch->vm.note.owner = (struct vm_text){0};
    scratch->steps_left = MAX_OWNER_STEPS;
    scratch->phase = RUBY_OWNER;
    return 0;
}

static __always_inline void begin_variables(const struct vm_walk *walk)
{
    struct ruby_scratch *scratch = scratch_of(walk);

    scratch->phase = RUBY_VARIABLE;
    if (layout_of(walk)->vm_shapes) {
        scratch->cursor = scratch->object.flags >> 32;
        scratch->limit = vm_word(walk, vm_word(walk, scratch->context.thread + RUBY_THREAD_VM) +
                                           layout_of(walk)->vm_shapes);
        return;
    }
    __u64 table = vm_word(walk, vm_word(walk, scratch->owner + CLASS_EXTENSION) + EXTENSION_TABLE);
    scratch->cursor = vm_word(walk, table + TABLE_ENTRIES);
    scratch->limit = scratch->cursor + vm_word(walk, table + TABLE_BOUND) * TABLE_ENTRY_SIZE;
}

/* A class's own methods belong to a singleton class, which is attached to it. */
static __always_inline void read_owner(const struct vm_walk *walk)
{
    const struct ruby_process *process = walk->process;
    struct ruby_scratch *scratch = scratch_of(walk);
    const struct ruby_object *owner = read_object(walk, scratch->owner);
    __u64 offset = process->layout.class_name;

    scratch->wanted = process->name_serial;
    if (RUBY_TYPE(owner) == RUBY_INCLUDED) {
        scratch->owner = owner->klass;
        return;
    }
    scratch->phase = RUBY_SEND;
    if (RUBY_TYPE(owner) == RUBY_CLASS && owner->flags & process->layout.singleton_flag) {
        if (scratch->vm.note.flags & VM_OF_CLASS)
            return;
        scratch->vm.note.flags |= VM_OF_CLASS;
        scratch->wanted = process->attached_serial;
        offset = process->layout.class_attached;
    } else if (RUBY_TYPE(owner) != RUBY_CLASS && RUBY_TYPE(owner) != RUBY_MODULE) {
        return;
    }
    if (!offset) {
        begin_variables(walk);
        return;
    }
    scratch->value = vm_word(walk, scratch->owner + offset);
    scratch->phase = RUBY_FOUND;
}

static __always_inline void read_table_entry(const struct vm_walk *walk)
{
    struct ruby_scratch *scratch = scratch_of(walk);
    __u64 *entry = scratch->object.words;

    if (scratch->cursor >= scratch->limit) {
        scratch->phase = RUBY_SEND;
        return;
    }
    vm_read(walk, entry, TABLE_ENTRY_SIZE, scratch->cursor);
    scratch->cursor += TABLE_ENTRY_SIZE;
    scratch->value = entry[2];
    if (entry[0] != DELETED_HASH && entry[1] >> ID_SHIFT == scratch->wanted)
        scratch->phase = RUBY_FOUND;
}

/* After its first word, a shape has an id, then a count of variables, then a type and a parent. */
static __always_inline void read_shape(const struct vm_walk *walk)
{
    struct ruby_scratch *scratch = scratch_of(walk);
    __u64 *shape = scratch->object.words;

    if (scratch->cursor == NO_SHAPE) {
        scratch->phase = RUBY_SEND;
        return;
    }
    vm_read(walk, shape, sizeof(scratch->object.words),
            scratch->limit + scratch->cursor * SHAPE_SIZE + sizeof(__u64));
    scratch->cursor = shape[2] >> 32;
    if ((__u8)shape[2] != SHAPE_OF_VARIABLE || shape[0] >> ID_SHIFT != scratch->wanted)
        return;
    scratch->value = vm_word(walk, vm_word(walk, scratch->owner + CLASS_VARIABLES) +
                                       ((__u32)shape[1] - 1) * sizeof(__u64));
    scratch->phase = RUBY_FOUND;
}

/* A class that has no name is left out. */
__hidden long ruby_note_step(const struct vm_walk *walk)
{
    const struct ruby_process *process = walk->process;
    struct ruby_scratch *scratch = scratch_of(walk);

    if (scratch->phase == RUBY_SEND || !scratch->steps_left--) {
        scratch->phase = RUBY_FRAME;
        /* A page is out of reach while another CPU copies it after a fork. The next sight tries. */
        if (scratch->vm.note.name.address)
            vm_send(walk);
        else
            scratch->vm.frame.detail |= VM_UNSENT;
        return vm_add_frame(walk);
    }
    if (scratch->phase == RUBY_OWNER) {
        read_owner(walk);
    } else if (scratch->phase == RUBY_VARIABLE) {
        if (process->layout.vm_shapes)
            read_shape(walk);
        else
            read_table_entry(walk);
    } else if (scratch->wanted == process->attached_serial) {
        scratch->owner = scratch->value;
        scratch->phase = RUBY_OWNER;
    } else {
        ruby_locate_text(walk, scratch->value, &scratch->vm.note.owner);
        scratch->phase = RUBY_SEND;
    }
    return VM_CONTINUE;
}
