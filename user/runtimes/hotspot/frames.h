/* Steps through the frames of generated code, and notes which methods each one runs. */
#pragma once

#include "hotspot/vm.h"
#include "runtimes/merged.h"

/* What one unwinding has found. A zeroed one is ready; array_free() frees its frames. */
struct hotspot_walk {
    uint64_t number;
    ARRAY(struct merged_frame) frames; /* as for merged_stack_replace() */
    size_t certain;                    /* the native frames before the first guess; or SIZE_MAX */
    uint64_t thread;                   /* the JavaThread, if a frame told */
    unsigned searches; /* steps that had to decode instructions or try another way */
    bool is_torn, has_unnamed;
};

void hotspot_walk_begin(struct hotspot_walk *walk, uint64_t number);

/* For a program counter that is in one of the code heaps. */
enum step_result hotspot_walk_step(struct hotspot_vm *vm, struct hotspot_walk *walk,
                                   struct step *step);
