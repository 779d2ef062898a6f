/* What the walker is told about Ruby, what it sends back, and the objects that both sides read. */
#pragma once

#include "vm_records.h"

/* Where CRuby keeps things: offsets in bytes, or 0 for what a version lacks. */
struct ruby_layout {
    __u32 frame_size;
    __u32 code_lines;      /* the struct iseq_insn_info */
    __u32 line_is_tagged;  /* 1 if a first line is a Ruby integer */
    __u32 string_embedded; /* a short string's bytes. At 16, its size is in its flags */
    __u32 singleton_flag;
    __u32 class_name, class_attached; /* before 3.3, they are among its variables */
    __u32 vm_shapes;                  /* 3.2 finds those by shapes, and 3.1 in a table */
    __u32 thread_context, thread_native;
    __u32 thread_id;    /* its pthread_t; in the native thread if there is one */
    __u32 waker_queues; /* 1 if whoever wakes a thread also puts it in the queue for the lock */
    /* These three are 0 if unknown. */
    __u32 thread_blocking, thread_unblock, thread_name;
    /* The flag that says that the collector is running. 0 if unknown. */
    __u32 vm_heap, heap_flags, collecting_mask;
    __u32 heap_count; /* of collections; 0 if unknown */
};

struct ruby_process {
    __u64 symbols;   /* the address of the pointer to the table of names by their serial numbers */
    __u64 low, high; /* the interpreter's code */
    __u64 name_serial, attached_serial; /* of those two variables of a class */
    struct ruby_layout layout;
    /* The walker's own: where a thread's execution context is, from its thread pointer. */
    __s64 context_offset;
    __u64 searches_left;
};

#define RUBY_NAME_SIZE 128

struct ruby_stack {
    struct section_header header;
    __u64 thread, native_thread, ractor;
    __u64 vm_stack, vm_stack_end;
    __u64 interrupts; /* those that it has yet to take */
    __u64 blocking;   /* not 0 while it has given up the lock for a call */
    __u64 unblock;    /* not 0 while it is in a wait of its own, which this would end */
    __u64 collecting; /* not 0 while any thread is in the collector */
    __u64 name_size;
    char name[RUBY_NAME_SIZE];
    struct vm_frames frames;
};

/* How any object starts. */
struct ruby_object {
    __u64 flags, klass;
    __u64 words[3];
};

enum ruby_type {
    RUBY_CLASS = 2,
    RUBY_MODULE = 3,
    RUBY_STRING = 5,
    RUBY_ARRAY = 7,
    RUBY_INTERNAL = 0x1a,
    RUBY_INCLUDED = 0x1c, /* stands for a module among a class's ancestors */
};

#define RUBY_TYPE(object) ((object)->flags & 0x1f)
/* A string with this flag has its bytes elsewhere. An array with it has its items in itself. */
#define RUBY_EMBED_FLAG (1 << 13)

/* The table of names is an array of arrays, which hold a string and a symbol for each. */
#define RUBY_SYMBOLS_IN_BLOCK 512

static inline __attribute__((always_inline)) __u64 ruby_items(const struct ruby_object *array,
                                                              __u64 address)
{
    return array->flags & RUBY_EMBED_FLAG ? address + 16 : array->words[2];
}

/* Empty if it is no string. */
static inline __attribute__((always_inline)) struct vm_text
ruby_text(const struct ruby_layout *layout, const struct ruby_object *string, __u64 address)
{
    if (RUBY_TYPE(string) != RUBY_STRING)
        return (struct vm_text){0};
    if (string->flags & RUBY_EMBED_FLAG)
        return (struct vm_text){string->words[1], string->words[0]};
    return (struct vm_text){address + layout->string_embedded, layout->string_embedded == 16
                                                                   ? string->flags >> 14 & 31
                                                                   : string->words[0]};
}
