#include "profile/critical.h"

#include "profile/remarks.h"

#include <errno.h>

/* From thread to thread at one moment. Only a damaged recording has a loop. */
#define MAX_JUMPS 64

/* A thread's time on the path outside measured waits, which its dots there share. */
struct gap_sum {
    int64_t ns;
    double weight_ns;
};

struct path_search {
    struct source *source;
    struct critical_path *path;
    ARRAY(uint32_t) by_tid; /* threads, in order of tid and then of birth */
    ARRAY(struct gap_sum) gaps;
    uint32_t thread;
    int64_t time_ns, floor_ns;
    /* The wait that the path left for a thread that lives on, and may have other work. */
    uint32_t left;
};

static void search_free(struct path_search *search)
{
    array_free(&search->by_tid);
    array_free(&search->gaps);
}

void critical_path_free(struct critical_path *path)
{
    array_free(&path->pieces);
}

static int compare_threads(const void *a, const void *b, void *context)
{
    const struct source_thread *threads = context;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

    return COMPARE(threads[left].tid, threads[right].tid)
               ?: COMPARE(threads[left].born_ns, threads[right].born_ns) ?: COMPARE(left, right);
}

/* The thread that had this tid just before the time, or 0. */
static uint32_t thread_before(const struct path_search *search, uint32_t tid, int64_t time_ns)
{
    const struct source_thread *threads = search->source->threads.items;
    const uint32_t *ids = search->by_tid.items;
    size_t count = COUNT_BEFORE(at, search->by_tid.len,
                                threads[ids[at]].tid < tid || (threads[ids[at]].tid == tid &&
                                                               threads[ids[at]].born_ns < time_ns));

    return count && threads[ids[count - 1]].tid == tid ? ids[count - 1] : 0;
}

static bool has_parent(const struct path_search *search, const struct source_thread *thread)
{
    uint32_t parent = search->source->processes.items[thread->process].parent_pid;

    return parent && thread_before(search, parent, INT64_MAX);
}

/* Of the threads that the view chooses: a main one, of a process with no parent, that ends last. */
static int choose_end(struct path_search *search)
{
    struct source *source = search->source;
    const struct source_thread *threads = source->threads.items;
    int64_t to_ns = MIN(source->to_ns, source->info.duration_ns);
    int best_rank = -1;
    bool rivals = false;

    array_each (id, &search->by_tid) {
        const struct source_thread *thread = &threads[*id];
        int rank = 2 * (thread->tid == source->processes.items[thread->process].pid) +
                   !has_parent(search, thread);
        int64_t end_ns = MIN(thread->ended_ns, to_ns);

        if (!thread->chosen || end_ns <= MAX(thread->born_ns, source->from_ns) || rank < best_rank)
            continue;
        rivals = rank == best_rank && (rivals || thread->tid != threads[search->thread].tid);
        if (rank == best_rank && end_ns <= search->time_ns)
            continue;
        best_rank = rank;
        search->thread = *id;
        search->time_ns = end_ns;
    }
    if (!search->thread)
        return 0;

    uint32_t first = search->thread;
    for (uint32_t before;
         threads[first].creator_tid == threads[first].tid &&
         (before = thread_before(search, threads[first].tid, threads[first].born_ns));)
        first = before;
    search->floor_ns = MAX(threads[first].born_ns, source->from_ns);
    if (!rivals || source->path_last_tid)
        return 0;
    return quality_add_note(source->profile, true,
                            "the critical path is that of thread %u, one of several that end "
                            "the recording; choose another with -t",
                            threads[search->thread].tid);
}

static int add_piece(struct path_search *search, uint32_t event, int64_t time_ns, int64_t weight_ns)
{
    return array_add(&search->path->pieces,
                     (struct path_piece){event, search->thread, time_ns, weight_ns});
}

/*
 * Goes back through time that has no measured wait. Short waits are only sampled, so the way back
 * to the thread that was left may not be seen. Once the path is before that thread's wait, a short
 * wait that some thread ended is the sign to return.
 */
static int cross_gap(struct path_search *search, int64_t start_ns)
{
    struct history *history = search->source->history;
    struct marks *dots = &history->threads.items[search->thread].whole.dots;
    const struct event *left =
        search->left == NO_EVENT ? NULL : &history->events.items[search->left];
    struct gap_sum *sum = &search->gaps.items[search->thread];
    uint32_t next = search->thread;

    for (size_t i = marks_until(dots, search->time_ns - 1);
         i-- > 0 && dots->all.items[i].time_ns >= start_ns;) {
        const struct mark *dot = &dots->all.items[i];
        const struct event *event = &history->events.items[dot->event];

        if (left && dot->time_ns < left->row.time_ns && event_is_blocked(event) &&
            event->ending == ENDING_THREAD && !event->for_gil) {
            start_ns = dot->time_ns;
            next = left->row.thread;
            break;
        }
        sum->weight_ns += (double)event->row.weight_ns;
        if (add_piece(search, dot->event, dot->time_ns, event->row.weight_ns) < 0)
            return -ENOMEM;
    }
    sum->ns += search->time_ns - start_ns;

    int result = add_piece(search, NO_EVENT, start_ns, search->time_ns - start_ns);
    search->time_ns = start_ns;
    search->thread = next;
    return result;
}

/* Returns whether the path has gone on in the thread that ended the wait. */
static bool follow_waker(struct path_search *search, uint32_t index)
{
    const struct history *history = search->source->history;
    const struct event *wait = &history->events.items[index];

    if (!event_is_blocked(wait) || wait->ending != ENDING_THREAD || wait->for_gil)
        return false;

    const struct source_thread *waker = &search->source->threads.items[wait->row.waker_thread];
    uint32_t thread = thread_before(search, waker->tid, search->time_ns);
    if (!thread ||
        search->source->threads.items[thread].ended_ns < search->time_ns - history->tick_ns)
        return false;
    if (wait->wait_class == WAIT_CHILD || wait->wait_class == WAIT_JOIN ||
        (waker->ended_ns < search->source->info.duration_ns &&
         waker->ended_ns - event_end_ns(wait) < history->tick_ns / 10))
        search->left = NO_EVENT;
    else if (search->left == NO_EVENT)
        search->left = index;
    search->thread = thread;
    return true;
}

/* Takes one step back. `may_jump` is false to make sure of progress. */
static int step_back(struct path_search *search, bool may_jump, uint32_t last)
{
    struct history *history = search->source->history;
    const struct source_thread *thread = &search->source->threads.items[search->thread];
    struct marks *spans = &history->threads.items[search->thread].whole.spans;
    int64_t born_ns = MAX(thread->born_ns, search->floor_ns);

    if (search->left != NO_EVENT &&
        history->events.items[search->left].row.thread == search->thread)
        search->left = NO_EVENT;
    if (search->time_ns <= born_ns && may_jump) {
        search->thread = thread_before(search, thread->creator_tid, search->time_ns)
                             ?: thread_before(search, search->source->threads.items[last].tid,
                                              search->time_ns) ?: last;
        search->left = NO_EVENT;
        return 0;
    }
    if (search->time_ns <= born_ns)
        born_ns = search->floor_ns;

    size_t count = marks_until(spans, search->time_ns - 1);
    const struct mark *span = count ? &spans->all.items[count - 1] : NULL;
    if (!span || span->end_ns < search->time_ns)
        return cross_gap(search, MAX(born_ns, span ? span->end_ns : 0));
    if (may_jump && follow_waker(search, span->event))
        return 0;

    int64_t start_ns = MAX(span->time_ns, born_ns), length_ns = search->time_ns - start_ns;
    search->time_ns = start_ns;
    return add_piece(search, span->event, start_ns, length_ns);
}

/* A thread's dots get all of its gaps' time. If it has none, the gaps stay as they are. */
static void share_gaps(struct path_search *search)
{
    const struct event *events = search->source->history->events.items;

    array_each (piece, &search->path->pieces) {
        struct gap_sum *sum = &search->gaps.items[piece->thread];

        if (piece->event == NO_EVENT) {
            piece->weight_ns = sum->weight_ns == 0 ? piece->weight_ns : 0;
        } else if (!event_is_measured(&events[piece->event]) && piece->weight_ns) {
            double weight_ns = (double)piece->weight_ns;
            bool is_last = weight_ns >= sum->weight_ns;

            piece->weight_ns =
                is_last ? sum->ns : (int64_t)((double)sum->ns * (weight_ns / sum->weight_ns));
            sum->ns -= piece->weight_ns;
            sum->weight_ns = is_last ? -1 : sum->weight_ns - weight_ns;
        }
    }
}

int critical_path_find(struct source *source, struct critical_path *path)
{
    CLEANUP(search_free) struct path_search search = {source, path, .left = NO_EVENT};

    if (!array_extend(&search.gaps, source->threads.len + 1))
        return -ENOMEM;
    for (uint32_t id = 1; id < source->threads.len; id++)
        if (source->threads.items[id].ended_ns && array_add(&search.by_tid, id) < 0)
            return -ENOMEM;
    if (!search.by_tid.len)
        return 0;
    qsort_r(search.by_tid.items, search.by_tid.len, sizeof(uint32_t), compare_threads,
            source->threads.items);

    int result = choose_end(&search);
    uint32_t last = search.thread;
    if (last && source->path_last_tid)
        search.thread = thread_before(&search, source->path_last_tid, search.time_ns) ?: last;
    for (int jumps = 0; result == 0 && search.time_ns > search.floor_ns;) {
        int64_t before_ns = search.time_ns;

        result = step_back(&search, jumps < MAX_JUMPS, last);
        jumps = search.time_ns < before_ns ? 0 : jumps + 1;
    }
    share_gaps(&search);
    source->path_first_tid = last ? source->threads.items[search.thread].tid : 0;
    return result;
}
