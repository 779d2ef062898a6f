/* Names functions, each from its SharedFunctionInfo. What it gives lasts until the next trim. */
#pragma once

#include "runtimes/function.h"
#include "v8/positions.h"
#include "v8/scripts.h"

extern const struct language v8_language;

struct v8_function {
    struct stamped stamped;
    uint64_t identity;
    uint64_t script_key; /* 0 for a built-in */
    struct script_function *named;
    uint64_t bytecode; /* 0 until its positions have been read */
    uint32_t bytecode_size;
    v8_positions positions;
};

struct v8_functions {
    struct v8_heap *heap;
    struct stamped_cache functions, scripts;
};

void v8_functions_init(struct v8_functions *functions, struct v8_heap *heap);
void v8_functions_free(struct v8_functions *functions);
void v8_functions_trim(struct v8_functions *functions);

/* As a struct v8_closure would have it now. False for what is no SharedFunctionInfo. */
bool v8_shared_identity(struct v8_heap *heap, uint64_t shared, uint64_t *identity);

/* Its BytecodeArray, or 0. */
uint64_t v8_shared_bytecode(struct v8_heap *heap, uint64_t shared);

/* NULL if it isn't known and something else is now at that address. */
struct v8_function *v8_functions_get(struct v8_functions *functions, uint64_t shared,
                                     uint64_t identity);

/* These give 0 for an unknown line. The offset is as a frame has it, from the tagged pointer. */
uint32_t v8_functions_line(struct v8_functions *functions, const struct v8_function *function,
                           int32_t source);
uint32_t v8_functions_bytecode_line(struct v8_functions *functions, struct v8_function *function,
                                    uint64_t bytecode, int64_t offset);
