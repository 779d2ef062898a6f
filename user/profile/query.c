#include "profile/query.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/map.h"
#include "profile/words.h"

#include <errno.h>

bool profile_walk_next(const struct profile *profile, struct profile_walk *walk)
{
    const struct profile_node *node = &profile->nodes.items[walk->node];

    if (!walk->leaving && node->first_child != PROFILE_NONE)
        walk->node = node->first_child;
    else if (!walk->leaving)
        walk->leaving = true;
    else if (node->next_sibling != PROFILE_NONE)
        *walk = (struct profile_walk){node->next_sibling, false};
    else if (walk->node != PROFILE_ROOT)
        walk->node = node->parent;
    return walk->node != PROFILE_ROOT;
}

static int compare_threads(const void *a, const void *b, void *context)
{
    const struct profile_thread *threads = context;
    const struct profile_thread *left = &threads[*(const uint32_t *)a];
    const struct profile_thread *right = &threads[*(const uint32_t *)b];
    static const enum thread_state order[] = {STATE_CPU, STATE_RUNQUEUE, STATE_UNINTERRUPTIBLE};

    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (left->ledger_ns[order[i]] != right->ledger_ns[order[i]])
            return COMPARE(right->ledger_ns[order[i]], left->ledger_ns[order[i]]);
    return left->tid != right->tid ? COMPARE(left->tid, right->tid) : COMPARE(left, right);
}

uint32_t *profile_busiest_threads(const struct profile *profile)
{
    uint32_t *order = calloc(profile->threads.len + 1, sizeof(*order));

    if (!order)
        return NULL;
    for (uint32_t i = 0; i < profile->threads.len; i++)
        order[i] = i;
    qsort_r(order, profile->threads.len, sizeof(*order), compare_threads, profile->threads.items);
    return order;
}

bool thread_is_idle(const struct profile_thread *thread)
{
    return !thread->ledger_ns[STATE_CPU] && !thread->ledger_ns[STATE_RUNQUEUE] &&
           !thread->sampled_ns[STATE_CPU];
}

const char *process_host(const struct profile *profile, const struct profile_process *process)
{
    return profile->by_host ? profile->hosts.items[process->host_index].name : NULL;
}

int profile_count_ids(const struct profile *profile, size_t *processes, size_t *threads)
{
    CLEANUP(map_free) struct map pids = MAP_OF(uint32_t[2], char);
    CLEANUP(map_free) struct map tids = MAP_OF(uint32_t[3], char);

    array_each (thread, &profile->threads) {
        const struct profile_process *process = &profile->processes.items[thread->process];
        const uint32_t key[] = {process->host_index, process->pid, thread->tid};

        if (!map_put(&pids, key, NULL) || !map_put(&tids, key, NULL))
            return -ENOMEM;
    }
    *processes = pids.len;
    *threads = tids.len;
    return 0;
}

struct clock_words profile_clock_words(const struct profile *profile)
{
    if (!profile->started_unix_ns || profile->paused_ns)
        return (struct clock_words){""};
    return clock_range_words(profile->started_unix_ns + profile->start_ns,
                             profile->started_unix_ns + profile->end_ns);
}

struct clock_words profile_moment_words(const struct profile *profile, int64_t ns)
{
    struct clock_words words;

    if (profile->started_unix_ns && !profile->paused_ns && profile->end_ns > 60 * NS_PER_S)
        return clock_time_words(profile->started_unix_ns + ns);
    (void)snprintf(words.text, sizeof(words.text), "%s", time_words(ns).text);
    return words;
}
