/* What the walker is told about an interpreter, and what it sends back. */
#pragma once

#include "section.h"

/* More than Python's default recursion limit. Deeper stacks are truncated. */
#define PYTHON_MAX_DEPTH 1024

/* The walker reads each struct's first bytes in one go: the fields that it needs lie within. */
#define PYTHON_STRUCT_MAX 256

/*
 * The walker sends a code object's names again in each period in which it meets it, so userspace
 * can forget those that it hasn't met for two. A period is 2^32 ns, about four seconds.
 */
#define PYTHON_PERIOD_SHIFT 32

/* Where CPython keeps things: offsets in bytes, or 0 for what a version lacks. */
struct python_layout {
    __u32 runtime_interpreters, runtime_finalizing;
    __u32 runtime_state; /* the one that is running, up to 3.11 */
    __u32 runtime_gil;   /* the lock itself, up to 3.11 */

    __u32 interpreter_next, interpreter_threads, interpreter_modules;
    __u32 interpreter_gil; /* a pointer to the lock, from 3.12 */

    __u32 gil_holder, gil_locked;

    __u32 thread_next, thread_interpreter, thread_id;
    __u32 thread_frame; /* but for 3.11 and 3.12, which have it in the C frame */
    __u32 thread_cframe;
    __u32 thread_switches; /* counts changes of context, as for each callback or greenlet */

    /* In 3.10 to 3.12, each call of the evaluation loop links one of these on its C stack. */
    __u32 cframe_frame, cframe_previous;

    __u32 frame_previous, frame_code, frame_instruction, frame_owner, frame_locals;
    __u32 frame_copy; /* which thread's copy of the bytecode it runs, when free-threaded */

    __u32 code_name, code_file, code_lines, code_first_line, code_instructions;
    __u32 code_copies;

    __u32 object_type, type_name;
    __u32 type_dict_offset; /* up to 3.10, says where an object has its dict */
    __u32 object_dict;      /* from 3.11, that is this far before the object */
    __u32 type_keys;        /* the names of attributes that are in no dict */
    __u32 dict_keys, values_items;
    __u32 bytes_size, bytes_data; /* the first is also the size of any object's header */
    __u32 text_length, text_state, text_ascii_data;
    __u32 text_compact_data;
    __u32 text_kind_bit; /* in text_state */
};

/* In a str's state, from text_kind_bit on. */
#define PYTHON_TEXT_KIND 7
#define PYTHON_TEXT_COMPACT 8
#define PYTHON_TEXT_ASCII 16

/* A code object's name, file and line table are cut to less than these, in bytes. */
#define PYTHON_TEXT_LIMIT 8192UL
#define PYTHON_LINES_LIMIT (256UL << 10)

/* The lock's mutexes and condition variables end this far after gil_holder. */
#define PYTHON_GIL_EXTENT 200

/* From 3.12, a frame whose owner is this or more marks a call from C, and has no code. */
#define PYTHON_OWNER_ENTRY 3
#define PYTHON_OWNER_LAST 4

/* What userspace says of a process. */
struct python_process {
    __u64 runtime; /* the address of _PyRuntime */
    __u64 salt;    /* keeps one program's code ids apart from another's */
    __u32 minor;   /* 11 for Python 3.11 */
    /* How much of each struct to read. */
    __u32 thread_size, frame_size, code_size;
    struct python_layout layout;
};

/* Set in every code's id. A frame has it clear if the names couldn't be sent in this period. */
#define PYTHON_CODE_SENT 1
/* Set in place of an id, beside the address, if the object or its names aren't in memory. */
#define PYTHON_CODE_ABSENT 2ULL

struct python_frame {
    __u64 code;        /* the id of a python_code_record */
    __s32 instruction; /* in bytes from the first; negative before that has begun */
    /*
     * Not 0 for the first frame that one call of the evaluation loop ran: the low bits of an
     * address in that call's C frame, with bit 0 set. 3.9 has none, so all of a state's
     * frames have one address from near its innermost call.
     */
    __u32 entry;
};

enum python_stack_flag {
    PYTHON_TRUNCATED = 1 << 0, /* the last frame isn't the outermost */
    PYTHON_TORN = 1 << 1,      /* a pointer led to something other than a frame */
    PYTHON_HOLDS_GIL = 1 << 2,
    PYTHON_SEVERAL_STATES = 1 << 3,  /* their frames follow each other in any order */
    PYTHON_LACKS_THREADING = 1 << 4, /* the module hasn't been imported */
};

#define PYTHON_NAME_SIZE 128

/* The start of a thread's `threading` name. */
struct python_name {
    __u32 size;  /* in bytes; 0 if it wasn't read this time */
    __u32 width; /* bytes a character */
    __u8 bytes[PYTHON_NAME_SIZE];
};

/* A snapshot's section, cut after its last frame. */
struct python_stack {
    struct section_header header;
    __u64 runtime;
    __u64 gil; /* the address of the lock's holder field; 0 for a thread unknown to Python */
    __u32 flags;
    __u32 depth;
    /*
     * If torn: how many frames came before the tear. 3.11 and 3.12 link a new call of the
     * evaluation loop before they fill it in, so there the rest are those outside that call.
     */
    __u32 torn_depth;
    __u32 switches; /* see thread_switches */
    __u64
        reached; /* if truncated: the address on the C stack that the last state's frames led to */
    struct python_name name;
    struct python_frame frames[PYTHON_MAX_DEPTH]; /* innermost first */
};

/* A note. The name, the file and the line table follow, in that order. */
struct python_code_record {
    __u64 id;
    __u64 lacks_lines_at; /* the object's address if its line table isn't in memory, or else 0 */
    __u32 first_line;
    __u32 name_size, file_size, lines_size; /* in bytes */
    __u16 name_width, file_width;           /* bytes a character: 1, 2 or 4 */
    __u16 minor, flags;                     /* the low half of the object's own */
};

#define PYTHON_CODE_COROUTINE 0x80
#define PYTHON_CODE_FLAGS(process) ((process)->minor <= 10 ? 36 : (process)->layout.bytes_size + 32)
