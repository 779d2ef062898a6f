/* Puts a thread's Python frames in their places among its native ones. */
#pragma once

#include "python/code.h"
#include "python/landmarks.h"
#include "runtimes/merged.h"

/* A python_frame, with its code looked up. */
struct found_frame {
    struct script_function *code; /* NULL if its names were lost */
    int32_t instruction;
    uint32_t entry;
};

/* What a native frame is to Python code. */
struct frame_note {
    struct script_function *builtin; /* the C callable that it runs, or NULL */
    bool is_plain_call;              /* see plain_calls.h */
};

struct merge_input {
    const struct native_stack *native;
    const struct frame_note *notes; /* one for each native frame */
    bool has_plain_calls;
    const struct binary *binary; /* the interpreter's */
    const struct python_landmarks *landmarks;
    const struct found_frame *frames; /* innermost first */
    size_t depth;
    bool truncated, torn;
    bool holds_gil;
    bool in_gil_syscall; /* in a system call on one of the lock's own futexes */
};

/* Stands for a frame whose names were lost. */
#define MARKER_UNNAMED_PYTHON "[unnamed Python frame]"

/* Refills `out`. Returns 0 or -ENOMEM. */
int python_merge(const struct merge_input *input, struct merged_stack *out);
