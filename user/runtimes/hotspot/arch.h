/* What depends on the processor: the shapes of frames, and of the code that makes and leaves them.
 */
#pragma once

#include "hotspot/blobs.h"
#include "unwind/unwind.h"

#define MAX_WAYS 6

/* Who a frame's caller may be, the likeliest first. Each is checked before it is believed. */
struct hotspot_ways {
    struct hotspot_way {
        struct registers caller;
        bool is_guess;
        bool needs_call; /* it counts only if the caller's instruction calls this very blob */
        bool may_skip;   /* it is by a frame pointer, which an outer frame may have set */
    } items[MAX_WAYS];
    unsigned count;
};

/* What an interpreted frame says of itself. */
struct hotspot_activation {
    uint64_t method; /* 0 once the frame has been left */
    bool is_whole;   /* or else the rest isn't known */
    uint64_t pool_cache;
    uint64_t bytecode,
        saved_bytecode; /* addresses; the first is from a register, and may be junk */
};

/* The interpreted frame that a caller's registers point to. False if they can't. */
bool hotspot_arch_activation(const struct snapshot *snapshot, const struct registers *registers,
                             struct hotspot_activation *out);

/* These fill a zeroed list. */
void hotspot_arch_leave_interpreted(struct hotspot_vm *vm, struct hotspot_blob *blob,
                                    const struct step *step, struct hotspot_ways *ways,
                                    struct hotspot_activation *activation);
void hotspot_arch_leave_stub(struct hotspot_vm *vm, struct hotspot_blob *blob,
                             const struct step *step, struct hotspot_ways *ways);
/* A whole frame that ends at `cfa`, as compiled code's is at a point. */
void hotspot_arch_leave_frame(const struct snapshot *snapshot, uint64_t cfa,
                              struct hotspot_ways *ways);
/* Compiled code anywhere else. Returns the scope that best describes the instruction, or 0. */
uint32_t hotspot_arch_leave_compiled(struct hotspot_vm *vm, struct hotspot_blob *blob,
                                     const struct step *step, struct hotspot_ways *ways);

/* Whether a call ends at `pc`. Its target is 0 if unknown. */
bool hotspot_arch_call_before(const struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t pc,
                              uint64_t *target);

/* The JavaThread, given the frame of the stub through which the JVM calls Java code. */
uint64_t hotspot_arch_calling_thread(const struct step *step);

/* The address in one of generational ZGC's references. */
uint64_t hotspot_arch_uncolour(uint64_t reference);
