/* The user registers of a snapshot, numbered as DWARF numbers them on arm64. */
#pragma once

/* Register xN is number N. */
enum {
    DWREG_X0 = 0,
    DWREG_X16 = 16, /* these two are for stubs */
    DWREG_X17 = 17,
    DWREG_X19 = 19, /* the first that a callee must preserve */
    DWREG_X28 = 28,
    DWREG_FP = 29,
    DWREG_LR = 30,
    DWREG_SP = 31,
    DWREG_PC = 32,
    DWREG_COUNT = 33,
};

/* The column of the unwind tables that holds the return address. */
#define DWREG_RETURN DWREG_LR
/* The register in which a system call returns its result. */
#define DWREG_RESULT DWREG_X0
/* Those that a callee preserves, besides the frame pointer; and a bit for each that it needn't. */
#define DWREG_PRESERVED 19, 20, 21, 22, 23, 24, 25, 26, 27, 28
#define DWREG_PRESERVED_COUNT 10
#define DWREG_SCRATCH ((1ULL << DWREG_X19) - 1)
