#include "python/pools.h"

#include "base/macros.h"

#include <errno.h>

#define BLOCK_UNIT 16
#define BLOCK_SIZES 32
#define LIST_HEAD_SIZE 16
#define MAX_LIST_LENGTH 16384
#define ARENA_POOLS 64
#define LEAST_ARENAS 16 /* the table doubles from this size */
#define MAX_ARENAS 65536
#define MAX_SEARCHES 3
#define SEARCH_SPAN ((uint64_t)4 << 20)
#define IMAGE_SPAN ((uint64_t)8 << 20)
#define MAX_DOUBLINGS 4
/* A pool that was emptied tends to be filled again, so it stays for about this many readings. */
#define HOLDING_PATIENCE 16
#define CROWD 8

enum {
    NEW_QUOTA = 4096,
    CROWDED_QUOTA = 24,
    HOLDING_QUOTA = 24,
    FITTING_QUOTA = 8,
    STIRRED_QUOTA = 32,
    QUIET_QUOTA = 8,
};

_Static_assert(NEW_QUOTA + CROWDED_QUOTA + HOLDING_QUOTA +
                       ((FITTING_QUOTA + STIRRED_QUOTA + QUIET_QUOTA) << MAX_DOUBLINGS) <=
                   POOL_MAX_PICKS,
               "a draw has room for them all");

static const uint32_t quotas[POOL_STRATA] = {NEW_QUOTA,     CROWDED_QUOTA, HOLDING_QUOTA,
                                             FITTING_QUOTA, STIRRED_QUOTA, QUIET_QUOTA};

/* What starts each pool. Its blocks follow. */
struct pool_header {
    uint64_t used, free_block, next, previous;
    uint32_t arena, size_index, next_offset, last_offset;
};

/* A row of the table. */
struct arena_row {
    uint64_t address, untouched; /* the second is the first pool that was never used */
    uint32_t free_count, count;
    uint64_t free_pool, next, previous;
};

static uint64_t pool_size_of(const struct pool_draw *draw)
{
    return draw->readings->heap->process->minor < 10 ? POOL_LARGEST / 4 : POOL_LARGEST;
}

static struct probe *probe_of(const struct pool_draw *draw)
{
    return draw->readings->heap->probe;
}

static bool read_header(const struct pool_draw *draw, uint64_t pool, struct pool_header *out)
{
    return pool % pool_size_of(draw) == 0 && probe_read(probe_of(draw), pool, out, sizeof(*out)) &&
           out->size_index < BLOCK_SIZES &&
           out->last_offset == pool_size_of(draw) - (out->size_index + 1ULL) * BLOCK_UNIT;
}

/* Each list is a ring, whose head is no pool. A full pool has left it, but still points there. */
static uint64_t find_lists(const struct pool_draw *draw, struct pool_header header)
{
    struct pool_header previous;

    for (int i = 0; i < MAX_LIST_LENGTH; i++) {
        if (!read_header(draw, header.previous, &previous))
            return header.previous - (uint64_t)header.size_index * LIST_HEAD_SIZE;
        header = previous;
    }
    return 0;
}

/* A row that was used once keeps these marks after its arena is freed. */
static bool was_used(const struct pool_draw *draw, const struct arena_row *row)
{
    return (row->count == ARENA_POOLS || row->count == ARENA_POOLS - 1) &&
           probe_is_pointer(row->untouched) && row->untouched % pool_size_of(draw) == 0;
}

static bool read_row(const struct pool_draw *draw, uint64_t table, size_t index,
                     struct arena_row *out)
{
    return probe_is_pointer(table) &&
           probe_read(probe_of(draw), table + index * sizeof(*out), out, sizeof(*out)) &&
           was_used(draw, out);
}

static bool is_table(const struct pool_draw *draw, uint64_t table, uint32_t anchors_arena)
{
    struct arena_row row;

    return read_row(draw, table, anchors_arena, &row) &&
           draw->pools->anchor - row.address < ARENA_POOLS * pool_size_of(draw);
}

/*
 * The pointer follows the lists: at once from 3.12, and before that among the zeroed variables.
 * Most words there point into the interpreter itself, so those are tried last.
 */
static uint64_t find_table_pointer(struct pool_draw *draw, uint32_t anchors_arena)
{
    uint64_t *words = draw->blocks.words, start = draw->pools->lists;

    for (int tries_near = 0; tries_near <= 1; tries_near++) {
        size_t size = POOL_LARGEST;

        for (uint64_t at = start; size == POOL_LARGEST && at - start < SEARCH_SPAN; at += size) {
            size = probe_read_some(probe_of(draw), at, words, POOL_LARGEST);
            for (size_t i = 0; i < size / WORD; i++)
                if ((words[i] - start + IMAGE_SPAN < 2 * IMAGE_SPAN) == tries_near &&
                    words[i] % BLOCK_UNIT == 0 && is_table(draw, words[i], anchors_arena))
                    return at + i * WORD;
        }
    }
    return 0;
}

/* Other variables point at the first row for a while, so the pointer is checked each time. */
static uint64_t find_table(struct pool_draw *draw)
{
    struct python_pools *pools = draw->pools;
    uint64_t table = probe_word(probe_of(draw), pools->table_pointer);
    struct pool_header header;

    if (!read_header(draw, pools->anchor & ~(pool_size_of(draw) - 1), &header))
        return 0;
    if (is_table(draw, table, header.arena))
        return table;
    if (pools->failed_searches >= MAX_SEARCHES)
        return 0;
    pools->failed_searches++;
    pools->lists = find_lists(draw, header);
    pools->table_pointer = find_table_pointer(draw, header.arena);
    if (pools->table_pointer)
        pools->failed_searches = 0;
    return probe_word(probe_of(draw), pools->table_pointer);
}

static void move_pools(struct python_arena *arena, uint64_t bits, enum pool_stratum to)
{
    for (int stratum = 0; stratum < POOL_STRATA; stratum++)
        arena->pools[stratum] &= ~bits;
    arena->pools[to] |= bits;
}

static void update_arena(const struct pool_draw *draw, struct python_arena *arena,
                         const struct arena_row *row)
{
    uint64_t first = roundup(row->address, pool_size_of(draw));
    uint64_t count = (row->untouched - first) / pool_size_of(draw), known = 0;
    uint64_t stamp = row->free_pool + (row->count - row->free_count - count);

    if (!row->address || !was_used(draw, row) || !count || count > ARENA_POOLS) {
        *arena = (struct python_arena){0};
        return;
    }
    if (arena->address != first)
        *arena = (struct python_arena){.address = first};
    if (arena->stamp != stamp)
        move_pools(arena, arena->pools[POOLS_QUIET], POOLS_STIRRED);
    arena->stamp = stamp;

    uint64_t touched = UINT64_MAX >> (ARENA_POOLS - count);
    for (int stratum = 0; stratum < POOL_STRATA; stratum++)
        known |= arena->pools[stratum] &= touched;
    arena->pools[POOLS_NEW] |= touched & ~known;
}

/* False if there is no room for it yet. */
static bool read_table(struct pool_draw *draw, uint64_t table)
{
    struct python_pools *pools = draw->pools;
    struct arena_row rows[128];

    pools->table_size = MAX(pools->table_size, LEAST_ARENAS);
    while (pools->table_size < MAX_ARENAS && read_row(draw, table, pools->table_size, rows))
        pools->table_size *= 2;
    if (pools->arenas.len < pools->table_size)
        return false;
    for (size_t i = 0; i < pools->table_size; i++) {
        if (i % COUNT_OF(rows) == 0)
            probe_read_some(probe_of(draw), table + i * sizeof(*rows), rows,
                            MIN(COUNT_OF(rows), pools->table_size - i) * sizeof(*rows));
        update_arena(draw, &pools->arenas.items[i], &rows[i % COUNT_OF(rows)]);
    }
    return true;
}

/* New objects come from the first pool of each list. */
static void note_open_pools(const struct pool_draw *draw)
{
    struct python_pools *pools = draw->pools;
    uint64_t heads[BLOCK_SIZES][LIST_HEAD_SIZE / WORD];
    struct pool_header header;

    probe_read(probe_of(draw), pools->lists + offsetof(struct pool_header, next), heads,
               sizeof(heads));
    for (uint32_t left = pools->sizes; left; left &= left - 1) {
        uint64_t pool = heads[__builtin_ctz(left)][0];

        if (!read_header(draw, pool, &header) || header.arena >= pools->arenas.len)
            continue;

        struct python_arena *arena = &pools->arenas.items[header.arena];
        uint64_t index = (pool - arena->address) / pool_size_of(draw);
        if (index < ARENA_POOLS)
            move_pools(arena, 1ULL << index, POOLS_NEW);
    }
}

/* Returns how many pools each pick stands for. */
static double pick_pools(struct pool_draw *draw, enum pool_stratum stratum)
{
    const struct python_pools *pools = draw->pools;
    bool is_guess = stratum > POOLS_HOLDING;
    /* A census that misses nothing is the last that a process at rest needs. */
    uint32_t doublings = is_guess && draw->is_still ? MAX_DOUBLINGS : pools->doublings[stratum];
    struct draw plan = {0};
    uint64_t passed = 0;
    uint32_t arena = 0;

    array_each (each, &pools->arenas)
        plan.size += (uint64_t)__builtin_popcountll(each->pools[stratum]);
    plan.count = MIN(plan.size, quotas[stratum] << doublings);
    draw->readings->is_partial |= plan.count < plan.size && stratum != POOLS_QUIET;
    for (uint64_t i = 0; i < plan.count; i++) {
        uint64_t place = draw_place(&plan, i, &draw->readings->random);
        uint64_t bits = pools->arenas.items[arena].pools[stratum];

        for (; place >= passed + (uint64_t)__builtin_popcountll(bits);
             bits = pools->arenas.items[++arena].pools[stratum])
            passed += (uint64_t)__builtin_popcountll(bits);
        for (; place > passed; place--)
            bits &= bits - 1;
        draw->picks[draw->pick_count++] =
            (struct pool_pick){arena, (uint8_t)__builtin_ctzll(bits), (uint8_t)stratum};
    }
    return plan.count ? draw_weight(&plan) : 0;
}

/* Returns the stratum that it belongs in. */
static enum pool_stratum visit_pool(struct pool_draw *draw, const struct pool_pick *pick,
                                    double weight)
{
    uint64_t pool =
        draw->pools->arenas.items[pick->arena].address + pick->pool * pool_size_of(draw);
    struct pool_blocks *blocks = &draw->blocks;
    struct pool_header header;

    if (!read_header(draw, pool, &header) || header.arena != pick->arena ||
        !(draw->pools->sizes >> header.size_index & 1))
        return POOLS_QUIET;

    size_t block_size = (header.size_index + 1ULL) * BLOCK_UNIT;
    blocks->address = pool + sizeof(header);
    /* Past those that have been handed out lies whatever the pool held in an earlier life. */
    blocks->count =
        (MIN(MAX(header.next_offset, sizeof(header)), pool_size_of(draw)) - sizeof(header)) /
        block_size;
    blocks->words_each = block_size / WORD;
    blocks->weight = weight;
    if (!(uint32_t)header.used ||
        !probe_read(probe_of(draw), blocks->address, blocks->words, blocks->count * block_size))
        return POOLS_FITTING;

    size_t found = draw->visit(draw, blocks);
    return found >= CROWD ? POOLS_CROWDED : found ? POOLS_HOLDING : POOLS_FITTING;
}

static void draw_pools(struct probe *probe, void *context)
{
    struct pool_draw *draw = context;
    struct python_pools *pools = draw->pools;
    uint64_t table = find_table(draw);
    double weights[POOL_STRATA];
    bool has_found[POOL_STRATA] = {0};

    (void)probe;
    if (!table || !read_table(draw, table))
        return;
    note_open_pools(draw);
    draw->pick_count = 0;
    for (int stratum = 0; stratum < POOL_STRATA; stratum++)
        weights[stratum] = pick_pools(draw, stratum);
    for (const struct pool_pick *pick = draw->picks; pick < draw->picks + draw->pick_count;
         pick++) {
        enum pool_stratum stratum = visit_pool(draw, pick, weights[pick->stratum]);

        has_found[pick->stratum] |= stratum <= POOLS_HOLDING;
        if (stratum != POOLS_FITTING ||
            (pick->stratum != POOLS_CROWDED && pick->stratum != POOLS_HOLDING) ||
            random_next(&draw->readings->random) % HOLDING_PATIENCE == 0)
            move_pools(&pools->arenas.items[pick->arena], 1ULL << pick->pool, stratum);
    }
    /* A find among so few means that a burst has filled the gaps in many others. */
    if (has_found[POOLS_FITTING])
        array_each (arena, &pools->arenas)
            move_pools(arena, arena->pools[POOLS_FITTING], POOLS_NEW);
    for (int stratum = POOLS_FITTING + 1; stratum < POOL_STRATA; stratum++)
        pools->doublings[stratum] =
            has_found[stratum] ? MAX_DOUBLINGS : (uint8_t)MAX(pools->doublings[stratum] - 1, 0);
}

int python_pools_draw(struct pool_draw *draw, struct probe *probe)
{
    struct python_pools *pools = draw->pools;

    /* A walk can't allocate, so one that finds the table grown is made again. */
    do {
        if (pools->arenas.len < pools->table_size &&
            !array_extend(&pools->arenas, pools->table_size - pools->arenas.len))
            return -ENOMEM;
        if (!probe_run(probe, draw_pools, draw))
            return -ESTALE;
    } while (pools->arenas.len < pools->table_size);
    /* A table that was there before is lost only for a moment, or because the process is ending. */
    return pools->table_size && pools->failed_searches < MAX_SEARCHES ? 0 : -ENOENT;
}
