/* The tables that lead from an offset in bytecode or machine code to a place in the source. */
#pragma once

#include "base/array.h"
#include "v8/heap.h"
#include "v8/program.h"

#define V8_NOT_INLINED (-1)

struct v8_position {
    int32_t offset;   /* in the code; the position lasts until the next entry's */
    int32_t source;   /* in characters; negative if unknown */
    int32_t inlining; /* which inlined call it is in */
};

/* In order of offset. A zeroed one is empty; array_free() frees it. */
typedef ARRAY(struct v8_position) v8_positions;

struct v8_position v8_position_unpack(uint64_t packed);

/* These fill an empty list, or leave it so if the table is missing or damaged. */
void v8_positions_read(struct v8_heap *heap, uint64_t table, v8_positions *out);
/* Baseline code's table has the size of the machine code for each bytecode. */
void v8_positions_read_baseline(struct v8_heap *heap, const struct v8_program *program,
                                uint64_t table, uint64_t bytecode, v8_positions *out);

struct v8_position v8_positions_find(const v8_positions *positions, int64_t offset);
