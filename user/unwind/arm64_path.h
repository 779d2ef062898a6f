/* What a run of instructions does to the registers, in terms of what they held at its start. */
#pragma once

#include "registers.h"
#include "unwind/arm64_code.h"

#define PATH_STORES 16

enum content_kind {
    CONTENT_UNKNOWN,
    CONTENT_NUMBER,   /* `offset` itself */
    CONTENT_REGISTER, /* what `base` held at the start, plus `offset` */
    CONTENT_LOADED,   /* the word that lay at that address at the start */
};

struct content {
    int32_t offset;
    uint8_t kind, base;
};

struct code_path {
    uint64_t address; /* of the next instruction */
    struct content registers[DWREG_SP + 1];
    /* Only of registers that a callee preserves, since nothing else comes back to one. */
    struct saved_content {
        struct content place, value;
    } stores[PATH_STORES];
    uint8_t store_count;
};

static inline bool content_is(struct content content, enum content_kind kind, unsigned base)
{
    return content.kind == kind && content.base == base;
}

void code_path_begin(struct code_path *path, uint64_t address);

/* For an instruction whose flow is FLOW_ON. Returns false if it can't be followed. */
bool code_path_run(struct code_path *path, uint32_t word);

/* Forgets what a callee may change. */
void code_path_call(struct code_path *path);
