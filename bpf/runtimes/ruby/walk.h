/* What the parts of the Ruby walker share. All that they read is the target's to corrupt. */
#pragma once

#include "vm_walk.h"

/*
 * [SEARCH] -> THREAD, and then for each frame:
 *
 *   FRAME -> SCOPE (for each block that it is in) -> RECALL -> [METHOD] -> FRAME
 *                            .-------------------------------------'
 *                            '-> OWNER -> [VARIABLE] -> FOUND -> SEND -> FRAME
 *                                  '----- if a singleton --'
 *
 * The lower line is only for a function whose names are to be sent.
 */
enum ruby_phase {
    RUBY_SEARCH,
    RUBY_THREAD,
    RUBY_FRAME,
    RUBY_SCOPE,
    RUBY_RECALL,
    RUBY_METHOD,
    RUBY_OWNER,
    RUBY_VARIABLE,
    RUBY_FOUND,
    RUBY_SEND,
};

/* How an rb_execution_context_t starts. Frames grow down from its stack's end. */
struct ruby_context {
    __u64 stack, stack_words, frame, unused;
    __u32 interrupts, masked;
    __u64 fiber, thread;
};

/* How an rb_control_frame_t starts. */
struct ruby_frame {
    __u64 pc, sp, code, self, scope;
};

/* The words up to where a frame's `scope` points. */
struct ruby_scope {
    __u64 method, outer, flags;
};

/* How an rb_iseq_constant_body starts. */
struct ruby_code {
    __u32 type, size;
    __u64 instructions, parameters[6];
    __u64 path, base_label, label, first_line;
};

/* A struct iseq_insn_info. */
struct ruby_lines {
    __u64 entries, unused;
    __u32 count, padding;
    __u64 index;
};

/* Says how many of 512 instructions, and of those before them, begin an entry of the line table. */
struct ruby_line_block {
    __u32 rank, padding;
    __u64 ranks, bits[8];
};

/* How an rb_method_definition_t starts. */
struct ruby_definition {
    __u64 type, code, unused[2], name;
};

struct ruby_scratch {
    struct vm_scratch vm;
    __u64 phase, thread_pointer, is_first_thread;
    __u64 next, end; /* frames */
    __u64 era;       /* differs for each process and collection; 0 if that is unknown */
    __u64 is_builtin, method;
    __u64 owner, wanted, value, cursor, limit, steps_left;
    struct ruby_context context;
    struct ruby_frame frame;
    struct ruby_scope scope;
    struct ruby_code code;
    struct ruby_lines lines;
    struct ruby_line_block block;
    struct ruby_definition definition;
    struct ruby_object object;
    struct ruby_stack stack;
};

#define RUBY_THREAD_RACTOR 24
#define RUBY_THREAD_VM 32

/* thread.bpf.c: finds the thread's frames. False if it has none. */
__hidden bool ruby_enter_context(const struct vm_walk *walk, __s64 offset);
__hidden long ruby_search_step(const struct vm_walk *walk, __u64 step);
__hidden long ruby_read_thread(const struct vm_walk *walk);

/* names.bpf.c: starts the note for the frame's function, and takes the steps that finish it. */
__hidden int ruby_begin_note(const struct vm_walk *walk);
__hidden long ruby_note_step(const struct vm_walk *walk);
__hidden int ruby_locate_text(const struct vm_walk *walk, __u64 address, struct vm_text *text);

static __always_inline struct ruby_scratch *scratch_of(const struct vm_walk *walk)
{
    return (struct ruby_scratch *)walk->scratch;
}

static __always_inline const struct ruby_layout *layout_of(const struct vm_walk *walk)
{
    return &((const struct ruby_process *)walk->process)->layout;
}

static __always_inline const struct ruby_object *read_object(const struct vm_walk *walk,
                                                             __u64 address)
{
    struct ruby_object *object = &scratch_of(walk)->object;

    vm_read(walk, object, sizeof(*object), address);
    return object;
}
