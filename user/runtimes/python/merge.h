/* Puts a thread's Python frames in their places among its native ones. */
#pragma once

#include "python/code.h"
#include "python/landmarks.h"
#include "unwind/unwind.h"

/* One of `native`, `code` and `marker` is set. All are borrowed. */
struct merged_frame {
    const struct native_frame *native;
    const char *name; /* for a native frame whose binary may not name it; static, or NULL */
    bool has_alias;   /* the next frame is what Python calls this native one */
    struct python_code *code;
    uint32_t line;
    const char *marker; /* static */
};

enum python_fault {
    PYTHON_FAULT_TORN,    /* a pointer didn't lead to a frame, so the stack is truncated */
    PYTHON_FAULT_UNNAMED, /* a frame's names were lost */
    PYTHON_FAULT_MISSED,  /* Python code was running, but there are no frames of it */
    PYTHON_FAULT_COUNT,
};

/* The caller owns it and may reuse it; array_free() frees its frames. */
struct merged_stack {
    ARRAY(struct merged_frame) frames; /* innermost first */
    bool complete;
    bool holds_gil;
    bool faults[PYTHON_FAULT_COUNT];
};

/* A python_frame, with its code looked up. */
struct found_frame {
    struct python_code *code; /* NULL if its names were lost */
    int32_t instruction;
    uint32_t entry;
};

/* What a native frame is to Python code. */
struct frame_note {
    struct python_code *builtin; /* the C callable that it runs, or NULL */
    bool is_plain_call;          /* see plain_calls.h */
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
