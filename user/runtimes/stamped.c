#include "runtimes/stamped.h"

#include "base/clock.h"

#include <errno.h>

void stamped_init(struct stamped_cache *cache, size_t limit, void (*release)(void *entry))
{
    *cache = (struct stamped_cache){release, limit, .entries = MAP_OF(uint64_t, struct stamped *)};
}

static void free_stale(struct stamped_cache *cache)
{
    array_each (entry, &cache->stale)
        cache->release(*entry);
    cache->stale.len = 0;
}

void stamped_free(struct stamped_cache *cache)
{
    free_stale(cache);
    map_each (struct stamped *, entry, &cache->entries)
        cache->release(*entry);
    map_free(&cache->entries);
    array_free(&cache->pending);
    array_free(&cache->stale);
    array_free(&cache->pieces);
}

void *stamped_get(struct stamped_cache *cache, uint64_t key)
{
    struct stamped **found = (struct stamped **)map_get(&cache->entries, &key);

    if (!found || (!(*found)->is_pending && array_add(&cache->pending, *found) < 0))
        return NULL;
    (*found)->is_pending = (*found)->is_used = true;
    return *found;
}

void stamped_drop(struct stamped_cache *cache, struct stamped *entry)
{
    if (entry->is_stale)
        return;
    entry->is_stale = true;
    cache->size -= entry->size;
    map_remove(&cache->entries, &entry->key);
    (void)array_add(&cache->stale, entry); /* stamped_put() made room */
}

int stamped_put(struct stamped_cache *cache, uint64_t key, struct stamped *entry)
{
    struct stamped **slot = (struct stamped **)map_get(&cache->entries, &key);

    if (slot)
        stamped_drop(cache, *slot);
    if (array_reserve(&cache->stale, cache->stale.len + cache->entries.len + 1) < 0 ||
        !(slot = (struct stamped **)map_put(&cache->entries, &key, NULL))) {
        cache->release(entry);
        return -ENOMEM;
    }
    entry->key = key;
    entry->checked_ns = 0;
    entry->is_used = true;
    cache->size += entry->size;
    *slot = entry;
    return 0;
}

/* Leaves pending only the entries that need a check, and lists their stamps. */
static void list_stamps(struct stamped_cache *cache, int64_t taken_ns)
{
    size_t kept = 0;

    cache->pieces.len = 0;
    array_each (item, &cache->pending) {
        struct stamped *entry = *item;

        entry->is_pending = false;
        if (entry->is_stale || entry->checked_ns >= taken_ns ||
            array_reserve(&cache->pieces, cache->pieces.len + MAX_STAMPS) < 0)
            continue;
        for (unsigned i = 0; i < entry->stamp_count; i++)
            cache->pieces.items[cache->pieces.len++] = entry->stamps[i];
        cache->pending.items[kept++] = entry;
    }
    cache->pending.len = kept;
}

bool stamped_confirm(struct stamped_cache *cache, struct memory *memory, int64_t taken_ns)
{
    bool all_hold = true;

    list_stamps(cache, taken_ns);
    if (!cache->pending.len)
        return true;

    int64_t now = monotonic_ns();
    size_t next = 0;
    memory_gather(memory, cache->pieces.items, cache->pieces.len);
    array_each (item, &cache->pending) {
        struct stamped *entry = *item;

        entry->checked_ns = now;
        for (unsigned i = 0; i < entry->stamp_count; i++) {
            const struct memory_piece *piece = &cache->pieces.items[next++];

            if (piece->was_read ? piece->value != entry->stamps[i].value : cache->needs_proof)
                stamped_drop(cache, entry);
        }
        all_hold &= !entry->is_stale;
    }
    cache->pending.len = 0;
    return all_hold;
}

/* An entry gets a second chance if it has been used since the last sweep. */
static bool evict(void *value, void *context)
{
    struct stamped_cache *cache = context;
    struct stamped *entry = *(struct stamped **)value;

    if (entry->is_used || cache->size <= cache->limit / 4 * 3) {
        entry->is_used = false;
        return false;
    }
    cache->size -= entry->size;
    cache->release(entry);
    return true;
}

void stamped_trim(struct stamped_cache *cache)
{
    array_each (entry, &cache->pending)
        (*entry)->is_pending = false;
    cache->pending.len = 0;
    free_stale(cache);
    while (cache->size > cache->limit && cache->entries.len)
        map_remove_if(&cache->entries, evict, cache);
}
