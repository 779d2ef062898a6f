/* How to get from a frame to its caller's, at one instruction. */
#pragma once

#include "registers.h"

#include <stdbool.h>
#include <stdint.h>

/* What is known about a frame's program counter. */
enum position {
    AT_INSTRUCTION, /* interrupted before it ran */
    AFTER_SYSCALL,
    AFTER_CALL, /* a return address */
};

enum rule_kind {
    RULE_UNKNOWN,
    RULE_OFFSETS,     /* the usual case, described by the rule's own fields */
    RULE_PROGRAM,     /* described by DWARF expressions */
    RULE_SIGRETURN,   /* the kernel's signal frame is at the stack pointer */
    RULE_LAST,        /* there is no caller */
    RULE_OTHER_STACK, /* as RULE_OFFSETS, but the code moves between stacks: ask its runtime */
};

enum rule_source {
    FROM_TABLES,
    FROM_CODE,  /* by following the code to its return: believed if that leads to a call */
    FROM_GUESS, /* believed only if the stack's bottom is reached as well */
    FROM_CALL,  /* likewise, and only if it leads to a direct call */
};

/* The registers that a callee preserves, and the return address. */
#define RULE_SLOTS (2 + DWREG_PRESERVED_COUNT)
#define SLOT_FP 0
#define SLOT_PC 1
#define SLOT_REGISTERS {DWREG_FP, DWREG_PC, DWREG_PRESERVED}

#define SLOT_SAME 0
#define SLOT_UNKNOWN INT16_MIN

struct program;

struct rule {
    struct program *program; /* RULE_PROGRAM; freed with free() */
    /* The CFA is the caller's stack pointer: this far from cfa_register. */
    int32_t cfa_offset;
    int32_t cfa_addend;        /* if `cfa_is_saved`, it is this much more than the word there */
    int32_t slot_base;         /* from the CFA; mostly 0 */
    int16_t slots[RULE_SLOTS]; /* where each was saved, from that */
    uint8_t cfa_register;
    uint8_t pc_register; /* holds the return address, if its slot is SLOT_SAME */
    uint8_t kind, source;
    uint8_t tag; /* whatever the runtime that made the rule wants to know of the frame */
    bool cfa_is_saved : 1;
    bool is_signal_frame : 1; /* no call led here */
    bool interrupts : 1;      /* the caller made no call */
    bool pushed_link : 1;     /* the caller's link register is at the CFA, in 16 bytes */
    bool last_in_child : 1;   /* just after clone: RULE_LAST if the call's result is zero */
};

struct registers {
    uint64_t values[DWREG_COUNT];
    uint64_t known; /* a bit each */
};

static inline bool registers_know(const struct registers *registers, uint64_t number)
{
    return number < DWREG_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}

/* Where a function can get to without a call, and so what can be running under its caller. */
struct reach {
    uint64_t low, high;
    bool is_open;           /* or anywhere else: it jumps through a pointer */
    bool leaves_by_pointer; /* it does so with nothing of its own on the stack */
};
