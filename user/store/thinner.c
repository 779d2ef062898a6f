#include "store/thinner.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"

#include <errno.h>
#include <string.h>

/* A slice of the ledger is about as long as this many ticks. */
#define TICKS_OF_SLICE 100

/*
 * A thread's light samples of one state are laid end to end, and cut into ticks. One point in each
 * tick is drawn, and picks the sample that it falls in. A fixed step could keep time with a loop.
 */
struct thinned_state {
    int64_t filled_ns; /* of the present tick */
    int64_t point_ns;  /* in it, from 1; 0 until it is drawn */
};

struct thinned_thread {
    struct thinned_state states[STATE_COUNT];
    struct sample_row wait;  /* held back unless its thread is 0 */
    struct ledger_row slice; /* likewise */
};

struct thinned_census_key {
    uint32_t task, stack, state;
    char reason[20];
};

struct thinner {
    struct store_writer *to;
    int64_t tick_ns, draws;
    ARRAY(struct thinned_thread) threads;
    struct map censuses; /* to the rows that are held back */
};

struct thinner *thinner_new(struct store_writer *to, int64_t tick_ns)
{
    struct thinner *thinner = calloc(1, sizeof(*thinner));

    if (thinner)
        *thinner =
            (struct thinner){.to = to,
                             .tick_ns = tick_ns,
                             .draws = monotonic_ns(),
                             .censuses = MAP_OF(struct thinned_census_key, struct census_row)};
    return thinner;
}

void thinner_free(struct thinner *thinner)
{
    if (!thinner)
        return;
    array_free(&thinner->threads);
    map_free(&thinner->censuses);
    free(thinner);
}

/* From 1 to `most`. */
static int64_t draw(struct thinner *thinner, int64_t most)
{
    thinner->draws++;
    return (int64_t)(hash_bytes(&thinner->draws, sizeof(thinner->draws)) % (uint64_t)most) + 1;
}

int thinner_choose(struct thinner *thinner, struct sample_row *row)
{
    struct thinned_thread *thread = array_slot(&thinner->threads, row->thread);
    int64_t tick = thinner->tick_ns, points = 0;

    if (!thread || row->weight_ns >= tick)
        return thread ? 1 : -ENOMEM;

    struct thinned_state *state = &thread->states[row->state];
    for (int64_t left = row->weight_ns; left > 0;) {
        int64_t part = MIN(left, tick - state->filled_ns);

        state->point_ns = state->point_ns ?: draw(thinner, tick);
        points += state->filled_ns < state->point_ns && state->point_ns <= state->filled_ns + part;
        state->filled_ns += part;
        left -= part;
        if (state->filled_ns == tick)
            *state = (struct thinned_state){0};
    }
    if (points && row->flags & SAMPLE_MEASURED) {
        row->flags &= ~(uint32_t)SAMPLE_MEASURED;
        row->length_us = (uint32_t)(row->weight_ns / NS_PER_US);
        row->time_ns += draw(thinner, row->weight_ns) - 1;
    }
    row->weight_ns = points * tick;
    return points > 0;
}

static void flush_wait(struct thinner *thinner, struct thinned_thread *thread)
{
    if (thread->wait.thread)
        store_add_sample(thinner->to, &thread->wait);
    thread->wait.thread = 0;
}

/* A wait that outlasts a recording is in the next one too, and only that knows what ended it. */
int thinner_add_sample(struct thinner *thinner, const struct sample_row *row, bool begins_recording)
{
    struct thinned_thread *thread = array_slot(&thinner->threads, row->thread);
    struct sample_row joined = *row;

    if (!thread)
        return -ENOMEM;

    struct sample_row *held = &thread->wait;
    if (begins_recording && held->thread && held->time_ns + held->weight_ns == row->time_ns &&
        held->state == row->state && held->stack == row->stack && held->flags == row->flags) {
        joined.time_ns = held->time_ns;
        joined.weight_ns += held->weight_ns;
        held->thread = 0;
    }
    flush_wait(thinner, thread);
    if (row->flags & SAMPLE_MEASURED)
        *held = joined;
    else
        store_add_sample(thinner->to, row);
    return 0;
}

static int64_t length_of(const struct ledger_row *row)
{
    int64_t ns = 0;

    for (int state = 0; state < STATE_COUNT; state++)
        ns += row->ns[state];
    return ns;
}

static void flush_slice(struct thinner *thinner, struct thinned_thread *thread)
{
    if (thread->slice.thread)
        store_add_ledger(thinner->to, &thread->slice);
    thread->slice.thread = 0;
}

int thinner_add_ledger(struct thinner *thinner, const struct ledger_row *row)
{
    struct thinned_thread *thread = array_slot(&thinner->threads, row->thread);

    if (!thread)
        return -ENOMEM;

    struct ledger_row *held = &thread->slice;
    int64_t length = length_of(held) + length_of(row);
    bool is_one_sleep = held->ns[STATE_SLEEP] + row->ns[STATE_SLEEP] == length;
    if (!held->thread || held->start_ns + length_of(held) != row->start_ns ||
        (length > TICKS_OF_SLICE * thinner->tick_ns && !is_one_sleep)) {
        flush_slice(thinner, thread);
        *held = *row;
        return 0;
    }
    for (int state = 0; state < STATE_COUNT; state++)
        held->ns[state] += row->ns[state];
    held->switches += row->switches;
    return 0;
}

static void flush_census(struct thinner *thinner, struct census_row *held)
{
    held->reason = ((const struct thinned_census_key *)map_key(&thinner->censuses, held))->reason;
    store_add_census(thinner->to, held);
}

int thinner_add_census(struct thinner *thinner, const struct census_row *row)
{
    struct thinned_census_key key = {row->task, row->stack, row->state, ""};
    bool added;

    memcpy(key.reason, row->reason, strnlen(row->reason, sizeof(key.reason) - 1));

    struct census_row *held = map_put(&thinner->censuses, &key, &added);
    if (!held)
        return -ENOMEM;

    int64_t span_ns = row->time_ns + row->span_ns - held->time_ns;
    if (!added && row->time_ns >= held->time_ns && span_ns <= TICKS_OF_SLICE * thinner->tick_ns &&
        MAX(held->weight_ns, held->reads) < INT64_MAX / 4 && row->reads < INT64_MAX / 4) {
        held->span_ns = MAX(held->span_ns, span_ns);
        held->weight_ns += row->weight_ns;
        held->reads += row->reads;
        return 0;
    }
    if (!added)
        flush_census(thinner, held);
    *held = *row;
    return 0;
}

void thinner_flush(struct thinner *thinner)
{
    map_each (struct census_row, held, &thinner->censuses)
        flush_census(thinner, held);
    map_clear(&thinner->censuses);
    array_each (thread, &thinner->threads) {
        flush_wait(thinner, thread);
        flush_slice(thinner, thread);
    }
}
