/*
 * Reads V8's objects. An object is a tagged pointer, and any word will do for one: what isn't an
 * object, or can't be read, gives zeroes.
 */
#pragma once

#include "process/memory.h"
#include "v8/layout.h"

#define V8_KNOWN_MAPS 509

/* Bytes and characters to go through for one snapshot, since a hostile heap can repeat its parts.
 */
#define V8_ALLOWANCE ((int64_t)32 << 20)

struct v8_heap {
    int64_t allowance; /* what is left */
    struct memory *memory;
    const struct v8_layout *layout;
    struct v8_known_map {
        uint64_t map;
        unsigned type;
    } maps[V8_KNOWN_MAPS];
};

static inline bool v8_spend(struct v8_heap *heap, size_t amount)
{
    return (heap->allowance -= (int64_t)amount) >= 0;
}

static inline int32_t v8_small(uint64_t word)
{
    return (int32_t)(word >> 32);
}

static inline uint64_t v8_number(struct v8_heap *heap, uint64_t object, size_t offset, size_t size)
{
    return V8_IS_OBJECT(object) ? memory_number(heap->memory, object - V8_TAG + offset, size) : 0;
}

static inline uint64_t v8_field(struct v8_heap *heap, uint64_t object, size_t offset)
{
    return v8_number(heap, object, offset, V8_WORD);
}

bool v8_is(struct v8_heap *heap, uint64_t object, unsigned type);

/* An array's item, as a strong pointer if it was a weak one; 0 past the end. */
uint64_t v8_item(struct v8_heap *heap, uint64_t array, uint32_t index);

/* Copies an array's bytes, which begin at `start`, for the caller to free; or gives NULL. */
uint8_t *v8_bytes(struct v8_heap *heap, uint64_t array, size_t start, size_t *size);

/* In UTF-16 units; negative for what is no string. */
int32_t v8_string_length(struct v8_heap *heap, uint64_t string);

/* Reads a part of a string, however V8 has stored it. */
bool v8_string_units(struct v8_heap *heap, uint64_t string, uint32_t first, uint32_t count,
                     uint16_t *out);

/* Writes it as UTF-8, cut to fit; or "" for what is no string. False if a string is unreadable. */
bool v8_string_text(struct v8_heap *heap, uint64_t string, char *out, size_t size);
