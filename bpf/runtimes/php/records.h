/* What the walker is told about PHP, what it sends back, and the structs that both sides read. */
#pragma once

#include "vm_records.h"

/* Offsets in a user function, in bytes. */
struct php_layout {
    __u32 op_count, ops, file, first_line;
};

struct php_process {
    __u64 current;   /* the address of the pointer to the innermost frame */
    __u64 low, high; /* the interpreter's code */
    struct php_layout layout;
    __u32 handler; /* the offset of a built-in's code */
    /* Where the evaluation loop keeps its frame and its instruction, if it was built to. */
    __u16 frame_register, op_register;
};

struct php_stack {
    struct section_header header;
    __u64 has_vm_registers; /* so any generated code that was running is PHP's own */
    struct vm_frames frames;
};

enum php_function_type {
    PHP_BUILTIN = 1,
    PHP_USER = 2,
    PHP_EVAL = 4,
};

#define PHP_CLOSURE (1U << 22)
#define PHP_FAKE_CLOSURE (1U << 23) /* made from a named function */

/* How a zend_function starts. */
struct php_function {
    __u8 type, unused[3];
    __u32 flags;
    __u64 name, scope;
};

#define PHP_IS_CLOSURE(function) \
    (((function)->flags & (PHP_CLOSURE | PHP_FAKE_CLOSURE)) == PHP_CLOSURE)

#define PHP_CLASS_NAME 8

/* A zend_string, which its bytes follow. */
struct php_string {
    __u32 references, type;
    __u64 hash; /* 0 until it is first needed */
    __u64 size;
};

#define PHP_IS_STRING(string) (((string)->type & 15) == 6)

#define PHP_OP_SIZE 32
#define PHP_OP_LINE 24
