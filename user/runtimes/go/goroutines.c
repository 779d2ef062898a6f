#include "go/goroutines.h"

#include <string.h>

#define WORD sizeof(uint64_t)
#define MAX_GOROUTINES (1 << 28)
#define MAX_LABELS 16
#define LABEL_TEXT_SIZE 128

/* Words of runtime.g. Its status and the top of its first frame lie just before its id. */
#define LOW 0
#define HIGH 1
#define SP (offsetof(struct go_goroutine, sp) / WORD)
#define PC (offsetof(struct go_goroutine, pc) / WORD)
#define FIRST_ID_WORD 14
#define LAST_ID_WORD 28
#define STATUS_BEFORE_ID 1
#define TOP_BEFORE_ID 3

enum go_status {
    GO_RUNNABLE = 1,
    GO_WAITING = 4,
    GO_COPYING_STACK = 8,
    GO_PREEMPTED = 9,
    GO_LEAKED = 10,
    GO_STATUS_MASK = 0xfff, /* the collector sets a higher bit */
};

struct go_slice {
    uint64_t items, length, capacity;
};

struct go_string {
    uint64_t bytes, length;
};

static bool is_slice(const struct go_slice *slice)
{
    return probe_is_pointer(slice->items) && slice->length && slice->length <= slice->capacity &&
           slice->capacity < MAX_GOROUTINES;
}

static bool is_first_goroutine(struct probe *probe, struct go_search *search, uint64_t address)
{
    const uint64_t *words = search->first;

    if (!probe_is_pointer(address) ||
        !probe_read(probe, address, search->first, sizeof(search->first)))
        return false;
    for (search->id_word = FIRST_ID_WORD; search->id_word <= LAST_ID_WORD; search->id_word++) {
        uint64_t top = words[search->id_word - TOP_BEFORE_ID];

        if (words[search->id_word] == 1 && words[LOW] < top && top < words[HIGH])
            return true;
    }
    return false;
}

void go_search_slice(struct probe *probe, void *context)
{
    struct go_search *search = context;
    uint64_t words[512];

    search->slice = 0;
    for (; search->start < search->end; search->start += sizeof(words) - 2 * WORD) {
        probe_read_some(probe, search->start, words, sizeof(words));
        for (size_t i = 0; i + 2 < COUNT_OF(words); i++) {
            if (is_slice(&(struct go_slice){words[i], words[i + 1], words[i + 2]}) &&
                is_first_goroutine(probe, search, probe_word(probe, words[i]))) {
                search->slice = search->start + i * WORD;
                search->start = search->slice + WORD;
                return;
            }
        }
    }
}

static bool read_text(struct probe *probe, struct go_string text, char out[LABEL_TEXT_SIZE])
{
    size_t size = MIN(text.length, LABEL_TEXT_SIZE - 1);

    out[size] = '\0';
    return probe_read(probe, text.bytes, out, size) && strlen(out) == size;
}

static void add_label(struct probe *probe, struct go_string key, struct go_string value, char *out)
{
    char texts[2][LABEL_TEXT_SIZE];

    if (read_text(probe, key, texts[0]) && read_text(probe, value, texts[1]))
        task_add_label(out, texts[0], texts[1]);
}

/* Up to Go 1.23 they are a map of buckets, and from 1.24 a slice of pairs. */
static void read_labels(struct probe *probe, uint64_t address, char *out)
{
    enum {
        BUCKET_ITEMS = 8,
        LEAST_HASH = 5,
        MAX_LOG_BUCKETS = 2
    };
    struct go_slice slice;
    struct {
        uint64_t count;
        uint8_t flags, log_buckets;
        uint64_t buckets;
    } map;
    struct {
        uint8_t hashes[BUCKET_ITEMS];
        struct go_string keys[BUCKET_ITEMS], values[BUCKET_ITEMS];
        uint64_t overflow;
    } bucket;
    struct go_string pairs[MAX_LABELS][2];

    *out = '\0';
    if (!probe_read_some(probe, address, &slice, sizeof(slice)) ||
        !probe_read(probe, slice.items, &map, sizeof(map)))
        return;
    if (map.count > MAX_LABELS) {
        size_t count = is_slice(&slice) ? MIN(slice.length, MAX_LABELS) : 0;

        probe_read(probe, slice.items, pairs, count * sizeof(*pairs));
        for (size_t i = 0; i < count; i++)
            add_label(probe, pairs[i][0], pairs[i][1], out);
        return;
    }
    for (size_t i = 0; map.count && map.log_buckets <= MAX_LOG_BUCKETS && i < 1U << map.log_buckets;
         i++) {
        probe_read(probe, map.buckets + i * sizeof(bucket), &bucket, sizeof(bucket));
        for (size_t j = 0; j < BUCKET_ITEMS; j++)
            if (bucket.hashes[j] >= LEAST_HASH)
                add_label(probe, bucket.keys[j], bucket.values[j], out);
    }
}

void go_read_labels(struct probe *probe, void *context)
{
    struct go_labels *labels = context;

    read_labels(probe, labels->address, labels->text);
}

static uint32_t status_of(const struct go_offsets *at, const uint64_t *words)
{
    return words[at->id - STATUS_BEFORE_ID] & GO_STATUS_MASK;
}

static bool is_own(const struct go_listing *listing, uint64_t start)
{
    for (size_t i = 0; i < GO_MAX_OWN_STARTS; i++)
        if (listing->own_starts[i] == start)
            return true;
    return false;
}

/* Returns false if the goroutine moved while its stack was copied. */
static bool read_goroutine(struct probe *probe, struct go_listing *listing, uint64_t address)
{
    const struct go_offsets *at = &listing->at;
    struct go_parked *parked = &listing->found[listing->count];
    uint8_t *stack = listing->stacks + listing->stacks_size;
    uint64_t words[GO_WORDS], after[LAST_ID_WORD + 1];

    if (!probe_read(probe, address, words, sizeof(words)) || is_own(listing, words[at->start]))
        return true;

    uint32_t status = status_of(at, words);
    bool is_ready = status == GO_RUNNABLE || status == GO_PREEMPTED;
    if (!is_ready && status != GO_WAITING && status != GO_LEAKED)
        return status != GO_COPYING_STACK;
    /* One that is at work on its thread's own stack is marked as waiting, for the collector's sake.
     */
    if (words[offsetof(struct go_goroutine, thread) / WORD])
        return true;

    size_t size = MIN(words[HIGH] - words[SP], GO_STACK_LIMIT);
    if (words[SP] < words[LOW] || words[SP] >= words[HIGH] ||
        !probe_read(probe, words[SP], stack, size) ||
        !probe_read(probe, address, after, sizeof(after)) || after[SP] != words[SP] ||
        after[PC] != words[PC] || after[at->id] != words[at->id] ||
        (status_of(at, after) != status && status_of(at, after) != GO_RUNNABLE))
        return false;
    *parked = (struct go_parked){is_ready,  words[at->start],   words[SP],
                                 words[PC], .stack_size = size, .stack = stack};
    if (words[at->labels])
        read_labels(probe, words[at->labels], parked->labels);
    listing->stacks_size += size;
    listing->count++;
    return true;
}

void go_list_parked(struct probe *probe, void *context)
{
    struct go_listing *listing = context;
    struct go_slice slice;
    uint64_t all[CENSUS_PLACES];

    probe_read(probe, listing->at.slice, &slice, sizeof(slice));
    listing->draw = draw_plan(is_slice(&slice) ? slice.length : 0, listing->hits);
    listing->count = listing->torn = listing->stacks_size = 0;
    if (listing->draw.size <= COUNT_OF(all))
        probe_read(probe, slice.items, all, listing->draw.size * WORD);
    for (size_t i = 0; i < listing->draw.count; i++) {
        uint64_t place = draw_place(&listing->draw, i, &listing->random);
        uint64_t address = listing->draw.size <= COUNT_OF(all)
                               ? all[place]
                               : probe_word(probe, slice.items + place * WORD);
        int attempts = 0;

        while (attempts < CENSUS_ATTEMPTS && !read_goroutine(probe, listing, address))
            attempts++;
        listing->torn += attempts == CENSUS_ATTEMPTS;
    }
}
