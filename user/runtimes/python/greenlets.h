/*
 * gevent's greenlets. Nothing lists them, so the pools of Python's allocator are searched, now and
 * then, for objects of their types. Each census looks in those that are being filled.
 *
 *   greenlet -> its state in C++ -> its top frame -> previous frame -> ...
 */
#pragma once

#include "python/places.h"

#define GREENLET_TYPES 64

/* Starts zeroed. */
struct python_greenlets {
    struct python_bookmark modules;
    uint64_t type; /* greenlet.greenlet, once gevent is loaded */
    size_t type_count;
    uint64_t types[GREENLET_TYPES];
    uint64_t size_indexes; /* a bit for each size of block that could hold one */
    uint64_t open_pools;   /* the allocator's lists, by size, of the pools that have room; or 0 */
    int64_t searched_ns, search_cost_ns, rest;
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
