/* The user registers of a snapshot, numbered as DWARF numbers them on x86-64. */
#pragma once

enum {
    DWREG_RAX,
    DWREG_RDX,
    DWREG_RCX,
    DWREG_RBX,
    DWREG_RSI,
    DWREG_RDI,
    DWREG_RBP,
    DWREG_RSP,
    DWREG_R8,
    DWREG_R9,
    DWREG_R10,
    DWREG_R11,
    DWREG_R12,
    DWREG_R13,
    DWREG_R14,
    DWREG_R15,
    DWREG_RIP,
    DWREG_COUNT,
};

enum {
    DWREG_PC = DWREG_RIP,
    DWREG_SP = DWREG_RSP,
    DWREG_FP = DWREG_RBP,
};

/* The column of the unwind tables that holds the return address. */
#define DWREG_RETURN DWREG_PC
/* The register in which a system call returns its result. */
#define DWREG_RESULT DWREG_RAX
/* Those that a callee preserves, besides the frame pointer; and a bit for each that it needn't. */
#define DWREG_PRESERVED DWREG_RBX, DWREG_R12, DWREG_R13, DWREG_R14, DWREG_R15
#define DWREG_PRESERVED_COUNT 5
#define DWREG_SCRATCH                                                                          \
    (1U << DWREG_RAX | 1U << DWREG_RDX | 1U << DWREG_RCX | 1U << DWREG_RSI | 1U << DWREG_RDI | \
     1U << DWREG_R8 | 1U << DWREG_R9 | 1U << DWREG_R10 | 1U << DWREG_R11)
