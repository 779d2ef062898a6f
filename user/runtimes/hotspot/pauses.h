/* Tells from libjvm's own frames that a thread is waiting for a collection that it asked for. */
#pragma once

#include "runtimes/candidate.h"
#include "unwind/unwind.h"

/* A zeroed one is empty; array_free() frees its functions. */
struct hotspot_pauses {
    uint32_t binary_id;
    ARRAY(struct pause_function) functions; /* in order of address */
};

/* Finds none in a library without a symbol table. Returns 0 or -ENOMEM. */
int hotspot_pauses_find(struct hotspot_pauses *pauses, const struct candidate *candidate);

/* The index of the frame that waits, among the innermost `count`; or SIZE_MAX. */
size_t hotspot_pause_in(const struct hotspot_pauses *pauses, const struct native_stack *stack,
                        size_t count);
