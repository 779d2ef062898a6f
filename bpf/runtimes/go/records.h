/* What the walker is told about a Go program, and what it sends back. */
#pragma once

#include "registers.h"
#include "section.h"

/* The start of runtime.g, which has been the same since before Go 1.18. */
struct go_goroutine {
    __u64 low, high; /* of its stack */
    __u64 unused[4];
    __u64 thread; /* its runtime.m, which starts with a pointer to the thread's own runtime.g */
    __u64 sp, pc; /* where it last left its stack */
    __u64 rest[HAS_LINK_REGISTER ? 4 : 0]; /* of that place; see go_arch_resume */
};

struct go_process {
    __s64 current;        /* where the running runtime.g's address is, from the thread pointer */
    __u64 thread_program; /* the offset of `curg` in runtime.m */
};

/* The part of runtime.g that holds, in any version, where it began and its labels. */
#define GO_ORIGIN_OFFSET 256
#define GO_ORIGIN_WORDS 20

/* A snapshot's section. */
struct go_stack {
    struct section_header header;
    struct go_goroutine system;    /* the thread's own */
    struct go_goroutine program;   /* zeroes while the thread has none */
    __u64 origin[GO_ORIGIN_WORDS]; /* of `program` */
};
