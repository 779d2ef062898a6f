#include "python/asyncio.h"

#include "base/clock.h"
#include "python/awaits.h"

#include <errno.h>
#include <string.h>

#define MAX_THREADS 1024
#define MAX_SLOTS (1 << 26)
#define SLOTS_AT_ONCE 256
/* A thread's list is the first in its state, past the links among the states themselves. */
#define FIRST_LIST_OFFSET 128
#define LAST_LIST_OFFSET 1536
#define LEAST_KNOWN_RUN 8
#define PAGE 4096

/* A set's fields, in words from its header. */
enum {
    SET_USED = 1,
    SET_MASK = 2,
    SET_TABLE = 3,
    SET_FIELDS = 4
};

struct list_links {
    uint64_t next, previous;
};

/* It lies after the readings. */
struct asyncio_walk {
    struct python_asyncio *asyncio;
    struct python_heap *heap;
    struct python_readings *readings;

    uint64_t page_address; /* tasks that were made together lie together */
    uint8_t page[2 * PAGE];
    size_t newcomer_count;
    struct newcomer {
        uint64_t address, identity;
    } newcomers[PYTHON_MAX_NEWCOMERS];
};

struct asyncio_scratch {
    struct python_readings readings;
    struct asyncio_walk walk;
};

_Static_assert(sizeof(struct asyncio_scratch) <= CENSUS_SCRATCH_SIZE, "it is kept there");

static struct asyncio_walk *begin_walk(struct python_asyncio *asyncio, struct census *census,
                                       struct python_heap *heap)
{
    struct asyncio_scratch *scratch = census->scratch;

    scratch->walk.asyncio = asyncio;
    scratch->walk.heap = heap;
    scratch->walk.readings = &scratch->readings;
    scratch->walk.newcomer_count = 0;
    return &scratch->walk;
}

static void find_module(struct probe *probe, void *context)
{
    struct asyncio_walk *walk = context;
    struct python_heap *heap = walk->heap;
    uint32_t minor = heap->process->minor;
    uint64_t module = python_module(heap, "_asyncio", &walk->asyncio->modules);

    (void)probe;
    if (python_kind_of_type(heap, python_item(heap, module, "Task", NULL)) != KIND_TASK)
        return;
    if (minor < 14)
        walk->asyncio->set = python_attribute(
            heap, python_item(heap, module, minor < 12 ? "_all_tasks" : "_scheduled_tasks", NULL),
            "data");
    walk->asyncio->is_loaded = minor >= 14 || python_kind_at(heap, walk->asyncio->set) == KIND_SET;
}

bool python_asyncio_find(struct python_asyncio *asyncio, struct census *census,
                         struct python_heap *heap)
{
    return asyncio->is_loaded ||
           (probe_run(&census->probe, find_module, begin_walk(asyncio, census, heap)) &&
            asyncio->is_loaded);
}

/* Reads part `index` of `parts` of the table, which may have been replaced since the last part. */
static void read_slots(struct asyncio_walk *walk, uint64_t index, uint64_t parts, double count)
{
    struct python_heap *heap = walk->heap;
    size_t header = heap->process->layout.bytes_size;
    uint64_t set[SET_FIELDS], slots[SLOTS_AT_ONCE][2];

    probe_read(heap->probe, walk->asyncio->set + header, set, sizeof(set));

    uint64_t size = MIN(set[SET_MASK] + 1, MAX_SLOTS), first = index * size / parts;
    size_t length = MIN((index + 1) * size / parts - first, SLOTS_AT_ONCE);
    probe_read(heap->probe, set[SET_TABLE] + first * sizeof(*slots), slots,
               length * sizeof(*slots));
    for (size_t i = 0; i < length; i++) {
        /* An entry that was removed has a hash of -1. The others are weak references. */
        uint64_t task = slots[i][0] && slots[i][1] != UINT64_MAX
                            ? probe_word(heap->probe, slots[i][0] + header)
                            : 0;

        if (task)
            python_count_task(walk->readings, python_read_task, task, count);
    }
}

/* A part holds about one task, so that a task is read within microseconds of being found. */
static void read_set(struct probe *probe, void *context)
{
    struct asyncio_walk *walk = context;
    uint64_t set[SET_FIELDS];

    if (!probe_read(probe, walk->asyncio->set + walk->heap->process->layout.bytes_size, set,
                    sizeof(set)) ||
        !set[SET_USED])
        return;

    uint64_t size = MIN(set[SET_MASK] + 1, MAX_SLOTS), used = MIN(set[SET_USED], size);
    uint64_t parts = MAX(used, 2 * size / SLOTS_AT_ONCE);
    struct draw draw = draw_plan(parts, (double)used / (double)MAX(parts, 1));
    walk->readings->is_partial |= draw.count < draw.size;
    walk->readings->has_tasks |= draw.count < draw.size;
    for (size_t i = 0; i < draw.count; i++)
        read_slots(walk, draw_place(&draw, i, &walk->readings->random), parts, draw_weight(&draw));
}

/* The offset of the first list's head, or 0. */
static uint32_t find_list(struct probe *probe, uint64_t state)
{
    uint64_t words[LAST_LIST_OFFSET / WORD];

    probe_read_some(probe, state, words, sizeof(words));
    for (uint32_t i = FIRST_LIST_OFFSET / WORD; i + 1 < COUNT_OF(words); i++)
        if (probe_is_pointer(words[i]) && probe_is_pointer(words[i + 1]) &&
            (probe_word(probe, words[i] + WORD) == state + i * WORD ||
             probe_word(probe, words[i + 1]) == state + i * WORD))
            return i * WORD;
    return 0;
}

/* A task's last fields: its coroutine, name and context, and then its links. */
struct task_end {
    uint64_t fields[3];
    struct list_links links;
};

static bool read_end(struct asyncio_walk *walk, uint64_t links, struct task_end *out)
{
    uint64_t address = links - offsetof(struct task_end, links),
             page = address & ~(uint64_t)(PAGE - 1);

    if (!probe_is_pointer(links))
        return false;
    if (walk->page_address != page)
        probe_read_some(walk->heap->probe, page, walk->page, PAGE + sizeof(*out));
    walk->page_address = page;
    memcpy(out, walk->page + (address - page), sizeof(*out));
    return out->links.previous;
}

/*
 * New tasks go at the end, so the walk back stops at a run of known ones. A new task can pass for
 * one that had all the same addresses, so the run must now and then be much longer. Returns false
 * if a task left the list under the walk.
 */
static bool walk_list(struct asyncio_walk *walk, uint64_t head)
{
    uint64_t enough = (uint64_t)LEAST_KNOWN_RUN
                      << __builtin_ctzll(random_next(&walk->readings->random) | 1 << 8);
    uint64_t links = probe_word(walk->heap->probe, head + WORD);
    uint64_t landmark = 0, steps = 0;
    struct task_end end;

    walk->page_address = 0;
    for (uint64_t run = 0; links != head && run < enough; links = end.links.previous) {
        if (walk->newcomer_count == PYTHON_MAX_NEWCOMERS) {
            walk->readings->unread += CENSUS_TASKS;
            break;
        }
        /* Links that were read at different times can form a ring. */
        if (links == landmark || !read_end(walk, links, &end))
            return false;
        steps++;
        landmark = steps & (steps - 1) ? landmark : links;

        struct newcomer task = {links - python_task_links(walk->heap),
                                (end.fields[0] * 31 + end.fields[1]) * 31 + end.fields[2]};
        const struct python_place *known = python_places_find(&walk->asyncio->places, task.address);
        run = known && known->identity == task.identity ? run + 1 : 0;
        walk->newcomers[walk->newcomer_count++] = task;
    }
    return true;
}

static void find_newcomers(struct probe *probe, void *context)
{
    struct asyncio_walk *walk = context;
    const struct python_layout *layout = &walk->heap->process->layout;
    uint64_t interpreter = python_main_interpreter(walk->heap);
    uint64_t state = interpreter ? probe_word(probe, interpreter + layout->interpreter_threads) : 0;
    uint32_t *offset = &walk->asyncio->list_offset;

    /* A list that is changing can be passed over, for another that comes after it. */
    for (int i = 0, tries = *offset || !state ? 0 : CENSUS_ATTEMPTS; i < tries; i++) {
        uint32_t found = find_list(probe, state);

        *offset = found && (!*offset || found < *offset) ? found : *offset;
    }
    for (int threads = 0; *offset && state && threads < MAX_THREADS; threads++) {
        for (int attempt = 0; attempt < CENSUS_ATTEMPTS; attempt++) {
            size_t first = walk->newcomer_count;

            if (walk_list(walk, state + *offset))
                break;
            /* They can't vouch for the tasks before them. */
            for (size_t i = first; i < walk->newcomer_count; i++)
                walk->newcomers[i].identity = 0;
        }
        state = probe_word(probe, state + layout->thread_next);
    }
}

static void read_places(struct probe *probe, void *context)
{
    struct asyncio_walk *walk = context;

    (void)probe;
    python_places_draw(&walk->asyncio->places, walk->readings, python_read_task);
}

int python_asyncio_read(struct python_asyncio *asyncio, struct census *census,
                        struct python_readings *readings)
{
    struct asyncio_walk *walk = begin_walk(asyncio, census, readings->heap);
    int64_t now = monotonic_ns();

    if (asyncio->set)
        return probe_run(&census->probe, read_set, walk) ? 0 : -ESTALE;
    if (!probe_run(&census->probe, find_newcomers, walk))
        return -ESTALE;
    for (size_t i = 0; i < walk->newcomer_count; i++)
        if (python_places_add(&asyncio->places, walk->newcomers[i].address,
                              walk->newcomers[i].identity, now) < 0)
            return -ENOMEM;
    if (asyncio->places.all.len && !probe_run(&census->probe, read_places, walk))
        return -ESTALE;
    python_places_review(&asyncio->places, now);
    return 0;
}
