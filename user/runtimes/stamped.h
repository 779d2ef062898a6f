/*
 * Keeps what has been read of a target's objects, which it may free and replace at any time. Each
 * entry has stamps: a few numbers in the target that would differ in any other object there.
 *
 * For each snapshot: get and put while walking, then confirm. If that fails, walk again.
 * Entries are freed only by stamped_trim() and stamped_free().
 */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "process/memory.h"

#define MAX_STAMPS 6

/* The first member of a cached struct. Its maker fills in `size` and calls stamped_add(). */
struct stamped {
    size_t size; /* the bytes that it holds, roughly */
    struct memory_piece stamps[MAX_STAMPS];
    unsigned stamp_count;

    uint64_t key;
    int64_t checked_ns;
    bool is_pending, is_used, is_stale;
};

struct stamped_cache {
    void (*release)(void *entry);
    size_t limit, size;
    struct map entries;
    ARRAY(struct stamped *) pending, stale;
    ARRAY(struct memory_piece) pieces;
    bool needs_proof; /* its user sets this while objects are often replaced */
};

/* `limit` is in bytes. `release` frees an entry. */
void stamped_init(struct stamped_cache *cache, size_t limit, void (*release)(void *entry));
void stamped_free(struct stamped_cache *cache);

/* The entry holds while the `size` bytes at `address` have this value. */
static inline void stamped_add(struct stamped *entry, uint64_t address, uint32_t size,
                               uint64_t value)
{
    if (entry->stamp_count < MAX_STAMPS)
        entry->stamps[entry->stamp_count++] = (struct memory_piece){address, size, true, value};
}

/* The entry, which the next stamped_confirm() will check; or NULL. */
void *stamped_get(struct stamped_cache *cache, uint64_t key);

/*
 * Takes an entry that was just read, in place of any other. It counts as unchecked, since its bytes
 * may have been fetched some time ago. Without memory: frees it, -ENOMEM.
 */
int stamped_put(struct stamped_cache *cache, uint64_t key, struct stamped *entry);

/* Takes out an entry that is known to be out of date. */
void stamped_drop(struct stamped_cache *cache, struct stamped *entry);

/*
 * Checks the entries that were got since the last call, unless they have been checked since
 * `taken_ns`, and drops those that changed. Returns whether none had. A stamp that can't be read
 * holds, so that a process that has exited keeps its names, unless the cache needs proof.
 */
bool stamped_confirm(struct stamped_cache *cache, struct memory *memory, int64_t taken_ns);

/* Frees dropped entries and, past the limit, the least used. Call it between snapshots. */
void stamped_trim(struct stamped_cache *cache);
