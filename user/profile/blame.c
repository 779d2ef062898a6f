#include "profile/blame.h"

#include <errno.h>

/* Through fellow waiters, which get no step. */
#define MAX_HOPS 256
/* How many of a lock's holder's spans are searched for its own wait for that lock. */
#define MAX_LOOK_BACK 16
/* With fewer sightings than this, a pool says more of chance than of the program. */
#define LEAST_SIGHTINGS 4
/* Of a recording's measured waits, about this many are searched for sightings. */
#define MEASURED_SEARCHED 100000

/* The moment being followed, and the stretch around it for which all so far holds. */
struct inquiry {
    uint32_t wait;
    int64_t moment_ns, from_ns, to_ns;
    uint64_t draws; /* differs at each draw from a pool, so that none goes round in a circle */
};

struct holder {
    struct track *track; /* NULL unless it is a thread of the recording */
    uint32_t ended, thread;
    enum wait_ending ending;
};

/* Waits are alike if they have one stack, holders of one name, and roughly one length. */
struct pool_key {
    const char *thread, *process;
    uint32_t waiter; /* its stack; for the GIL its thread, so that it is never its own holder */
    uint16_t is_blocked, scale;
};

/* The dots that an inquiry's stretch holds, where no span covers its moment. */
struct gap {
    const struct mark *dots;
    size_t count;
    double before_ns, weight_ns;
};

static void narrow(struct inquiry *inquiry, int64_t from_ns, int64_t to_ns)
{
    inquiry->from_ns = MAX(inquiry->from_ns, from_ns);
    inquiry->to_ns = MIN(inquiry->to_ns, to_ns);
}

static uint32_t process_of(const struct source *source, const struct event *event)
{
    return source->threads.items[event->row.thread].process;
}

/* Whether two threads were queueing for the same thing, so that neither is the other's cause. */
static bool are_fellows(struct source *source, const struct event *one, const struct event *other)
{
    if (one->wait_class != other->wait_class || !event_is_blocked(one) || one->for_gil ||
        other->for_gil || (one->wait_class != WAIT_LOCK && one->row.stack != other->row.stack))
        return false;

    const struct source_cause *first = source_cause(source, one->row.cause);
    bool same_process = process_of(source, one) == process_of(source, other);
    bool same_object =
        *first->object && first->object == source_cause(source, other->row.cause)->object;
    if (one->row.stack == other->row.stack)
        return one->wait_class != WAIT_CHILD && (same_process || same_object);
    return same_object && (same_process || first->kind == OBJECT_FILE_LOCK);
}

/*
 * Whoever held a lock at some moment wakes a waiter on letting go. So the holder is the waker of
 * the next wait for it to end, whoever's wait that is.
 */
static uint32_t next_woken(struct history *history, struct inquiry *inquiry)
{
    const struct event *wait = &history->events.items[inquiry->wait];

    if (!wait->queue)
        return wait->last_try;

    struct marks *queue = &history->queues.items[wait->queue - 1].wakes;
    size_t next = marks_until(queue, inquiry->moment_ns);
    if (next)
        narrow(inquiry, queue->all.items[next - 1].time_ns, INT64_MAX);
    if (next == queue->all.len ||
        queue->all.items[next].time_ns > event_end_ns(&history->events.items[wait->last_try]))
        return wait->last_try;
    narrow(inquiry, 0, queue->all.items[next].time_ns);
    return queue->all.items[next].event;
}

/*
 * Some locks give each waiter a futex of its own. If the waker had itself been waiting for the
 * lock, then until it got it the holder was that wait's waker. Returns that wait, or NO_EVENT.
 */
static uint32_t earlier_in_queue(struct source *source, struct inquiry *inquiry, uint32_t ended)
{
    struct history *history = source->history;
    const struct event *wait = &history->events.items[ended];
    struct marks *spans = &history->threads.items[wait->row.waker_thread].whole.spans;
    size_t last = marks_until(spans, event_end_ns(wait) - 1);

    for (size_t i = last; i-- > 0 && last - i <= MAX_LOOK_BACK;) {
        const struct mark *span = &spans->all.items[i];

        if (span->end_ns <= inquiry->from_ns)
            break;
        if (span->end_ns >= event_end_ns(wait) ||
            !are_fellows(source, wait, &history->events.items[span->event]))
            continue;
        if (span->end_ns <= inquiry->moment_ns) {
            narrow(inquiry, span->end_ns, INT64_MAX);
            break;
        }
        narrow(inquiry, 0, span->end_ns);
        return span->event;
    }
    return NO_EVENT;
}

static struct holder find_holder(struct source *source, struct inquiry *inquiry, size_t *hops)
{
    struct history *history = source->history;
    const struct event *events = history->events.items, *wait = &events[inquiry->wait];

    narrow(inquiry, wait->row.time_ns, event_end_ns(wait));
    /* Most of these waits time out, so their wakers say little. Samples know who had it. */
    if (wait->for_gil)
        return (struct holder){&history->gils.items[process_of(source, wait)], inquiry->wait, 0,
                               ENDING_THREAD};

    uint32_t ended = next_woken(history, inquiry);
    bool is_shared = wait->queue && !history->queues.items[wait->queue - 1].thread;
    while (wait->wait_class == WAIT_LOCK && !is_shared && events[ended].ending == ENDING_THREAD) {
        uint32_t earlier = earlier_in_queue(source, inquiry, ended);

        if (earlier == NO_EVENT)
            break;
        if (++*hops > MAX_HOPS)
            return (struct holder){.ended = inquiry->wait};
        ended = earlier;
    }

    struct holder holder = {NULL, ended, events[ended].row.waker_thread, events[ended].ending};
    if (holder.ending == ENDING_THREAD) {
        struct thread_tracks *tracks = &history->threads.items[holder.thread];

        holder.track = event_is_blocked(wait) ? &tracks->whole : &tracks->running;
    }
    return holder;
}

/* The measured wait that the track was in at the inquiry's moment, or NO_EVENT. */
static uint32_t find_span(struct track *track, struct inquiry *inquiry)
{
    size_t next = marks_until(&track->spans, inquiry->moment_ns);
    const struct mark *spans = track->spans.all.items;

    if (next && spans[next - 1].end_ns > inquiry->moment_ns) {
        narrow(inquiry, spans[next - 1].time_ns, spans[next - 1].end_ns);
        return spans[next - 1].event;
    }
    narrow(inquiry, next ? spans[next - 1].end_ns : 0,
           next < track->spans.all.len ? spans[next].time_ns : INT64_MAX);
    return NO_EVENT;
}

static struct gap find_gap(struct track *track, const struct inquiry *inquiry)
{
    size_t first = marks_until(&track->dots, inquiry->from_ns - 1);
    size_t end = marks_until(&track->dots, inquiry->to_ns - 1);
    const struct mark *dots = track->dots.all.items;

    if (end <= first)
        return (struct gap){0};

    double before_ns = first ? dots[first - 1].total_ns : 0;
    return (struct gap){dots + first, end - first, before_ns, dots[end - 1].total_ns - before_ns};
}

/* The dot that lies this share of the way through the gap's weight. */
static const struct mark *pick(const struct gap *gap, double share)
{
    double wanted = gap->before_ns + share * gap->weight_ns;

    return &gap->dots[COUNT_BEFORE(at, gap->count - 1, gap->dots[at].total_ns <= wanted)];
}

static double share_of_stretch(const struct inquiry *inquiry)
{
    return (double)(inquiry->moment_ns - inquiry->from_ns) /
           (double)MAX(inquiry->to_ns - inquiry->from_ns, 1);
}

static struct pool_key key_of(const struct source *source, const struct inquiry *inquiry,
                              const struct holder *holder)
{
    const struct event *wait = &source->history->events.items[inquiry->wait];
    uint64_t length = (uint64_t)MAX(inquiry->to_ns - inquiry->from_ns, 1);
    struct pool_key key = {.is_blocked = event_is_blocked(wait),
                           .scale = (uint16_t)((63 - __builtin_clzll(length)) / 3)};

    if (wait->for_gil) {
        key.waiter = wait->row.thread;
        return key;
    }

    const struct source_thread *thread = &source->threads.items[holder->thread];
    key.thread = thread->comm;
    key.process = source->processes.items[thread->process].name;
    key.waiter = key.is_blocked ? wait->row.stack : 0;
    return key;
}

/*
 * A stretch shorter than a tick holds a dot only by chance, in proportion to its length. So each
 * that does stands for those like it that don't, and weighs in inverse proportion.
 */
static int add_sighting(struct pools *pools, struct source *source, uint32_t index)
{
    struct history *history = source->history;
    const struct event *wait = &history->events.items[index];
    struct inquiry inquiry = {index, event_moment_ns(wait), .to_ns = INT64_MAX};
    size_t hops = 0;

    if (wait->row.state == STATE_CPU ||
        (wait->ending != ENDING_THREAD && !wait->for_gil && !wait->queue))
        return 0;

    double chance =
        event_is_measured(wait) ? MIN(1, MEASURED_SEARCHED / (double)history->events.len) : 1;
    if (chance < 1 && scatter(index) >= chance)
        return 0;

    struct holder holder = find_holder(source, &inquiry, &hops);
    if (!holder.track || !holder.track->dots.all.len ||
        find_span(holder.track, &inquiry) != NO_EVENT)
        return 0;

    struct gap gap = find_gap(holder.track, &inquiry);
    if (!gap.count)
        return 0;

    struct pool_key key = key_of(source, &inquiry, &holder);
    uint32_t *place = map_put(&pools->by_key, &key, NULL);
    if (!place || (!*place && !array_push(&pools->all)))
        return -ENOMEM;
    *place = *place ?: (uint32_t)pools->all.len;

    struct marks *pool = &pools->all.items[*place - 1];
    struct mark sighting = *pick(&gap, share_of_stretch(&inquiry));
    sighting.total_ns = (pool->all.len ? pool->all.items[pool->all.len - 1].total_ns : 0) +
                        (double)wait->row.weight_ns / chance * gap.weight_ns /
                            (double)(inquiry.to_ns - inquiry.from_ns);
    return array_add(&pool->all, sighting);
}

int pools_fill(struct pools *pools, struct source *source)
{
    pools->by_key = MAP_OF(struct pool_key, uint32_t);
    for (uint32_t i = 0; i < source->history->events.len; i++)
        if (add_sighting(pools, source, i) < 0)
            return -ENOMEM;
    return 0;
}

void pools_free(struct pools *pools)
{
    array_each (pool, &pools->all)
        array_free(&pool->all);
    array_free(&pools->all);
    map_free(&pools->by_key);
}

/* A sample that stands for what the holder was doing, where no span says; or NULL. */
static const struct mark *find_dot(struct source *source, const struct pools *pools,
                                   struct inquiry *inquiry, const struct holder *holder,
                                   bool *estimated)
{
    struct gap gap = find_gap(holder->track, inquiry);

    if (gap.count && inquiry->to_ns - inquiry->from_ns >= source->history->tick_ns)
        return pick(&gap, share_of_stretch(inquiry));

    struct pool_key key = key_of(source, inquiry, holder);
    const uint32_t *place = map_get(&pools->by_key, &key);
    const struct marks *pool = place ? &pools->all.items[*place - 1] : NULL;
    if (!pool || pool->all.len < LEAST_SIGHTINGS)
        return gap.count ? pick(&gap, share_of_stretch(inquiry)) : NULL;

    struct gap all = {pool->all.items, pool->all.len, 0,
                      pool->all.items[pool->all.len - 1].total_ns};
    const struct mark *dot = pick(&all, scatter(inquiry->draws++));
    *estimated = true;
    inquiry->from_ns = 0;
    inquiry->to_ns = INT64_MAX;
    return dot;
}

void blame_moment(struct source *source, const struct pools *pools, uint32_t wait,
                  int64_t moment_ns, struct blame *out)
{
    const struct event *events = source->history->events.items;
    struct inquiry inquiry = {wait, moment_ns, .to_ns = INT64_MAX,
                              .draws = (uint64_t)moment_ns + ((uint64_t)wait << 32)};
    struct blame_step step = {.start_ns = 0, .end_ns = INT64_MAX};
    size_t hops = 0;

    out->count = 0;
    out->until_ns = INT64_MAX;
    for (bool is_new = true;;) {
        if (is_new) {
            step.wait = inquiry.wait;
            if (!step.estimated) {
                step.start_ns = MAX(step.start_ns, events[step.wait].row.time_ns);
                step.end_ns = MIN(step.end_ns, event_end_ns(&events[step.wait]));
            }
        }

        struct holder holder = out->count + 1 < MAX_BLAME_STEPS && ++hops <= MAX_HOPS
                                   ? find_holder(source, &inquiry, &hops)
                                   : (struct holder){.ended = inquiry.wait};
        step.doing = holder.track ? find_span(holder.track, &inquiry) : NO_EVENT;
        out->until_ns = MIN(out->until_ns, inquiry.to_ns);
        if (holder.track && step.doing == NO_EVENT) {
            const struct mark *dot = find_dot(source, pools, &inquiry, &holder, &step.estimated);

            if (dot) {
                out->until_ns = moment_ns;
                step.doing = dot->event;
                inquiry.moment_ns = dot->time_ns;
            }
        }
        is_new = step.doing == NO_EVENT ||
                 !are_fellows(source, &events[inquiry.wait], &events[step.doing]);
        inquiry.wait = step.doing;
        if (!is_new)
            continue;
        step.ended = holder.ended;
        step.thread = holder.thread ?: step.doing == NO_EVENT ? 0 : events[step.doing].row.thread;
        step.ending =
            holder.ending == ENDING_THREAD && !step.thread ? ENDING_UNKNOWN : holder.ending;
        out->steps[out->count++] = step;
        if (step.doing == NO_EVENT || events[step.doing].row.state == STATE_CPU)
            return;
    }
}
