/* Finds the generated code that holds an address. What it gives lasts until the next trim. */
#pragma once

#include "v8/functions.h"

#define V8_KNOWN_RETURNS 31

enum v8_tier {
    V8_NO_TIER, /* a regular expression or a stub */
    V8_BASELINE,
    V8_OPTIMISED,
};

/* A SharedFunctionInfo. A zeroed one is unknown. */
struct v8_shared {
    uint64_t address, identity;
};

struct v8_inlining {
    struct v8_position call;
    uint32_t literal;        /* which has its function; UINT32_MAX for the code's own */
    struct v8_shared shared; /* once it has been needed */
};

struct v8_code {
    struct stamped stamped;
    uint64_t object, start;
    uint32_t size;
    enum v8_tier tier;
    uint32_t body_start, body_end; /* without baseline's prologue, and optimised code's exits */
    struct v8_shared shared;       /* baseline code doesn't say, so a frame must */
    v8_positions positions;
    ARRAY(struct v8_inlining) inlinings;
    uint32_t exit, before_exit;         /* the latest that was asked for */
    uint32_t returns[V8_KNOWN_RETURNS]; /* some offsets that frames have returned to */
};

struct v8_codes {
    struct v8_heap *heap;
    const struct v8_program *program;
    uint64_t stream_map; /* once it is known; a process's threads share it */
    struct stamped_cache cache;
    ARRAY(uint64_t) starts; /* in order; some may have left the cache */
};

void v8_codes_init(struct v8_codes *codes, struct v8_heap *heap, const struct v8_program *program);
void v8_codes_free(struct v8_codes *codes);

/* NULL if there is none. The search goes down to `low` at most. */
struct v8_code *v8_codes_find(struct v8_codes *codes, uint64_t address, uint64_t low);

/*
 * Has the next stamped_confirm() check that the code is still there, unless a frame shows that.
 * `shared` is the frame's function, and `offset` is where it returns to, or 0 if it is running.
 */
void v8_code_vouch(struct v8_codes *codes, struct v8_code *code, struct v8_shared shared,
                   uint32_t offset, int64_t taken_ns);

/* Whether the code was compiled from this function. */
bool v8_code_is_of(struct v8_codes *codes, struct v8_code *code, struct v8_shared shared);

/*
 * When V8 discards optimised code, it makes the code's frames return to its exits. Gives the offset
 * that a frame returned to before that; or 0.
 */
uint32_t v8_code_before_exit(struct v8_codes *codes, struct v8_code *code, uint64_t offset);

struct v8_shared v8_code_inlined(struct v8_codes *codes, const struct v8_code *code,
                                 struct v8_inlining *inlining);
