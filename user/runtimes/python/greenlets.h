/*
 * gevent's greenlets. Nothing lists them, so the pools of Python's allocator are searched, now and
 * then, for objects of their types.
 *
 *   greenlet -> its state in C++ -> its top frame -> previous frame -> ...
 */
#pragma once

#include "python/places.h"

/* Starts zeroed. */
struct python_greenlets {
    struct python_bookmark modules;
    uint64_t type; /* greenlet.greenlet, once gevent is loaded */
    int64_t search_due_ns, rest;
    struct python_places places;
};

/* Both as for asyncio. */
bool python_greenlets_find(struct python_greenlets *greenlets, struct census *census,
                           struct python_heap *heap);
int python_greenlets_read(struct python_greenlets *greenlets, struct census *census,
                          struct python_readings *readings);

/*
 * The outermost of a thread's frames that belongs to the greenlet which it is running; NULL if it
 * is in none but its first. Beyond that lie the stale remains of the one that started it.
 */
const struct merged_frame *python_greenlet_start(const struct merged_stack *stack);
