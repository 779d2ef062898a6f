/*
 * A recording's samples, kept until all are read and then put in order by thread and by lock, so
 * that one can ask what any thread was doing at any moment. Times are on the recording's clock.
 */
#pragma once

#include "profile/tables.h"

#define NO_EVENT UINT32_MAX

struct event {
    struct sample_row row; /* its thread and its stack are known */
    uint32_t queue;        /* of its lock, as an index plus 1; or 0 */
    uint32_t last_try;     /* itself, or if the thread only woke to wait again, that later wait */
    uint8_t wait_class, ending;
    bool for_gil, ongoing;
};

/* An event's place in a list that is in order of `time_ns`. */
struct mark {
    int64_t time_ns;
    union {
        int64_t end_ns;  /* of a span */
        double total_ns; /* of a dot: its weight and that of all before it */
    };
    uint32_t event;
};

struct marks {
    ARRAY(struct mark) all;
    size_t hint; /* the last search's answer; the next is usually near */
    bool unsorted;
};

/* A span is a measured wait. A dot is any other sample, at one moment of what it stands for. */
struct track {
    struct marks spans, dots;
};

struct thread_tracks {
    struct track whole, running;
};

struct lock_queue {
    struct marks wakes; /* the moments at which a measured wait for it ended */
    uint32_t thread;    /* its only waiter, or 0 if it has had several */
};

struct history {
    ARRAY(struct event) events;
    size_t counted; /* the first so many are from earlier readings of a growing recording */
    int64_t tick_ns;

    /* These are made by history_index(). */
    ARRAY(struct thread_tracks) threads;
    ARRAY(struct track) gils; /* by process: the samples that held it */
    ARRAY(struct lock_queue) queues;
};

void history_free(struct history *history);

/* Both return 0 or -ENOMEM. Samples of unknown threads are not to be added. */
int history_add(struct history *history, const struct sample_row *row, bool ongoing);
int history_index(struct source *source);

/* Keeps only what a later reading may need. */
void history_age(struct history *history, int64_t now_ns);

/* How many of the marks are at or before the time. */
size_t marks_until(struct marks *marks, int64_t time_ns);

/* The cause's row, or an empty one. */
struct source_cause *source_cause(struct source *source, uint32_t id);

static inline bool event_is_measured(const struct event *event)
{
    return event->row.flags & SAMPLE_MEASURED;
}

static inline bool event_is_blocked(const struct event *event)
{
    return event->row.state >= STATE_SLEEP;
}

static inline int64_t event_end_ns(const struct event *event)
{
    return event->row.time_ns +
           (event_is_measured(event) ? event->row.weight_ns : 1000 * (int64_t)event->row.length_us);
}

/* In [0, 1), evenly spread, and the same for the same number. */
static inline double scatter(uint64_t number)
{
    number = (number + 1) * 0x9e3779b97f4a7c15;
    number = (number ^ number >> 32) * 0xd1b54a32d192ed03;
    return (double)(number >> 11) / (double)(UINT64_C(1) << 53);
}

/* A moment in the event, each with the same chance. */
static inline int64_t event_moment_ns(const struct event *event)
{
    int64_t start = event->row.time_ns;

    return start + (int64_t)(scatter((uint64_t)start) * (double)(event_end_ns(event) - start));
}
