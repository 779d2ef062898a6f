/*
 * A RECORD_SNAPSHOT: this struct, then the pages of each of its stacks. Whatever follows them is
 * the runtimes' sections (section.h).
 */
#pragma once

#include "records.h"
#include "registers.h"
#include "wait_object.h"

#define STACK_PAGE_SIZE 4096
#define MAX_KERNEL_DEPTH 127
/*
 * The kernel leaves the scheduler's functions, its locks among them, out of a sleeping task's
 * stack. Such a stack starts with this, and then an address in the function that its first frame
 * called, or 0.
 */
#define KERNEL_CALLEE_FOLLOWS 0
/* 512 KB, and a page for its ends not being aligned. */
#define MAX_STACK_PAGES 129
#define RECORD_STACKS 3

enum user_mode {
    MODE_NONE,
    MODE_64BIT,
    MODE_32BIT,
};

struct copied_stack {
    __u64 address;
    __u64 pages;
};

struct snapshot_record {
    struct sample_record sample;
    __u64 regs[DWREG_COUNT];
    struct copied_stack stacks[RECORD_STACKS];
    __u32 kernel_depth;
    __u16 user_mode;
    __u16 in_syscall;
    __u8 unread[MAX_STACK_PAGES + 7]; /* a flag for each page that follows */
    __u64 kernel[MAX_KERNEL_DEPTH];
    struct wait_object object;
};
