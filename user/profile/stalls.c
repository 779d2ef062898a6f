#include "profile/stalls.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/frames.h"
#include "profile/loader.h"

#include <errno.h>
#include <string.h>

/* A shorter computation is a few samples, which could be of as many turns of the loop. */
#define LEAST_COMPUTATION_NS (80 * NS_PER_MS)
#define LEAST_SAMPLES 4

/* What `callbacks` holds for a stack. From the last on, it is that plus the callback's stack. */
enum {
    LOOP_UNKNOWN,
    LOOP_OUTSIDE,
    LOOP_INSIDE,
    LOOP_CALLBACK,
};

int stalls_init(struct profile *profile)
{
    for (size_t i = 0; runtime_table[i]; i++)
        if (patterns_add(&profile->loader->callbacks, runtime_table[i]->tasks.callbacks, 0) < 0)
            return -ENOMEM;
    return 0;
}

static uint32_t place_after(struct source *source, uint32_t outer, uint32_t id)
{
    struct source_function *function = &source->functions.items[source->stacks.items[id].function];
    char text[3 * TEXT_MAX];

    if (outer == LOOP_INSIDE &&
        (function->generated || (function->kind == FUNCTION_SCRIPT && !function->builtin)))
        return LOOP_CALLBACK + id;
    if (outer != LOOP_OUTSIDE)
        return outer;

    const char *label = function_label(function, 0, text, sizeof(text));
    return patterns_match(&source->profile->loader->callbacks, label, strlen(label)) ? LOOP_INSIDE
                                                                                     : LOOP_OUTSIDE;
}

/* LOOP_UNKNOWN without memory. */
static uint32_t place_in_loop(struct source *source, uint32_t id)
{
    struct profile_loader *loader = source->profile->loader;

    if (id >= source->callbacks.len &&
        !array_extend(&source->callbacks, id + 1 - source->callbacks.len))
        return LOOP_UNKNOWN;
    uint32_t *places = source->callbacks.items;
    places[0] = LOOP_OUTSIDE;
    loader->path.len = 0;
    for (; !places[id]; id = source->stacks.items[id].parent)
        if (array_add(&loader->path, id) < 0)
            return LOOP_UNKNOWN;
    while (loader->path.len) {
        uint32_t outer = places[id];

        id = loader->path.items[--loader->path.len];
        places[id] = place_after(source, outer, id);
    }
    return places[id];
}

static int add_stall(struct profile *profile, struct profile_stall blank, int64_t ns, bool is_whole)
{
    uint32_t *index =
        map_put(&profile->loader->stalls, (uint32_t[]){blank.node, blank.may_be_many}, NULL);

    if (!index || (!*index && array_add(&profile->stalls, blank) < 0))
        return -ENOMEM;
    *index = *index ?: (uint32_t)profile->stalls.len;

    struct profile_stall *stall = &profile->stalls.items[*index - 1];
    stall->ns += ns;
    stall->count += is_whole;
    stall->uncounted_ns += is_whole ? 0 : ns;
    stall->longest_ns = MAX(stall->longest_ns, is_whole ? ns : 0);
    return 0;
}

/* The deepest node that has three quarters of the samples. A parent's index is below its
 * children's. */
static uint32_t common_node(const struct profile_node *nodes, struct source_run *run)
{
    for (;;) {
        uint32_t last = PROFILE_ROOT, count = 0;

        for (size_t i = 0; i < run->kept; i++)
            last = MAX(last, run->nodes[i]);
        for (size_t i = 0; i < run->kept; i++)
            count += run->nodes[i] == last;
        if (4 * count >= 3 * run->kept)
            return last;
        for (size_t i = 0; i < run->kept; i++)
            run->nodes[i] = run->nodes[i] == last ? nodes[last].parent : run->nodes[i];
    }
}

static int end_run(struct source *source, struct source_run *run)
{
    int64_t tick_ns = NS_PER_S / MAX(source->info.frequency_hz, 1);
    int result = 0;

    if (run->cpu_ns >= MAX(LEAST_COMPUTATION_NS, LEAST_SAMPLES * tick_ns)) {
        struct profile_stall stall = {common_node(source->profile->nodes.items, run),
                                      .may_be_many = !(run->turn >> 32)};

        result = add_stall(source->profile, stall, run->cpu_ns, true);
    }
    *run = (struct source_run){0};
    return result;
}

static void extend_run(struct source_run *run, const struct profile_sample *sample)
{
    run->cpu_ns += sample->weight_ns;
    if (run->samples++ % (1U << run->halvings))
        return;
    if (run->kept == COUNT_OF(run->nodes)) {
        run->kept /= 2;
        run->halvings++;
        for (size_t i = 0; i < run->kept; i++)
            run->nodes[i] = run->nodes[2 * i];
    }
    run->nodes[run->kept++] = sample->node;
}

/*
 * What is the same in all the samples of one turn; 0 if the sample is in none, and -1 without
 * memory. Its high half is 0 if the runtime doesn't tell turns apart.
 */
static int64_t turn_of(struct source *source, const struct sample_row *row)
{
    runtime_set runtimes =
        row->stack < source->stacks.len ? source->stacks.items[row->stack].traits.runtimes : 0;
    int64_t turn = row->flags >> SAMPLE_TURN_SHIFT & SAMPLE_TURNS;
    bool has_callbacks = false;

    if (turn && row->flags >> SAMPLE_TASK_SHIFT)
        return (int64_t)(row->flags >> SAMPLE_TURN_SHIFT) << 32;
    for (; runtimes; runtimes &= runtimes - 1)
        has_callbacks |= runtime_first(runtimes)->tasks.callbacks != NULL;

    uint32_t place = has_callbacks ? place_in_loop(source, row->stack) : LOOP_OUTSIDE;
    return place == LOOP_UNKNOWN ? -1 : place > LOOP_CALLBACK ? turn << 32 | place : 0;
}

int stalls_note(struct source *source, const struct sample_row *row,
                const struct profile_sample *sample)
{
    struct profile *profile = source->profile;
    int64_t turn = profile->view.critical_path ? 0 : turn_of(source, row);

    if (!turn && row->thread >= source->runs.len)
        return 0;
    struct source_run *run = array_slot(&source->runs, row->thread);
    if (turn < 0 || !run || ((uint64_t)turn != run->turn && end_run(source, run) < 0))
        return -ENOMEM;
    run->turn = (uint64_t)turn;
    /* Waiting for a CPU holds the loop up too, but is no fault of the code. */
    if (!turn || row->state == STATE_RUNQUEUE)
        return 0;
    if (row->state != STATE_CPU)
        return add_stall(profile, (struct profile_stall){.node = sample->node}, sample->weight_ns,
                         sample->measured);
    extend_run(run, sample);
    return 0;
}

int stalls_settle(struct source *source)
{
    array_each (run, &source->runs)
        if (end_run(source, run) < 0)
            return -ENOMEM;
    return 0;
}
