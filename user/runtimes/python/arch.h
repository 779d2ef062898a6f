/* What reading an interpreter needs to know of the processor. */
#pragma once

#include "base/array.h"
#include "capture/snapshot.h"

typedef ARRAY(uint64_t) python_addresses;

struct machine_code {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
    bool is_fixed; /* always loaded at `address`, so it may hold absolute addresses */
};

/*
 * These append the addresses of instructions, and return 0 or -ENOMEM. They match bytes without
 * decoding what comes before, so now and then they find an instruction that isn't one.
 */

/* Those that load the address `target`. */
int python_arch_find_loads(const struct machine_code *code, uint64_t target, python_addresses *out);

/* Those far from [start, end) that jump into it, other than as a tail call to `start`. */
int python_arch_find_jumps(const struct machine_code *code, uint64_t start, uint64_t end,
                           python_addresses *out);

/* The first argument of the system call that a thread is in, or 0. */
uint64_t python_arch_syscall_argument(const struct snapshot *snapshot);
