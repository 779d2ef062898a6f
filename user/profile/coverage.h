/*
 * How much of the sampled time has whole, named stacks, and why the rest has not. Time on and off
 * the CPU, and each process, are judged apart: idle threads have easy stacks and most of the time.
 */
#pragma once

#include "base/map.h"
#include "profile/model.h"
#include "runtimes/runtime.h"

enum stack_quality {
    STACK_MISSING,
    STACK_COMPLETE,
    STACK_TRUNCATED, /* or has a gap */
    STACK_LOST,
};

/* What a stack's frames, taken together, show. */
struct stack_traits {
    uint32_t frames, unnamed; /* not counting markers */
    uint32_t gap_module;      /* its index plus 1, or 0 */
    runtime_set runtimes;
    uint8_t quality;
    uint8_t gap; /* why it is STACK_TRUNCATED */
    bool named_generated, unnamed_generated;
};

struct gap_key {
    uint32_t process, module; /* as in `processes` and `gap_module` */
    runtime_set runtimes;
    uint32_t gap;
};

struct process_signs {
    runtime_set runtimes;
    bool named_generated;
    /* Time in an interpreter whose frames aren't read, and in generated code without names. */
    int64_t interpreter_ns[SIDES_OF_CPU], generated_ns[SIDES_OF_CPU];
};

/* Starts zeroed. */
struct coverage {
    ARRAY(struct process_signs) processes; /* beside the profile's quality.processes */
    struct map gaps;                       /* a struct gap_key to its time on each side */
};

void coverage_free(struct coverage *coverage);
void coverage_clear(struct coverage *coverage, struct profile *profile);

/* Returns 0 or -ENOMEM. */
int coverage_add(struct coverage *coverage, struct profile *profile,
                 const struct stack_traits *stack, const struct profile_sample *sample);

/* Sets the totals in the profile's `quality`. */
void coverage_add_up(struct profile *profile);
