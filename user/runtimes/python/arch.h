/* What reading an interpreter needs to know of the processor. */
#pragma once

#include "base/array.h"
#include "capture/snapshot.h"

typedef ARRAY(uint64_t) python_addresses;

/* For addresses that are in order. */
static inline bool python_addresses_have(const python_addresses *addresses, uint64_t address)
{
    size_t at = COUNT_BEFORE(i, addresses->len, addresses->items[i] < address);

    return at < addresses->len && addresses->items[at] == address;
}

struct machine_code {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
    bool is_fixed; /* always loaded at `address`, so it may hold absolute addresses */
};

enum reference_kind {
    REFERENCE_JUMP,
    REFERENCE_CALL,
    REFERENCE_LOAD, /* of the address itself */
};

/* An instruction that holds an address in the code. */
struct code_reference {
    enum reference_kind kind;
    uint64_t source; /* its last byte, which is how a caller's frame is numbered */
    uint64_t target;
};

typedef ARRAY(struct code_reference) code_references;

/* Appends the references that lead out of the function at [start, end). Returns 0 or -ENOMEM. */
int python_arch_decode(const struct machine_code *code, uint64_t start, uint64_t end,
                       code_references *out);

/*
 * These append instructions, and return 0 or -ENOMEM. They match bytes without decoding what comes
 * before, which is far quicker, so now and then they find an instruction that isn't one.
 */

/* Those that load the address `target`. */
int python_arch_find_loads(const struct machine_code *code, uint64_t target, python_addresses *out);

/* Those far from [start, end) that jump into it, other than as a tail call to `start`. */
int python_arch_find_jumps(const struct machine_code *code, uint64_t start, uint64_t end,
                           python_addresses *out);

/* Every reference to an address whose bit is set in `targets`, which has one for each byte. */
int python_arch_find_references(const struct machine_code *code, const uint8_t *targets,
                                code_references *out);

/* The first argument of the system call that a thread is in, or 0. */
uint64_t python_arch_syscall_argument(const struct snapshot *snapshot);
