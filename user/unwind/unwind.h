/* Turns a snapshot's registers and stack bytes into a list of user frames. One thread uses it. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/markers.h"
#include "capture/snapshot.h"
#include "process/memory.h"
#include "process/processes.h"
#include "runtimes/runtime.h"
#include "unwind/rule.h"

/* Deeper stacks are truncated. */
#define UNWIND_MAX_DEPTH 16384

struct native_frame {
    struct binary *binary; /* borrowed from the image; NULL where nothing was mapped */
    /*
     * The instruction, as the binary's own tables number it: an ELF virtual address; a file offset
     * if the file can't be read; the process's address in anonymous memory. For a caller it is the
     * return address less one, which lies inside the call.
     */
    uint64_t address;
    uint64_t function_start; /* numbered likewise, from the unwind tables; 0 if unknown */
    uint64_t sp, cfa;        /* the frame's extent on the stack; cfa is 0 if unknown */
    /* Numbered like `address`: where its direct call went, if that led into another file; or 0. */
    uint64_t stub;
    bool callers_skipped; /* frames are missing between it and the next */
    bool is_followed;     /* its caller was found by reading its instructions */
    uint8_t tag;          /* as in its rule */
};

struct native_stack {
    ARRAY(struct native_frame) frames; /* innermost first */
    /* The last frame says that it is the last, or there is no user stack at all. */
    bool complete;
    enum stop_cause stop; /* otherwise */
};

/* A question to a runtime: who called this frame? */
struct step {
    const struct image *image;
    const struct snapshot *snapshot;
    const struct native_stack *stack; /* the frames inside this one */
    uint64_t walk;                    /* differs for each unwinding */
    const struct native_frame *frame;
    const struct registers *registers;
    const struct rule *rule;
    enum position position;
    unsigned attempt; /* from 0 */

    /* The answer. Its stack pointer and program counter must be known. */
    struct registers caller;
    bool caller_is_interrupted, skips_frames;
};

/* Help from a process's runtimes. */
struct guide {
    enum step_result (*step)(void *context, struct step *step);
    void *context;
    struct memory *memory; /* reading that process, for code that is in no file */
};

/* Fills the answer by a rule of offsets, as if the frame's stack pointer were `sp`. */
bool step_by_rule(struct step *step, const struct rule *rule, uint64_t sp);

struct unwinder;

int unwinder_new(const struct warner *warner, struct unwinder **out);
void unwinder_free(struct unwinder *unwinder);

/*
 * Refills `stack`, which the caller owns and may reuse. `image` and `guide` may be NULL. Bad data
 * only makes the stack incomplete; the one failure is -ENOMEM.
 */
int unwind(struct unwinder *unwinder, const struct image *image, const struct snapshot *snapshot,
           const struct guide *guide, struct native_stack *stack);

/* Drops the tables of binaries that the unwinder hasn't needed lately. Call about once a second. */
void unwinder_expire(struct unwinder *unwinder);
