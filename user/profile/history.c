#include "profile/history.h"

#include "base/clock.h"

#include <errno.h>
#include <string.h>

/* What is kept of a growing recording, to explain waits that have yet to end. */
#define KEPT_NS (30 * NS_PER_S)
#define KEPT_EVENTS 50000

struct lock_key {
    const char *name;
    uint64_t process;
};

static void track_free(struct track *track)
{
    array_free(&track->spans.all);
    array_free(&track->dots.all);
}

static void forget_index(struct history *history)
{
    array_each (thread, &history->threads) {
        track_free(&thread->whole);
        track_free(&thread->running);
    }
    array_each (track, &history->gils)
        track_free(track);
    array_each (queue, &history->queues)
        array_free(&queue->wakes.all);
    array_free(&history->threads);
    array_free(&history->gils);
    array_free(&history->queues);
}

void history_free(struct history *history)
{
    if (!history)
        return;
    forget_index(history);
    array_free(&history->events);
    free(history);
}

int history_add(struct history *history, const struct sample_row *row, bool ongoing)
{
    if (history->events.len >= NO_EVENT)
        return -ENOMEM;
    return array_add(&history->events, (struct event){.row = *row, .ongoing = ongoing});
}

void history_age(struct history *history, int64_t now_ns)
{
    size_t count = history->events.len, kept = 0;

    forget_index(history);
    for (size_t i = count - MIN(count, KEPT_EVENTS); i < count; i++) {
        const struct event *event = &history->events.items[i];

        if (!event->ongoing && event_end_ns(event) >= now_ns - KEPT_NS)
            history->events.items[kept++] = *event;
    }
    history->counted = history->events.len = kept;
}

struct source_cause *source_cause(struct source *source, uint32_t id)
{
    bool known = id < source->causes.len && source->causes.items[id].object;

    return &source->causes.items[known ? id : 0];
}

static int add_mark(struct marks *marks, struct mark mark)
{
    size_t count = marks->all.len;

    marks->unsorted |= count && mark.time_ns < marks->all.items[count - 1].time_ns;
    return array_add(&marks->all, mark);
}

static int add_to_track(struct track *track, const struct event *event, uint32_t index)
{
    if (event_is_measured(event))
        return add_mark(&track->spans,
                        (struct mark){event->row.time_ns, {.end_ns = event_end_ns(event)}, index});
    return add_mark(
        &track->dots,
        (struct mark){event_moment_ns(event), {.total_ns = (double)event->row.weight_ns}, index});
}

static int compare_marks(const void *a, const void *b)
{
    const struct mark *left = a, *right = b;

    return COMPARE(left->time_ns, right->time_ns) ?: COMPARE(left->event, right->event);
}

static void sort_marks(struct marks *marks)
{
    if (marks->unsorted)
        array_sort(&marks->all, compare_marks);
}

static void finish_track(struct track *track)
{
    double total_ns = 0;

    sort_marks(&track->spans);
    sort_marks(&track->dots);
    array_each (dot, &track->dots.all)
        dot->total_ns = total_ns += dot->total_ns;
}

static void describe(struct source *source, struct event *event)
{
    const struct sample_row *row = &event->row;
    const struct source_stack *stack = &source->stacks.items[row->stack];
    bool has_waker =
        row->waker_thread < source->threads.len && source->threads.items[row->waker_thread].known;

    event->queue = 0;
    event->wait_class = (uint8_t)wait_class_of(stack->wait, stack->traits.runtimes, row->state);
    event->for_gil = stack->wait.for_gil && event_is_blocked(event);
    event->ending = (uint8_t)source_cause(source, row->cause)->ending;
    /* Before there were causes, --wakers gave the thread. */
    if (event->ending == ENDING_THREAD || event->ending == ENDING_UNKNOWN)
        event->ending =
            has_waker && row->waker_thread != row->thread ? ENDING_THREAD : ENDING_UNKNOWN;
}

static int join_queue(struct source *source, struct map *locks, struct event *event, uint32_t index)
{
    struct history *history = source->history;
    const struct source_cause *cause = source_cause(source, event->row.cause);

    if (event->wait_class != WAIT_LOCK || event->for_gil || cause->kind != OBJECT_FUTEX ||
        !*cause->object)
        return 0;

    struct lock_key key = {cause->object, source->threads.items[event->row.thread].process};
    uint32_t *place = map_put(locks, &key, NULL);
    if (!place || (!*place && array_add(&history->queues,
                                        (struct lock_queue){.thread = event->row.thread}) < 0))
        return -ENOMEM;
    event->queue = *place = *place ?: (uint32_t)history->queues.len;

    struct lock_queue *queue = &history->queues.items[*place - 1];
    queue->thread = queue->thread == event->row.thread ? queue->thread : 0;
    /* Otherwise whom a wait is blamed on would depend on which of the holder's were sampled. */
    if (!event_is_measured(event) ||
        (event->ending != ENDING_THREAD && event->ending != ENDING_OUTSIDER))
        return 0;
    return add_mark(&queue->wakes, (struct mark){.time_ns = event_end_ns(event), .event = index});
}

static void link_retries(struct history *history, const struct marks *spans)
{
    const struct event *later = NULL;
    int64_t later_ns = 0;

    for (size_t i = spans->all.len; i-- > 0;) {
        struct event *wait = &history->events.items[spans->all.items[i].event];
        bool cut_short = wait->ending == ENDING_ALARM ||
                         (wait->ending == ENDING_TIMER && wait->wait_class == WAIT_LOCK);

        if (later && later_ns - event_end_ns(wait) >= history->tick_ns)
            later = NULL;
        if (later && cut_short && later->row.stack == wait->row.stack &&
            later->queue == wait->queue)
            wait->last_try = later->last_try;
        later = event_is_blocked(wait) ? wait : later;
        later_ns = wait->row.time_ns;
    }
}

int history_index(struct source *source)
{
    CLEANUP(map_free) struct map locks = MAP_OF(struct lock_key, uint32_t);
    struct history *history = source->history;

    history->tick_ns = NS_PER_S / MAX(source->info.frequency_hz, 1);
    if (!array_extend(&history->threads, source->threads.len + 1) ||
        !array_extend(&history->gils, source->processes.len + 1))
        return -ENOMEM;
    for (uint32_t i = 0; i < history->events.len; i++) {
        struct event *event = &history->events.items[i];
        struct thread_tracks *tracks = &history->threads.items[event->row.thread];
        struct track *gil = &history->gils.items[source->threads.items[event->row.thread].process];

        describe(source, event);
        event->last_try = i;
        if (add_to_track(&tracks->whole, event, i) < 0 ||
            (event->row.state == STATE_CPU && add_to_track(&tracks->running, event, i) < 0) ||
            ((event->row.flags & SAMPLE_HOLDS_GIL) && add_to_track(gil, event, i) < 0) ||
            join_queue(source, &locks, event, i) < 0)
            return -ENOMEM;
    }
    array_each (thread, &history->threads) {
        finish_track(&thread->whole);
        finish_track(&thread->running);
        link_retries(history, &thread->whole.spans);
    }
    array_each (track, &history->gils)
        finish_track(track);
    array_each (queue, &history->queues)
        sort_marks(&queue->wakes);
    return 0;
}

size_t marks_until(struct marks *marks, int64_t time_ns)
{
    const struct mark *all = marks->all.items;
    size_t count = marks->all.len, low = marks->hint, high = marks->hint;

    for (size_t step = 1; low > 0 && all[low - 1].time_ns > time_ns; step *= 2) {
        high = low - 1;
        low -= MIN(step, low);
    }
    for (size_t step = 1; high < count && all[high].time_ns <= time_ns; step *= 2) {
        low = high + 1;
        high = MIN(high + step, count);
    }
    marks->hint = low + COUNT_BEFORE(at, high - low, all[low + at].time_ns <= time_ns);
    return marks->hint;
}
