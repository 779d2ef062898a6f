/* What the unwinder knows of each place in a binary's code, worked out once and then cached. */
#pragma once

#include "base/error.h"
#include "process/binary.h"
#include "process/memory.h"
#include "unwind/rule.h"

/* What lies just before a return address. */
enum caller_kind {
    CALLER_UNCHECKED,
    CALLER_NONE,      /* no call: this is no return address */
    CALLER_OF_TABLES, /* a direct call, to code that has unwind tables */
    CALLER_OF_ANY,
};

struct site {
    uint64_t offset; /* of the program counter in the file; in generated code, its address */
    uint32_t binary_id;
    uint8_t position;
    uint8_t caller;
    bool is_past;                     /* the program counter is one more than `address` */
    uint64_t address, function_start; /* as a native_frame has them */
    uint64_t callee;  /* of the direct call before it, once `caller` is known; or 0 */
    struct rule rule; /* from tables; or RULE_UNKNOWN */
};

struct sites;

int sites_new(const struct warner *warner, struct sites **out);
void sites_free(struct sites *sites);

/*
 * The site of a program counter in a file or the vDSO; NULL without memory. It is borrowed until
 * the next call. Its `caller` is filled in if `check_caller` is set.
 */
const struct site *sites_get(struct sites *sites, const struct binary *binary, uint64_t offset,
                             enum position position, bool check_caller);

/*
 * The CODE_RULES rules that the instructions give, for code that no table describes. `address` is
 * as a native_frame has it. Borrowed until the next call; NULL without memory.
 */
const struct rule *sites_read_code(struct sites *sites, const struct binary *binary,
                                   uint64_t address, enum position position, struct memory *memory);

/* Where the function at `start` can get to. Borrowed until the next call; NULL without memory. */
const struct reach *sites_reach(struct sites *sites, const struct binary *binary, uint64_t start);

/* Closes the tables that haven't been needed in the last few calls of this. */
void sites_expire(struct sites *sites);
