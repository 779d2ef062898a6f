/*
 * Finds a process's asyncio tasks. Up to 3.13 they are in one weak set, whose table can be entered
 * anywhere. From 3.14 each thread has a linked list, of which only the new end is walked.
 */
#pragma once

#include "python/places.h"

/* Starts zeroed. */
struct python_asyncio {
    struct python_bookmark modules;
    bool is_loaded;
    uint64_t set;
    uint32_t list_offset; /* in a thread's state */
    struct python_places places;
};

/* Looks for the module, if it wasn't there last time. */
bool python_asyncio_find(struct python_asyncio *asyncio, struct census *census,
                         struct python_heap *heap);

/*
 * Adds a random subset to the readings, which start the census's scratch space. Returns 0, -ENOMEM,
 * or -ESTALE if a walk failed.
 */
int python_asyncio_read(struct python_asyncio *asyncio, struct census *census,
                        struct python_readings *readings);
