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
