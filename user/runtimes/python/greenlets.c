#include "python/greenlets.h"

#include "base/text.h"
#include "python/awaits.h"

#include <string.h>

#define LEAST_STATE_WORDS 16
#define STATE_WORDS 48       /* that the top frame may be among */
#define STACK_BEFORE_FRAME 6 /* words */
/* A state's table of methods is no further than this from the type, in the same library. */
#define LIBRARY_SPAN ((uint64_t)256 << 10)
/* With -X dev, a block starts with its size, most significant byte first, and a guard. */
#define DEBUG_LEAD_WORDS 2

/* The part of the C stack that a greenlet has moved to the heap, to make room for others. */
struct saved_stack {
    uint64_t start, end, copy, size;
};

struct greenlet_search {
    struct python_readings readings;
    struct python_greenlets *greenlets;
    struct python_heap *heap;
    struct pool_draw draw;

    double suspended; /* so far */
    /* Their chances are laid end to end, and a random point in each unit picks one. */
    double filled, point;
};

_Static_assert(sizeof(struct greenlet_search) <= CENSUS_SCRATCH_SIZE, "it is kept there");

static void find_module(struct probe *probe, void *context)
{
    struct greenlet_search *search = context;
    struct python_greenlets *greenlets = search->greenlets;
    uint64_t module = python_module(search->heap, "greenlet", &greenlets->modules);
    uint64_t type = python_item(search->heap, module, "greenlet", NULL);

    (void)probe;
    if (python_kind_of_type(search->heap, type) != KIND_GREENLET)
        return;
    greenlets->pools.anchor = module;
    greenlets->pools.sizes = -pool_size_bit(LEAST_STATE_WORDS);
    greenlets->type = type;
}

bool python_greenlets_find(struct python_greenlets *greenlets, struct census *census,
                           struct python_heap *heap)
{
    struct greenlet_search *search = census->scratch;

    search->greenlets = greenlets;
    search->heap = heap;
    return greenlets->type || (probe_run(&census->probe, find_module, search) && greenlets->type);
}

/* One that is running, has ended or hasn't begun has no top frame. */
static bool looks_suspended(const uint64_t *state, size_t top)
{
    const uint64_t *stack = state + top - STACK_BEFORE_FRAME;

    return probe_is_pointer(stack[0]) && stack[0] < stack[1] && probe_is_pointer(state[top]);
}

/* A block that has been freed starts with a link to another. */
static bool is_state(const struct python_greenlets *greenlets, const uint64_t *words)
{
    return words[0] - greenlets->type + LIBRARY_SPAN < 2 * LIBRARY_SPAN;
}

/* Where a state has its top frame differs between releases, and so does its size. */
static void learn_state(struct greenlet_search *search, const uint64_t *state, size_t words)
{
    struct python_greenlets *greenlets = search->greenlets;
    uint32_t size = pool_size_bit(search->draw.blocks.words_each);

    for (size_t i = STACK_BEFORE_FRAME + 1; !greenlets->top && i < MIN(words, STATE_WORDS); i++) {
        if (looks_suspended(state, i) && python_kind_at(search->heap, state[i]) == KIND_FRAME) {
            /* That of a thread's first greenlet is a little smaller than the others. */
            greenlets->pools.sizes = size >> 1 | size | size << 1;
            greenlets->top = (uint32_t)i;
        }
    }
}

/* The first word of an int is its length, shifted from 3.12, and that of a float is its value. */
static bool has_zero_argument(struct python_heap *heap, uint64_t frame)
{
    const struct python_layout *layout = &heap->process->layout;
    uint64_t argument = probe_word(heap->probe, frame + layout->frame_locals) & ~(WORD - 1), word;

    return probe_is_pointer(argument) &&
           probe_read(heap->probe, argument + layout->bytes_size, &word, sizeof(word)) &&
           word >> (heap->process->minor >= 12 ? 3 : 0) == 0;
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

static void read_c_stack(struct probe *probe, const struct saved_stack *stack,
                         struct python_c_stack *out)
{
    size_t size = MIN(stack->end - stack->start, sizeof(out->words));
    size_t moved = MIN(stack->size, size);

    out->address = stack->start;
    out->size = moved ? probe_read_some(probe, stack->copy, out->words, moved) : 0;
    if (out->size == moved && moved < size)
        out->size += probe_read_some(probe, stack->start + moved, (uint8_t *)out->words + moved,
                                     size - moved);
}

static enum python_outcome read_once(struct greenlet_search *search, uint64_t address,
                                     struct python_reading *reading)
{
    struct python_heap *heap = search->heap;
    size_t top = search->greenlets->top, size = (top + 1) * WORD;
    uint64_t state[STATE_WORDS], after[STATE_WORDS];
    struct python_object object;

    if (!probe_read(heap->probe, address, state, size) || !is_state(search->greenlets, state) ||
        !looks_suspended(state, top) ||
        python_read(heap, state[top], 8 * WORD, &object) != KIND_FRAME)
        return READ_NOTHING;

    const uint64_t *words = state + top - STACK_BEFORE_FRAME;
    uint64_t frame = heap->process->minor <= 10 ? state[top] : python_field(&object, 1);
    memset(reading, 0, offsetof(struct python_reading, frames));
    reading->awaiter = NO_READING;
    reading->is_greenlet = true;
    reading->has_zero_argument = has_zero_argument(heap, frame);

    struct saved_stack stack = {words[0], words[1], words[2], words[3]};
    bool is_whole = read_frames(heap, frame, &stack, reading);
    read_c_stack(heap->probe, &stack, &reading->c_stack);
    probe_read_some(heap->probe, address, after, size);
    return is_whole && reading->depth && memcmp(state, after, size) == 0 ? READ_WHOLE : READ_TORN;
}

static void count_greenlet(struct greenlet_search *search, uint64_t address, double count)
{
    struct python_readings *readings = &search->readings;
    enum python_outcome outcome = READ_TORN;

    for (int i = 0;
         i < CENSUS_ATTEMPTS && outcome == READ_TORN && readings->count < PYTHON_MAX_READINGS; i++)
        outcome = read_once(search, address, &readings->all[readings->count]);
    if (outcome == READ_WHOLE)
        readings->all[readings->count++].count = count;
    readings->unread += outcome == READ_TORN;
}

static double random_share(struct greenlet_search *search)
{
    return (double)(random_next(&search->readings.random) >> 11) * 0x1p-53;
}

/* How many times to count the next greenlet: on average, `chance`. */
static int pick(struct greenlet_search *search, double chance)
{
    if (chance >= 1)
        return 1;

    int points = search->filled <= search->point && search->point < search->filled + chance;
    search->readings.is_partial = true;
    search->filled += chance;
    if (search->filled >= 1) {
        search->filled -= 1;
        search->point = random_share(search);
        points += search->point < search->filled;
    }
    return points;
}

static size_t visit_pool(struct pool_draw *draw, struct pool_blocks *blocks)
{
    struct greenlet_search *search = (struct greenlet_search *)draw->readings;
    const struct python_greenlets *greenlets = search->greenlets;
    size_t end = blocks->count * blocks->words_each;
    size_t states = 0;

    for (size_t block = 0; block < end; block += blocks->words_each) {
        size_t lead = blocks->words[block] && !(blocks->words[block] << 16) ? DEBUG_LEAD_WORDS : 0;
        size_t at = block + lead, next = block + blocks->words_each;

        if (!is_state(greenlets, blocks->words + at))
            continue;
        learn_state(search, blocks->words + at, next - at);
        states++;
        if (!greenlets->top || at + greenlets->top >= next ||
            !looks_suspended(blocks->words + at, greenlets->top))
            continue;
        search->readings.has_tasks = true;
        search->suspended += blocks->weight;

        /* Reading them all costs little more than reading most, and has no error. */
        double all = MAX(search->suspended, greenlets->suspended);
        double chance = all < 1.5 * CENSUS_TASKS ? 1 : MIN(blocks->weight * CENSUS_TASKS / all, 1);
        int points = pick(search, chance);
        if (!points)
            continue;
        count_greenlet(search, blocks->address + at * WORD, points * blocks->weight / chance);
        /* An older copy would still lose those that end meanwhile, but not gain those that begin.
         */
        probe_read(search->heap->probe, blocks->address + next * WORD, blocks->words + next,
                   (end - next) * WORD);
    }
    return states;
}

int python_greenlets_read(struct python_greenlets *greenlets, struct census *census,
                          struct python_readings *readings)
{
    struct greenlet_search *search = census->scratch;

    search->greenlets = greenlets;
    search->heap = readings->heap;
    search->suspended = search->filled = 0;
    search->point = random_share(search);
    search->draw.pools = &greenlets->pools;
    search->draw.readings = readings;
    search->draw.is_still = census->is_still;
    search->draw.visit = visit_pool;

    int result = python_pools_draw(&search->draw, &census->probe);
    greenlets->suspended = search->suspended;
    return result;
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
