/* What a path through code does to the general registers, worked out without running it. */
#pragma once

#include "unwind/rule.h"
#include "unwind/x86_64_code.h"

#define WORD 8
#define MAX_LOADS 2
#define MAX_STORES 12

/* The bases of values, besides the registers. */
enum {
    ALIGNED_BASE = DWREG_RIP, /* whatever was last rounded down */
    NO_BASE,
};

/* A register as the path began, plus an offset; then for each load, the word there plus another. */
struct value {
    uint8_t base, loads;
    int32_t offsets[MAX_LOADS + 1];
};

struct path {
    uint64_t address;
    struct value registers[DWREG_RIP];
    struct stored_value {
        struct value address, value;
    } stores[MAX_STORES];
    struct value call_sp; /* at the latest call */
    uint8_t store_count;
    bool has_called, has_shrunk;
};

struct path path_from(uint64_t address);

/* Moves the path past an instruction. A call is taken to have returned, and changed no register. */
void path_apply(struct path *path, const struct instruction *instruction);

/* The word at an address, as the path has left it. */
struct value path_load(const struct path *path, struct value address);

struct value value_plus(struct value value, int64_t change);

/* Whether they differ by a constant, which is `a` less `b`. */
bool values_differ_by(struct value a, struct value b, int64_t *difference);

static inline struct value value_of(unsigned number)
{
    return (struct value){.base = (uint8_t)number};
}
