/*
 * Draws a random sample of the pools of Python's allocator, for objects that nothing lists.
 *
 *   any small object -> its pool -> the lists of pools with room -> nearby, the table of arenas
 *
 * The table covers every pool. Each is in a stratum, by what it held when it was last read, and
 * each stratum has a quota. So every pool has a known chance, and what is found in one stands for
 * the inverse of that. Stale knowledge adds noise, but no bias.
 */
#pragma once

#include "base/array.h"
#include "python/readings.h"

#define POOL_LARGEST 16384
#define POOL_MAX_PICKS 6144

enum pool_stratum {
    POOLS_NEW,     /* never read, or likely to have new objects */
    POOLS_CROWDED, /* had many of what is sought */
    POOLS_HOLDING, /* lately had some */
    POOLS_FITTING, /* had only other objects of its size */
    POOLS_STIRRED, /* had objects of another size, but its arena has changed since */
    POOLS_QUIET,
    POOL_STRATA,
};

struct python_arena {
    uint64_t address;            /* of its first pool */
    uint64_t stamp;              /* usually changes when a pool is freed or used again */
    uint64_t pools[POOL_STRATA]; /* a bit for each */
};

/* Starts zeroed, but for the first two. */
struct python_pools {
    uint64_t anchor; /* a small object that lasts */
    uint32_t sizes;  /* of the blocks that are sought: a bit for each, as from pool_size_bit() */

    uint64_t lists, table_pointer;
    uint32_t failed_searches;
    size_t table_size;
    ARRAY(struct python_arena) arenas;
    uint8_t doublings[POOL_STRATA]; /* of the quotas, after finds that weren't expected */
};

/* A copy of a pool's blocks, in use or not. */
struct pool_blocks {
    uint64_t address;
    size_t count, words_each;
    double weight; /* how many pools it stands for */
    uint64_t words[POOL_LARGEST / WORD];
};

/* Lies in a census's scratch space. */
struct pool_draw {
    struct python_pools *pools;
    struct python_readings *readings;
    bool is_still; /* as in the census */
    /* Runs in the walk. Returns how many of the blocks are what is sought. */
    size_t (*visit)(struct pool_draw *draw, struct pool_blocks *blocks);

    struct pool_blocks blocks;
    size_t pick_count;
    struct pool_pick {
        uint32_t arena;
        uint8_t pool, stratum;
    } picks[POOL_MAX_PICKS];
};

static inline uint32_t pool_size_bit(size_t block_words)
{
    return 1U << (block_words / 2 - 1);
}

/* Returns 0, -ENOMEM, -ESTALE if a walk failed, or -ENOENT if the allocator is another. */
int python_pools_draw(struct pool_draw *draw, struct probe *probe);
