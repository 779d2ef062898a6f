/* A stack in which a language's frames stand among the native ones. */
#pragma once

#include "runtimes/function.h"
#include "unwind/unwind.h"

/* One of `native`, `code` and `marker` is set. All are borrowed. */
struct merged_frame {
    const struct native_frame *native;
    const char *name; /* for a native frame whose binary may not name it; static, or NULL */
    bool has_alias;   /* the next frame is what the language calls this native one */
    struct script_function *code;
    uint32_t line;
    /* The index of the native frame that it is, replaces or is next to. It never falls. */
    uint32_t place;
    const char *marker; /* static */
};

/* The caller owns it and may reuse it; array_free() frees its frames. */
struct merged_stack {
    ARRAY(struct merged_frame) frames; /* innermost first */
    bool complete;
    bool holds_gil; /* the lock that lets one thread at a time run the language */
    bool faults[FAULT_COUNT];
};

/* Refills `out` with the native frames alone. Returns 0 or -ENOMEM. */
int merged_stack_of(const struct native_stack *native, struct merged_stack *out);

/*
 * Refills `out` with the native frames, but puts each run of `frames` in place of the native frame
 * at its `place`. They are in order of place, innermost first. One with `native` set keeps that
 * frame there; one with nothing set only removes it. Returns 0 or -ENOMEM.
 */
int merged_stack_replace(const struct native_stack *native, const struct merged_frame *frames,
                         size_t count, struct merged_stack *out);

/*
 * Refills `out` from what two runtimes made of one native stack: it has the frames that either
 * added, and the native ones that neither left out. Returns 0 or -ENOMEM.
 */
int merged_stacks_join(const struct merged_stack *a, const struct merged_stack *b,
                       struct merged_stack *out);
