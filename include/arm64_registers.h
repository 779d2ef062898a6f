/* The user registers of a snapshot, numbered as DWARF numbers them on arm64. */
#pragma once

/* Register xN is number N. */
enum {
    DWREG_X0 = 0,
    DWREG_X19 = 19, /* the first that a callee must preserve */
    DWREG_X28 = 28,
    DWREG_FP = 29,
    DWREG_LR = 30,
    DWREG_SP = 31,
    DWREG_PC = 32,
    DWREG_COUNT,
};
