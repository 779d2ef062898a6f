/* Open addressing with linear probing; removal shifts entries back, so there are no tombstones. */
#include "base/map.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

static uint64_t seeds[2] = {0x9e3779b97f4a7c15, 0xd1b54a32d192ed03};

__attribute__((constructor)) static void seed_hash(void)
{
    const void *random = (const void *)getauxval(AT_RANDOM);

    if (random)
        memcpy(seeds, random, sizeof(seeds));
}

static uint64_t mix(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)a * b;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t hash = seeds[0] + size, word;

    for (; size >= 8; size -= 8, at += 8) {
        memcpy(&word, at, 8);
        hash = mix(hash ^ word, 0x9e3779b97f4a7c15);
    }
    for (word = 0; size; size--)
        word = word << 8 | at[size - 1];
    return mix(hash ^ word ^ seeds[1], 0xd1b54a32d192ed03);
}

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static size_t slot_size(const struct map *map)
{
    return padded(map->key_size) + padded(map->value_size);
}

static uint8_t *key_at(const struct map *map, size_t index)
{
    return map->slots + index * slot_size(map);
}

static void *value_at(const struct map *map, size_t index)
{
    return key_at(map, index) + padded(map->key_size);
}

static uint8_t tag_of(uint64_t hash)
{
    return (uint8_t)(hash >> 56) | 0x80;
}

/* Most keys are one word, for which a call would cost more than all the rest of a search. */
static bool is_key(const struct map *map, const void *stored, const void *key)
{
    uint64_t word;

    if (map->key_size != sizeof(word))
        return memcmp(stored, key, map->key_size) == 0;
    memcpy(&word, key, sizeof(word));
    return word == *(const uint64_t *)stored;
}

/* The slot that holds the key, or the free one where it belongs. */
static size_t probe(const struct map *map, const void *key, uint64_t hash)
{
    size_t index = hash & (map->cap - 1);

    while (map->tags[index] &&
           (map->tags[index] != tag_of(hash) || !is_key(map, key_at(map, index), key)))
        index = (index + 1) & (map->cap - 1);
    return index;
}

static bool grow(struct map *map)
{
    struct map old = *map;
    size_t cap = old.cap ? old.cap * 2 : 8;
    uint8_t *memory = calloc(cap, slot_size(map) + 1);

    if (!memory)
        return false;
    map->cap = cap;
    map->slots = memory;
    map->tags = memory + cap * slot_size(map);
    for (size_t from = 0; from < old.cap; from++) {
        if (!old.tags[from])
            continue;
        const uint8_t *key = key_at(&old, from);
        size_t to = probe(map, key, hash_bytes(key, map->key_size));
        map->tags[to] = old.tags[from];
        memcpy(key_at(map, to), key, slot_size(map));
    }
    free(old.slots);
    return true;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){.key_size = map->key_size, .value_size = map->value_size};
}

void map_clear(struct map *map)
{
    if (map->cap)
        memset(map->tags, 0, map->cap);
    map->len = 0;
}

void *map_get(const struct map *map, const void *key)
{
    if (!map->len)
        return NULL;
    size_t index = probe(map, key, hash_bytes(key, map->key_size));
    return map->tags[index] ? value_at(map, index) : NULL;
}

void *map_put(struct map *map, const void *key, bool *added)
{
    uint64_t hash = hash_bytes(key, map->key_size);
    size_t index = map->cap ? probe(map, key, hash) : 0;
    bool is_new = !map->cap || !map->tags[index];

    if (is_new) {
        if ((map->len + 1) * 4 > map->cap * 3) {
            if (!grow(map))
                return NULL;
            index = probe(map, key, hash);
        }
        map->tags[index] = tag_of(hash);
        memcpy(key_at(map, index), key, map->key_size);
        memset(value_at(map, index), 0, map->value_size);
        map->len++;
    }
    if (added)
        *added = is_new;
    return value_at(map, index);
}

static void remove_at(struct map *map, size_t hole)
{
    size_t mask = map->cap - 1;

    for (size_t next = (hole + 1) & mask; map->tags[next]; next = (next + 1) & mask) {
        size_t home = hash_bytes(key_at(map, next), map->key_size) & mask;
        if (((next - home) & mask) < ((next - hole) & mask))
            continue;
        memcpy(key_at(map, hole), key_at(map, next), slot_size(map));
        map->tags[hole] = map->tags[next];
        hole = next;
    }
    map->tags[hole] = 0;
    map->len--;
}

bool map_remove(struct map *map, const void *key)
{
    if (!map->len)
        return false;
    size_t index = probe(map, key, hash_bytes(key, map->key_size));
    if (!map->tags[index])
        return false;
    remove_at(map, index);
    return true;
}

void map_remove_if(struct map *map, bool (*doomed)(void *value, void *context), void *context)
{
    size_t start = 0;

    if (!map->len)
        return;
    /* Starting at a free slot, a removal only moves entries that have not been visited yet. */
    while (map->tags[start])
        start++;
    for (size_t step = 1; step < map->cap; step++) {
        size_t index = (start + step) & (map->cap - 1);
        while (map->tags[index] && doomed(value_at(map, index), context))
            remove_at(map, index);
    }
}

const void *map_key(const struct map *map, const void *value)
{
    return (const uint8_t *)value - padded(map->key_size);
}

void *map_next(const struct map *map, const void *value)
{
    size_t index = 0;

    if (value)
        index = (size_t)((const uint8_t *)map_key(map, value) - map->slots) / slot_size(map) + 1;
    while (index < map->cap && !map->tags[index])
        index++;
    return index < map->cap ? value_at(map, index) : NULL;
}
