/* Where things are in V8's objects, by version. Offsets are in bytes, from an object's address. */
#pragma once

#include "v8/records.h"

#include <stdbool.h>
#include <stdint.h>

#define V8_VERSIONS_READ "Node 20, 22 and 24 to 26"

/* What no version has changed. */
enum {
    V8_WORD = 8,
    V8_MAP_TYPE = 12,
    V8_ARRAY_LENGTH = 8, /* of arrays of bytes and of words, and of bytecode */
    V8_ARRAY_ITEMS = 16,
    V8_SHARED_DATA = 8, /* its bytecode, or something that leads to that */
    V8_SCRIPT_SOURCE = 8,
    V8_SCRIPT_NAME = 16,
    V8_SCRIPT_LINE_OFFSET = 24,
    V8_SCRIPT_SOURCE_URL = 112,
    V8_STREAM_CODE = 8,
    V8_CODE_STREAM = 32,
    V8_CODE_START = 40,
    V8_CODE_KIND_MASK = 15,

    /* From a frame pointer. */
    V8_FRAME_CONTEXT = -8, /* or twice the frame's type, if it is no function's */
    V8_FRAME_CLOSURE = -16,
    V8_FRAME_BYTECODE = -32,
    V8_FRAME_BYTECODE_OFFSET = -40,
    V8_ENTRY_FRAME = 1,
    V8_CONSTRUCT_ENTRY_FRAME = 2,
    V8_WASM_FRAME_TYPES = 11, /* at most, from the first */
};

struct v8_offsets {
    uint8_t closure_shared;
    uint8_t shared_name, shared_script;
    uint8_t scope_start; /* 0 where it follows the names */
    uint8_t scope_variables;
    uint8_t bytecode_positions, bytecode_start;
    uint8_t stream_start;
    uint8_t code_data; /* bytecode for baseline code, and deoptimisation data for optimised code */
    uint8_t code_positions, code_flags, code_size;
    /* Indexes in deoptimisation data. */
    uint8_t literals, outer_function, inlinings, first_exit;
};

struct v8_layout {
    unsigned major, minor;
    const struct v8_offsets *at;
    struct {
        uint16_t shared, script, scope, bytecode, interpreter_data, code, stream;
    } type;
    uint8_t baseline_kind; /* the two optimisers' kinds follow it */
    uint8_t wasm_frame, regexp_frame;
    bool has_flagged_positions; /* flags are in a code offset's low bits, and not in its sign */
};

/* NULL for a version that isn't known. */
const struct v8_layout *v8_layout_of(unsigned major, unsigned minor);
