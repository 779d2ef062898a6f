/*
 * Greenlets, with or without gevent. Nothing lists them. But each has a state in C++, which comes
 * from Python's allocator, has one size whatever the greenlet's class, and starts with a pointer
 * into greenlet's library. So a census looks for those in a sample of the allocator's pools.
 *
 *   a state -> its top frame -> previous frame -> ...
 */
#pragma once

#include "python/pools.h"

/* Starts zeroed. */
struct python_greenlets {
    struct python_bookmark modules;
    uint64_t type;    /* greenlet.greenlet, once it is loaded */
    uint32_t top;     /* the word of a state that has its top frame, once one has been met */
    double suspended; /* how many the last census made out */
    struct python_pools pools;
};

/* Both as for asyncio. The second returns -ENOENT if Python's own allocator isn't in use. */
bool python_greenlets_find(struct python_greenlets *greenlets, struct census *census,
                           struct python_heap *heap);
int python_greenlets_read(struct python_greenlets *greenlets, struct census *census,
                          struct python_readings *readings);

/*
 * The outermost of a thread's frames that belongs to the greenlet which it is running; NULL if it
 * is in none but its first. Beyond that lie the stale remains of the one that started it.
 */
const struct merged_frame *python_greenlet_start(const struct merged_stack *stack);
