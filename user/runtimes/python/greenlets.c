#include "python/greenlets.h"

#include "base/clock.h"
#include "base/text.h"
#include "process/procfs.h"
#include "python/awaits.h"

#include <errno.h>

#define MAX_REGIONS 2048
#define MAX_POOLS 100000 /* in one search */
#define LARGEST_POOL 16384
#define BLOCK_UNIT 16
#define LARGEST_BLOCK 512
#define LIST_HEAD_SIZE 16
/* The time between searches, as a multiple of the last one's cost. It grows while they find little.
 */
#define BUSY_REST 40
#define QUIET_REST 150
#define TYPE_SUBCLASSES 336 /* from its name */
#define GREENLET_STATE 2    /* words from its header */
#define STATE_WORDS 48
#define STACK_BEFORE_FRAME 6 /* words */

/* What starts each of the allocator's pools. Its blocks follow. */
struct pool_header {
    uint64_t used, free_block, next, previous;
    uint32_t arena, size_index, next_offset, last_offset;
};

/* The part of the C stack that a greenlet has moved to the heap, to make room for others. */
struct saved_stack {
    uint64_t start, end, copy, size;
};

struct greenlet_search {
    struct python_readings readings;
    struct python_greenlets *greenlets;
    struct python_heap *heap;

    size_t region_count, found_count;
    struct greenlet_region {
        uint64_t start, end;
    } regions[MAX_REGIONS];
    uint64_t pool[LARGEST_POOL / WORD];
    uint64_t found[PYTHON_MAX_NEWCOMERS];
};

_Static_assert(sizeof(struct greenlet_search) <= CENSUS_SCRATCH_SIZE, "it is kept there");

static void find_module(struct probe *probe, void *context)
{
    struct greenlet_search *search = context;
    struct python_heap *heap = search->heap;

    (void)probe;
    if (!python_module(heap, "gevent.hub", &search->greenlets->modules))
        return;

    uint64_t type = python_item(heap, python_module(heap, "greenlet", NULL), "greenlet", NULL);
    if (python_kind_of_type(heap, type) == KIND_GREENLET)
        search->greenlets->type = type;
}

bool python_greenlets_find(struct python_greenlets *greenlets, struct census *census,
                           struct python_heap *heap)
{
    struct greenlet_search *search = census->scratch;

    search->greenlets = greenlets;
    search->heap = heap;
    return greenlets->type || (probe_run(&census->probe, find_module, search) && greenlets->type);
}

/* A type has a dict of weak references to its subclasses. */
static void list_types(struct greenlet_search *search)
{
    struct python_heap *heap = search->heap;
    const struct python_layout *layout = &heap->process->layout;
    uint64_t references[GREENLET_TYPES];

    search->greenlets->types[0] = search->greenlets->type;
    search->greenlets->type_count = 1;
    search->greenlets->size_indexes = 0;
    for (size_t i = 0; i < search->greenlets->type_count; i++) {
        uint64_t name = search->greenlets->types[i] + layout->type_name;
        uint64_t size = MIN(probe_word(heap->probe, name + WORD), LARGEST_BLOCK);
        size_t count = python_values(heap, probe_word(heap->probe, name + TYPE_SUBCLASSES),
                                     references, GREENLET_TYPES - search->greenlets->type_count);

        /* The collector's links come before an object, and before those there may be a dict. */
        search->greenlets->size_indexes |= 3ULL << (size + BLOCK_UNIT - 1) / BLOCK_UNIT;
        for (size_t j = 0; j < count; j++)
            search->greenlets->types[search->greenlets->type_count++] =
                probe_word(heap->probe, references[j] + layout->bytes_size);
    }
}

/* Each list is a ring, whose head passes for a pool but isn't aligned as one. */
static void find_open_pools(struct greenlet_search *search, const struct pool_header *header,
                            size_t pool_size)
{
    uint64_t head = header->previous;

    if (header->free_block && head % pool_size && probe_is_pointer(head))
        search->greenlets->open_pools = head - (uint64_t)header->size_index * LIST_HEAD_SIZE;
}

static size_t pool_size_of(const struct python_heap *heap)
{
    return heap->process->minor < 10 ? LARGEST_POOL / 4 : LARGEST_POOL;
}

static void search_pool(struct greenlet_search *search, uint64_t address, size_t pool_size)
{
    const struct python_layout *layout = &search->heap->process->layout;
    struct pool_header header;

    probe_read(search->heap->probe, address, &header, sizeof(header));

    size_t block_size = ((size_t)header.size_index + 1) * BLOCK_UNIT;
    if (block_size > LARGEST_BLOCK || header.last_offset != pool_size - block_size ||
        !(uint32_t)header.used)
        return;
    find_open_pools(search, &header, pool_size);
    if (!(search->greenlets->size_indexes >> header.size_index & 1) ||
        !probe_read(search->heap->probe, address, search->pool, pool_size))
        return;
    for (size_t block = sizeof(header); block < MIN(header.next_offset, header.last_offset + 1);
         block += block_size) {
        for (size_t lead = BLOCK_UNIT;
             lead <= (size_t)2 * BLOCK_UNIT && lead + layout->bytes_size <= block_size;
             lead += BLOCK_UNIT) {
            uint64_t type = search->pool[(block + lead + layout->object_type) / WORD];

            for (size_t i = 0; type && i < search->greenlets->type_count; i++)
                if (type == search->greenlets->types[i] &&
                    search->found_count < PYTHON_MAX_NEWCOMERS)
                    search->found[search->found_count++] = address + block + lead;
        }
    }
}

static void search_pools(struct probe *probe, void *context)
{
    struct greenlet_search *search = context;
    size_t pool_size = pool_size_of(search->heap), pools = 0;

    (void)probe;
    list_types(search);
    for (size_t i = 0; i < search->region_count; i++)
        for (uint64_t at = roundup(search->regions[i].start, pool_size);
             at + pool_size <= search->regions[i].end && pools++ < MAX_POOLS; at += pool_size)
            search_pool(search, at, pool_size);
    search->readings.unread += pools > MAX_POOLS ? CENSUS_TASKS : 0;
}

/* The allocator maps 256 KB or more at a time. */
static int take_region(void *context, const struct sideband_event *event)
{
    struct greenlet_search *search = context;

    if (!event->inode && event->path[0] != '[' && event->size >= 256 << 10 &&
        search->region_count < MAX_REGIONS)
        search->regions[search->region_count++] =
            (struct greenlet_region){event->start, event->start + event->size};
    return 0;
}

/* New objects come from the first pool of each list. */
static void search_open_pools(struct probe *probe, void *context)
{
    struct greenlet_search *search = context;
    const struct python_greenlets *greenlets = search->greenlets;
    size_t pool_size = pool_size_of(search->heap);

    for (uint64_t left = greenlets->open_pools ? greenlets->size_indexes : 0; left;
         left &= left - 1) {
        uint64_t head = greenlets->open_pools + (uint64_t)__builtin_ctzll(left) * LIST_HEAD_SIZE;
        uint64_t pool = probe_word(probe, head + offsetof(struct pool_header, next));

        if (pool % pool_size == 0)
            search_pool(search, pool, pool_size);
    }
}

static int search_heap(struct python_greenlets *greenlets, struct census *census, int64_t now)
{
    struct greenlet_search *search = census->scratch;
    size_t known = greenlets->places.all.len;
    int64_t before_ns = census->probe.spent_ns + clock_ns(CLOCK_THREAD_CPUTIME_ID);
    bool is_whole = now >= greenlets->searched_ns + greenlets->search_cost_ns * greenlets->rest;

    search->region_count = search->found_count = 0;
    if ((is_whole && procfs_mappings(&(struct sideband_event){.tid = census->probe.task}, true,
                                     take_region, search) < 0) ||
        !probe_run(&census->probe, is_whole ? search_pools : search_open_pools, search))
        return -ESTALE;
    for (size_t i = 0; i < search->found_count; i++)
        if (python_places_add(&greenlets->places, search->found[i], 0, now) < 0)
            return -ENOMEM;
    if (is_whole) {
        greenlets->searched_ns = now;
        greenlets->search_cost_ns =
            census->probe.spent_ns + clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
        census->paced_ns += greenlets->search_cost_ns;
        greenlets->rest = MIN(MAX(greenlets->rest, BUSY_REST) * 5 / 4, QUIET_REST);
    }
    /* Where there are a few new ones, whole pools of them may have been filled. */
    if (greenlets->places.all.len > known + known / 100)
        greenlets->rest = BUSY_REST;
    return 0;
}

/* Where the state has the top frame differs between releases. One that is running has none. */
static size_t find_top(struct python_heap *heap, const uint64_t *state)
{
    for (size_t i = STACK_BEFORE_FRAME; !heap->greenlet_top && i < STATE_WORDS; i++) {
        const uint64_t *stack = state + i - STACK_BEFORE_FRAME;

        if (probe_is_pointer(stack[0]) && stack[0] < stack[1] &&
            python_kind_at(heap, state[i]) == KIND_FRAME)
            heap->greenlet_top = (uint32_t)i;
    }
    return heap->greenlet_top;
}

/* From 3.12, the frame that marks a call from C is on the C stack. */
static bool read_frames(struct python_heap *heap, uint64_t frame, const struct saved_stack *stack,
                        struct python_reading *reading)
{
    const struct python_layout *layout = &heap->process->layout;
    struct python_task_frame inward[PYTHON_TASK_DEPTH];
    struct python_object copy = {0};

    for (int steps = 0;
         frame && steps < 2 * PYTHON_TASK_DEPTH && reading->depth < PYTHON_TASK_DEPTH; steps++) {
        if (frame - stack->start < stack->size)
            frame += stack->copy - stack->start;
        if (!probe_read(heap->probe, frame, copy.bytes, heap->process->frame_size))
            return false;
        if (heap->process->minor < 12 ||
            (uint8_t)python_word(&copy, layout->frame_owner) < PYTHON_OWNER_ENTRY)
            inward[reading->depth++] = python_frame_place(heap, &copy, 0);
        frame = python_word(&copy, layout->frame_previous);
    }
    reading->lacks_start = frame;
    for (size_t i = 0; i < reading->depth; i++)
        reading->frames[i] = inward[reading->depth - 1 - i];
    return true;
}

static enum python_outcome read_once(struct python_heap *heap, uint64_t address,
                                     struct python_reading *reading)
{
    struct python_object greenlet;
    uint64_t state[STATE_WORDS], after[STATE_WORDS];

    if (python_read(heap, address, (GREENLET_STATE + 3) * WORD, &greenlet) != KIND_GREENLET)
        return READ_NOTHING;
    probe_read_some(heap->probe, python_field(&greenlet, GREENLET_STATE), state, sizeof(state));

    size_t top = find_top(heap, state);
    /* A tuple that starts with one of the types passes for a greenlet up to here. */
    if (!top || !state[top - STACK_BEFORE_FRAME] || python_kind_at(heap, state[top]) != KIND_FRAME)
        return READ_NOTHING;

    const uint64_t *words = state + top - STACK_BEFORE_FRAME;
    uint64_t frame = heap->process->minor <= 10
                         ? state[top]
                         : probe_word(heap->probe, state[top] + greenlet.header + WORD);
    memset(reading, 0, offsetof(struct python_reading, frames));
    reading->awaiter = NO_READING;
    reading->is_greenlet = true;

    bool is_whole = read_frames(
        heap, frame, &(struct saved_stack){words[0], words[1], words[2], words[3]}, reading);
    probe_read_some(heap->probe, python_field(&greenlet, GREENLET_STATE), after, sizeof(after));
    return is_whole && reading->depth && memcmp(state, after, (top + 1) * WORD) == 0 ? READ_WHOLE
                                                                                     : READ_TORN;
}

static enum python_outcome read_greenlet(struct python_readings *readings, uint64_t address,
                                         uint32_t *index)
{
    enum python_outcome outcome = READ_TORN;

    *index = (uint32_t)readings->count;
    for (int i = 0; i < CENSUS_ATTEMPTS && outcome == READ_TORN && *index < PYTHON_MAX_READINGS;
         i++)
        outcome = read_once(readings->heap, address, &readings->all[*index]);
    readings->count += outcome == READ_WHOLE;
    return outcome;
}

static void read_places(struct probe *probe, void *context)
{
    struct greenlet_search *search = context;

    (void)probe;
    python_places_draw(&search->greenlets->places, &search->readings, read_greenlet);
}

int python_greenlets_read(struct python_greenlets *greenlets, struct census *census,
                          struct python_readings *readings)
{
    struct greenlet_search *search = census->scratch;
    int64_t now = monotonic_ns();

    search->greenlets = greenlets;
    search->heap = readings->heap;

    int result = search_heap(greenlets, census, now);
    if (result < 0 || !probe_run(&census->probe, read_places, search))
        return result ?: -ESTALE;
    python_places_review(&greenlets->places, now);
    return 0;
}

const struct merged_frame *python_greenlet_start(const struct merged_stack *stack)
{
    const struct merged_frame *start = NULL;
    bool has_code = false;

    array_each (frame, &stack->frames) {
        const struct binary *binary = frame->native ? frame->native->binary : NULL;

        if (frame->code && !frame->code->is_builtin) {
            has_code = true;
            start = NULL;
        } else if (has_code && !start && binary &&
                   text_starts_with(text_basename(binary->path), "_greenlet.")) {
            start = frame;
        }
    }
    return start;
}
