#include "profile/ledger.h"

#include "profile/loader.h"
#include "profile/threads.h"

#include <errno.h>
#include <string.h>

static int64_t overlap(int64_t start, int64_t end, int64_t from, int64_t to)
{
    return MAX(0, MIN(end, to) - MAX(start, from));
}

int source_count_slice(struct source *source, struct source_thread *thread,
                       const struct ledger_row *row)
{
    struct profile *profile = source->profile;
    struct profile_loader *loader = profile->loader;
    struct profile_thread *shared = &profile->threads.items[thread->index - 1];
    struct profile_slice slice = {thread->index - 1, row->start_ns + source->offset_ns, {0}};
    int64_t length = wall_ns(row->ns);

    if (row->ns[STATE_CPU] || row->ns[STATE_RUNQUEUE])
        thread->ran = loader->extras.items[thread->index - 1].ran = true;
    if (!length || (!loader->probing && source_hides(source, thread)))
        return 0;
    if (length > TOTAL_TIME_MAX - loader->ledger_ns) {
        loader->overflowed_rows++;
        return 0;
    }
    loader->ledger_ns += length;
    if (!wall_ns(shared->ledger_ns) || slice.start_ns < shared->start_ns)
        shared->start_ns = slice.start_ns;
    shared->end_ns = MAX(shared->end_ns, slice.start_ns + length);
    shared->switches += row->switches;
    for (int state = 0; state < STATE_COUNT; state++)
        shared->ledger_ns[state] += row->ns[state];
    memcpy(slice.ns, row->ns, sizeof(slice.ns));
    return profile->view.timeline ? array_add(&profile->slices, slice) : 0;
}

/* Divides `length` among the states in proportion to `shares`, which add up to at least as much. */
static void spread(int64_t length, const int64_t *shares, int64_t *ns)
{
    int64_t left = wall_ns(shares);

    for (int state = 0; state < STATE_COUNT && left; state++) {
        int64_t part = (int64_t)((__int128)length * shares[state] / left);
        ns[state] += part;
        length -= part;
        left -= shares[state];
    }
}

/* Measured waits are placed exactly, and the rest of the slice is taken to be evenly mixed. */
static int settle(struct source *source, const struct cut_slice *cut)
{
    const struct ledger_row *row = &cut->row;
    struct ledger_row part = {.start_ns = MAX(row->start_ns, source->from_ns)};
    int64_t left =
        overlap(row->start_ns, row->start_ns + wall_ns(row->ns), source->from_ns, source->to_ns);
    int64_t rest[STATE_COUNT];

    for (int state = 0; state < STATE_COUNT; state++) {
        part.ns[state] = MIN(MIN(cut->measured_inside_ns[state], row->ns[state]), left);
        left -= part.ns[state];
        rest[state] = MAX(0, row->ns[state] - cut->measured_ns[state]);
    }
    /* Only if the waits contradict the slice. */
    if (wall_ns(rest) < left)
        for (int state = 0; state < STATE_COUNT; state++)
            rest[state] = row->ns[state] - part.ns[state];
    spread(left, rest, part.ns);
    if (left) {
        part.switches = (int64_t)((__int128)row->switches * left / wall_ns(rest));
        for (int state = 0; state < STATE_COUNT; state++)
            source->profile->quality.ledger_estimated |=
                row->ns[state] && row->ns[state] != wall_ns(row->ns);
    }
    return source_count_slice(source, &source->threads.items[row->thread], &part);
}

static int take_slice(struct source *source, struct source_thread *thread,
                      const struct ledger_row *row)
{
    int64_t length = wall_ns(row->ns);
    int64_t inside = overlap(row->start_ns, row->start_ns + length, source->from_ns, source->to_ns);
    struct cut_slice cut = {.row = *row};

    thread->born_ns = thread->ended_ns ? MIN(thread->born_ns, row->start_ns) : row->start_ns;
    thread->ended_ns = MAX(thread->ended_ns, row->start_ns + length);
    /* A critical path makes its own slices. */
    if (!inside || source->profile->view.critical_path)
        return 0;
    if (inside == length)
        return source_count_slice(source, thread, row);
    /* Only slices that overlap each other can make a third cut. */
    if (thread->cuts[1])
        return settle(source, &cut);
    if (array_add(&source->cuts, cut) < 0)
        return -ENOMEM;
    thread->cuts[thread->cuts[0] != 0] = (uint32_t)source->cuts.len;
    /* Its samples come before the cut is settled, and need to know. */
    thread->ran |= row->ns[STATE_CPU] > 0;
    return 0;
}

int source_take_ledger(void *context, const struct ledger_row *row)
{
    struct source *source = context;
    struct source_thread *thread = source_thread(source, row->thread);
    struct ledger_row fresh = *row;

    if (!thread)
        return 0;
    for (int state = 0; state < STATE_COUNT; state++) {
        int64_t counted = MIN(thread->counted_ns[state], fresh.ns[state]);
        thread->counted_ns[state] -= counted;
        fresh.ns[state] -= counted;
        fresh.start_ns += counted;
    }
    return take_slice(source, thread, &fresh);
}

int source_take_ongoing_ledger(struct source *source, const struct ongoing_row *row)
{
    struct source_thread *thread = &source->threads.items[row->thread];
    struct ledger_row fresh = {.thread = row->thread,
                               .start_ns = row->ledger_ns + thread->counted_ns[row->state]};

    if (fresh.start_ns >= source->info.duration_ns)
        return 0;
    fresh.ns[row->state] = source->info.duration_ns - fresh.start_ns;
    thread->counted_ns[row->state] += fresh.ns[row->state];
    return take_slice(source, thread, &fresh);
}

void source_note_wait(struct source *source, const struct source_thread *thread,
                      const struct sample_row *row)
{
    for (size_t i = 0; i < COUNT_OF(thread->cuts) && thread->cuts[i]; i++) {
        struct cut_slice *cut = &source->cuts.items[thread->cuts[i] - 1];
        int64_t start = MAX(row->time_ns, cut->row.start_ns);
        int64_t end = MIN(row->time_ns + row->weight_ns, cut->row.start_ns + wall_ns(cut->row.ns));

        if (start >= end || cut->measured_ns[row->state] > STORE_TIME_MAX)
            continue;
        cut->measured_ns[row->state] += end - start;
        cut->measured_inside_ns[row->state] += overlap(start, end, source->from_ns, source->to_ns);
    }
}

int source_settle_cuts(struct source *source)
{
    array_each (cut, &source->cuts)
        if (settle(source, cut) < 0)
            return -ENOMEM;
    return 0;
}
