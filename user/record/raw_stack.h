/* A stack that is unwound but not yet named, as it passes from the reader to the scribe. */
#pragma once

#include "process/binary.h"
#include "runtimes/function.h"

#include <stdbool.h>

enum raw_kind {
    RAW_NATIVE,
    RAW_SCRIPT,
    RAW_MARKER,
};

struct raw_frame {
    enum raw_kind kind;
    union {
        uint32_t line; /* of a script's frame */
        struct {       /* of a native one */
            bool callers_skipped, is_followed;
            bool has_alias; /* its caller's frame is what a language calls it */
        };
    };
    union {
        struct binary *binary; /* each run of frames in one binary holds one reference to it */
        struct script_function *code;
    };
    uint64_t address, function_start, stub; /* as in a native_frame */
    const char *name; /* static: a marker's, or a native frame's if its binary may lack it */
};

/* What a blocked thread was waiting on. */
struct raw_object {
    uint32_t kind;      /* enum object_kind */
    uint32_t name_size; /* with its NUL; 0 if there is no object */
    /* A futex that may be one of this file's variables, as symbols_name_variable() takes it. */
    struct binary *home; /* held, or NULL */
    uint64_t code_offset, distance;
};

struct raw_stack {
    int64_t taken_ns; /* CLOCK_MONOTONIC */
    uint32_t frame_count, kernel_depth;
    uint32_t sample_flags; /* enum sample_flag */
    bool complete;
    uint8_t stop;                    /* enum stop_cause */
    runtime_set faults[FAULT_COUNT]; /* those that fell short in each way */
    struct raw_object object;
    /* Innermost first. The kernel's addresses follow, and then the object's name. */
    struct raw_frame frames[];
};

static inline const uint64_t *raw_stack_kernel(const struct raw_stack *stack)
{
    return (const uint64_t *)&stack->frames[stack->frame_count];
}

static inline const char *raw_stack_object(const struct raw_stack *stack)
{
    return stack->object.name_size ? (const char *)(raw_stack_kernel(stack) + stack->kernel_depth)
                                   : "";
}

/* Without the object's name. */
static inline size_t raw_stack_size(size_t frame_count, size_t kernel_depth)
{
    return sizeof(struct raw_stack) + frame_count * sizeof(struct raw_frame) +
           kernel_depth * sizeof(uint64_t);
}

/* Whoever keeps a copy of a stack holds it, and releases it once. */
void raw_stack_hold(const struct raw_stack *stack);
void raw_stack_release(const struct raw_stack *stack);
