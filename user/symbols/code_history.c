/*
 * Entries are chained, newest first, in the block where they start. Each size class has blocks as
 * large as its largest code, so whatever covers an address starts in its block or the one before.
 */
#include "symbols/code_history.h"

#include <errno.h>

#define CLASSES 6
#define MAX_CHAIN 4096

static unsigned block_shift(unsigned class)
{
    return 10 + 4 * class;
}

static uint64_t block_key(unsigned class, uint64_t block)
{
    return block * CLASSES + class;
}

void code_history_init(struct code_history *history)
{
    *history = (struct code_history){.newest = MAP_OF(uint64_t, uint32_t)};
}

void code_history_free(struct code_history *history)
{
    array_free(&history->entries);
    map_free(&history->newest);
}

int code_history_add(struct code_history *history, uint64_t start, uint64_t size, int64_t since_ns,
                     uint64_t record)
{
    unsigned class = 0;
    uint32_t *newest;

    while (class < CLASSES && size > UINT64_C(1) << block_shift(class))
        class ++;
    if (size == 0 || class == CLASSES)
        return 0;
    if (history->entries.len == CODE_HISTORY_MAX_ENTRIES)
        return -EFBIG;
    newest =
        map_put(&history->newest, &(uint64_t){block_key(class, start >> block_shift(class))}, NULL);
    if (!newest ||
        array_add(&history->entries, (struct code_entry){start, since_ns, record, size, *newest}))
        return -ENOMEM;
    *newest = history->entries.len; /* links count from 1 */
    return 0;
}

struct history_search {
    uint64_t address;
    int64_t time_ns;
    const struct code_entry *before, *after;
};

static void search_block(const struct code_history *history, uint64_t key,
                         struct history_search *search)
{
    const uint32_t *newest = map_get(&history->newest, &key);
    uint32_t link = newest ? *newest : 0;

    for (int steps = 0; link && steps < MAX_CHAIN; steps++) {
        const struct code_entry *entry = &history->entries.items[link - 1];

        link = entry->older;
        if (search->address - entry->start >= entry->size)
            continue;
        if (entry->since_ns <= search->time_ns) {
            if (!search->before || entry > search->before)
                search->before = entry;
            return;
        }
        if (!search->after || entry < search->after)
            search->after = entry;
    }
}

const struct code_entry *code_history_find(const struct code_history *history, uint64_t address,
                                           int64_t time_ns)
{
    struct history_search search = {.address = address, .time_ns = time_ns};

    for (unsigned class = 0; history->entries.len > 0 && class < CLASSES; class ++) {
        uint64_t block = address >> block_shift(class);

        search_block(history, block_key(class, block), &search);
        search_block(history, block_key(class, block - 1), &search);
    }
    return search.before ? search.before : search.after;
}

size_t code_history_memory(const struct code_history *history)
{
    return history->entries.len * sizeof(struct code_entry) +
           history->newest.cap * 2 * sizeof(uint64_t);
}
