/* What the walkers of virtual machines that keep their own stack of frames send to userspace. */
#pragma once

#include "section.h"

/* Deeper stacks are truncated. */
#define VM_MAX_DEPTH 1024

/*
 * A function's names are sent again in each period in which it is met, so userspace can forget
 * those that it hasn't met for two. A period is 2^32 ns, about four seconds.
 */
#define VM_PERIOD_SHIFT 32

#define VM_ENTRY (1ULL << 56)    /* the first that one call of the evaluation loop ran */
#define VM_UNSENT (1ULL << 57)   /* no note is to be waited for */
#define VM_FOREIGN (1ULL << 58)  /* a built-in whose code is in another file */
#define VM_ABSENT (1ULL << 59)   /* it isn't in memory, so both fields hold addresses */
#define VM_REVERSED (1ULL << 60) /* neighbours with this flag come outermost first */
#define VM_BOTTOM (1ULL << 61)   /* its callers are on another native stack */
#define VM_LINE (VM_ENTRY - 1)

struct vm_frame {
    __u64 function; /* a note's id */
    __u64 detail;   /* the line, or 0, under the flags above */
};

enum vm_outcome {
    VM_WHOLE,
    VM_TOO_DEEP,
    VM_TORN, /* a pointer led to something other than a frame */
};

/* Ends a section, which is cut after the last frame. */
struct vm_frames {
    __u64 salt; /* from the settings that they were read by */
    __u32 outcome;
    __u32 depth;
    struct vm_frame all[VM_MAX_DEPTH]; /* innermost first */
};

/* Texts are cut to less than these, in bytes. Both are powers of two. */
#define VM_NAME_SIZE 512
#define VM_FILE_SIZE 4096

enum vm_function_flag {
    VM_BUILTIN = 1 << 0,
    VM_OF_CLASS = 1 << 1, /* its owner is the class itself, and not an instance */
    VM_CLOSURE = 1 << 2,
};

struct vm_text {
    __u64 address; /* in a note, 0 once it has been copied */
    __u64 size;
};

/* Names a function. It is cut after the file's name. */
struct vm_note {
    __u64 id;
    __u32 pid;
    __u32 first_line;
    __u64 flags;
    struct vm_text name, owner, file;
    char name_bytes[VM_NAME_SIZE], owner_bytes[VM_NAME_SIZE], file_bytes[VM_FILE_SIZE];
};
