/*
 * Follows pointers through a target's memory while that changes. Unlike process/memory.h it keeps
 * nothing, and a whole walk is one errand, so its reads are only a microsecond or two apart.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PROBE_MAX_SIZE ((size_t)64 << 10) /* of one read */
/* For one walk. It bounds one of hostile pointers. */
#define PROBE_MAX_READS 400000

/* A zeroed one is ready once it has a task. It is on the heap, like all that a walk writes to. */
struct probe {
    uint32_t task;
    int64_t spent_ns; /* CPU time in walks that a helper made, added up */

    void (*walk)(struct probe *probe, void *context);
    void *context;
    uint8_t *buffer;
    size_t reads;
};

/* `walk` keeps the rules of errand_call(). If this fails, what it wrote can't be trusted. */
bool probe_run(struct probe *probe, void (*walk)(struct probe *probe, void *context),
               void *context);

/* The rest is for walks. This returns how many bytes there were, and zeroes the others. */
size_t probe_read_some(struct probe *probe, uint64_t address, void *out, size_t size);

static inline bool probe_read(struct probe *probe, uint64_t address, void *out, size_t size)
{
    return probe_read_some(probe, address, out, size) == size;
}

/* 0 if it can't be read. */
static inline uint64_t probe_word(struct probe *probe, uint64_t address)
{
    uint64_t word;

    return probe_read(probe, address, &word, sizeof(word)) ? word : 0;
}

/* Whether an object could be there. */
static inline bool probe_is_pointer(uint64_t word)
{
    return word >= 1 << 16 && !(word >> 56) && word % sizeof(word) == 0;
}
