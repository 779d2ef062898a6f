/* One running JVM, with what has been read of it. */
#pragma once

#include "hotspot/unloading.h"
#include "process/cursor.h"
#include "runtimes/function.h"
#include "runtimes/stamped.h"

#define MAX_CODE_HEAPS 4
/* How many bytes one walk may add to the caches, or try to. It bounds a hostile stack's cost. */
#define WALK_ALLOWANCE ((size_t)32 << 20)

extern const struct language java_language;

struct hotspot_range {
    uint64_t start, end;
};

typedef ARRAY(struct hotspot_range) hotspot_ranges;

struct hotspot_vm {
    struct memory *memory;
    struct hotspot_layout layout;
    struct hotspot_heap {
        uint64_t start, end, map;
        unsigned shift;
    } heaps[MAX_CODE_HEAPS];
    uint64_t call_stub_return;

    struct stamped_cache blobs, methods;
    hotspot_ranges extents; /* in order, of blobs that were cached and may still be */
    hotspot_ranges entries; /* the interpreter's code for entering methods */

    struct hotspot_unloading unloading;

    size_t spent;     /* of WALK_ALLOWANCE */
    int64_t taken_ns; /* of the snapshot in hand */
    bool is_wary;     /* something cached has changed, so the rest is checked before it is used */
};

static inline void hotspot_vm_free(struct hotspot_vm *vm)
{
    stamped_free(&vm->blobs);
    stamped_free(&vm->methods);
    array_free(&vm->extents);
    array_free(&vm->entries);
}

/* Checks what has been taken from one of the caches, unless that was done since `since_ns`. */
static inline void hotspot_confirm_since(struct hotspot_vm *vm, struct stamped_cache *cache,
                                         int64_t since_ns)
{
    cache->needs_proof = hotspot_unloading_is_recent(&vm->unloading, vm->taken_ns);
    if (stamped_confirm(cache, vm->memory, since_ns))
        return;
    vm->is_wary = true;
    hotspot_unloading_note_stale(&vm->unloading);
}

static inline void hotspot_confirm(struct hotspot_vm *vm, struct stamped_cache *cache)
{
    hotspot_confirm_since(vm, cache, hotspot_unloading_horizon(&vm->unloading, vm->taken_ns));
}

static inline void *hotspot_cached(struct hotspot_vm *vm, struct stamped_cache *cache, uint64_t key)
{
    struct stamped *entry = stamped_get(cache, key);

    if (entry && vm->is_wary)
        hotspot_confirm(vm, cache);
    return entry && !entry->is_stale ? entry : NULL;
}

/* Reads a number, and makes it one of an entry's stamps. */
static inline uint64_t hotspot_stamp(const struct hotspot_vm *vm, struct stamped *entry,
                                     uint64_t address, uint32_t size)
{
    uint64_t value = memory_number(vm->memory, address, size);

    stamped_add(entry, address, size, value);
    return value;
}

/* A number of a compressed stream: Pack200's UNSIGNED5, which from version 20 has no zero bytes. */
static inline uint32_t hotspot_number(const struct hotspot_vm *vm, struct cursor *cursor)
{
    uint32_t excluded = vm->layout.version >= 20, sum = 0;

    for (unsigned i = 0; i < 5; i++) {
        uint32_t byte = (uint32_t)cursor_fixed(cursor, 1);

        sum += (byte - excluded) << 6 * i;
        if (byte < 192)
            break;
    }
    return sum;
}
