#include "profile/sums.h"

#include "profile/loader.h"

#include <errno.h>
#include <string.h>

void profile_clear_times(struct profile *profile)
{
    struct profile_loader *loader = profile->loader;
    struct profile_quality *quality = &profile->quality;

    array_each (node, &profile->nodes)
        node->self_ns = node->self_samples = node->idle_ns = node->has_class = 0;
    array_each (thread, &profile->threads)
        *thread = (struct profile_thread){.process = thread->process,
                                          .tid = thread->tid,
                                          .name = thread->name,
                                          .comm = thread->comm};
    profile->stalls.len = 0;
    map_clear(&loader->stalls);
    coverage_clear(&loader->coverage, profile);
    profile->samples.len = profile->slices.len = profile->spans.len = 0;
    profile->links.len = profile->revisions.len = 0;
    tallies_free(&loader->tallies);
    quality->waited_ns = quality->unknown_cause_ns = quality->estimated_cause_ns = 0;
    quality->unended_ns = 0;
    quality->complete_samples = quality->truncated_samples = 0;
    loader->sampled_ns = loader->ledger_ns = loader->lost_rows = 0;
    memset(loader->variance, 0, sizeof(loader->variance));
}

static void add_up_tree(struct profile *profile)
{
    struct profile_node *nodes = profile->nodes.items;

    array_each (node, &profile->nodes) {
        memset(node->total_ns, 0, sizeof(node->total_ns));
        node->total_ns[node->state] = node->self_ns;
        node->total_samples = node->self_samples;
    }
    for (size_t i = profile->nodes.len - 1; i > PROFILE_ROOT; i--) {
        struct profile_node *parent = &nodes[nodes[i].parent];
        for (int state = 0; state < STATE_COUNT; state++)
            parent->total_ns[state] += nodes[i].total_ns[state];
        parent->total_samples += nodes[i].total_samples;
    }
}

static void add_up_threads(struct profile *profile)
{
    memset(profile->ledger_ns, 0, sizeof(profile->ledger_ns));
    memset(profile->wait_ns, 0, sizeof(profile->wait_ns));
    profile->switches = 0;
    array_each (activity, &profile->activities)
        activity->ns = 0;
    array_each (thread, &profile->threads) {
        for (int state = 0; state < STATE_COUNT; state++)
            profile->ledger_ns[state] += thread->ledger_ns[state];
        for (int i = 0; i < WAIT_CLASS_COUNT; i++)
            profile->wait_ns[i] += thread->wait_ns[i];
        for (size_t i = 0; i < profile->activities.len; i++)
            profile->activities.items[i].ns += thread->activity_ns[i];
        profile->switches += thread->switches;
    }
}

static void add_up_hosts(struct profile *profile)
{
    array_each (host, &profile->hosts)
        *host = (struct profile_host){.name = host->name};
    array_each (thread, &profile->threads) {
        struct profile_host *host =
            &profile->hosts.items[profile->processes.items[thread->process].host_index];

        for (int state = 0; state < STATE_COUNT; state++) {
            host->ledger_ns[state] += thread->ledger_ns[state];
            host->sampled_ns[state] += thread->sampled_ns[state];
        }
        for (int i = 0; i < WAIT_CLASS_COUNT; i++)
            host->wait_ns[i] += thread->wait_ns[i];
        host->switches += thread->switches;
        host->threads++;
    }
}

static int compare_samples(const void *a, const void *b)
{
    return COMPARE(((const struct profile_sample *)a)->time_ns,
                   ((const struct profile_sample *)b)->time_ns);
}

static int compare_slices(const void *a, const void *b)
{
    return COMPARE(((const struct profile_slice *)a)->start_ns,
                   ((const struct profile_slice *)b)->start_ns);
}

void profile_add_up(struct profile *profile)
{
    add_up_tree(profile);
    add_up_threads(profile);
    add_up_hosts(profile);
    profile->duration_ns = 0;
    array_each (span, &profile->spans)
        profile->duration_ns += span->end_ns - span->start_ns;
    if (profile->loader->out_of_order)
        array_sort(&profile->samples, compare_samples);
    profile->loader->out_of_order = false;
    array_sort(&profile->slices, compare_slices);
}

static void renumber_timeline(struct profile *profile, const uint32_t *new_thread)
{
    array_each (sample, &profile->samples) {
        sample->thread = new_thread[sample->thread];
        if (sample->waker_thread != PROFILE_NONE)
            sample->waker_thread = new_thread[sample->waker_thread];
    }
    array_each (link, &profile->links)
        if (link->thread != PROFILE_NONE)
            link->thread = new_thread[link->thread];
    array_each (slice, &profile->slices)
        slice->thread = new_thread[slice->thread];
}

int profile_drop_unused_threads(struct profile *profile)
{
    CLEANUP(free_p) uint32_t *new_thread = calloc(profile->threads.len + 1, sizeof(uint32_t));
    CLEANUP(free_p) uint32_t *new_process = calloc(profile->processes.len + 1, sizeof(uint32_t));
    uint32_t threads = 0, processes = 0;

    if (!new_thread || !new_process)
        return -ENOMEM;
    for (size_t i = 0; i < profile->threads.len; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        bool used = wall_ns(thread->ledger_ns) || wall_ns(thread->sampled_ns);
        new_thread[i] = used ? threads : PROFILE_NONE;
        new_process[thread->process] |= used;
        if (used)
            profile->threads.items[threads++] = *thread;
    }
    if (threads != profile->threads.len)
        renumber_timeline(profile, new_thread);
    profile->threads.len = threads;
    for (size_t i = 0; i < profile->processes.len; i++) {
        if (!new_process[i])
            continue;
        new_process[i] = processes;
        profile->processes.items[processes++] = profile->processes.items[i];
    }
    profile->processes.len = processes;
    array_each (thread, &profile->threads)
        thread->process = new_process[thread->process];
    return 0;
}
