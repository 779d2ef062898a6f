/*
 * Single-steps real programs, and replays a snapshot of each instruction through the unwinder. The
 * truth is a shadow stack, kept by watching the calls, returns and signals go by.
 */
#pragma once

#include "registers.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

struct stepped_state {
    uint64_t regs[DWREG_COUNT];
    uint64_t call; /* the system call that it would make */
};

struct stepped_instruction {
    enum stepped_kind {
        STEPPED_OTHER,
        STEPPED_CALL,
        STEPPED_RETURN,
        STEPPED_SYSCALL,
    } kind;
    unsigned length;
};

/* Each architecture's tests define these two. */
struct stepped_state stepped_state(pid_t tid, struct user_regs_struct *raw);
struct stepped_instruction stepped_decode(const uint8_t *bytes, size_t size);

/* Runs native/steps-VARIANT. No stack may be wrong, and this share of them must be complete. */
void step_through(const char *variant, double complete_share);
