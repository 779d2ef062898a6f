/* A profile's life, and the sums that are made once its rows are in. */
#include "profile/profile.h"

#include "base/text.h"
#include "profile/labels.h"
#include "profile/loader.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

const char *state_name(enum thread_state state)
{
    static const char *const names[STATE_COUNT] = {"cpu", "runqueue", "sleep", "uninterruptible"};

    return names[state];
}

static int add_fixed_parts(struct profile *profile)
{
    const struct activities *activities = profile->loader->activities;
    struct profile_node root = {.parent = PROFILE_NONE,
                                .frame = PROFILE_NONE,
                                .first_child = PROFILE_NONE,
                                .next_sibling = PROFILE_NONE};

    for (size_t i = 0; i < activities_count(activities); i++) {
        struct profile_activity activity = {.name = activities_name(activities, i)};
        if (array_add(&profile->activities, activity) < 0)
            return -ENOMEM;
    }
    return array_add(&profile->nodes, root);
}

int profile_new(const struct view *view, struct profile **out, struct error *error)
{
    CLEANUP(profile_free_p) struct profile *profile = calloc(1, sizeof(*profile));

    if (!profile || !(profile->loader = calloc(1, sizeof(*profile->loader))))
        return -ENOMEM;
    struct profile_loader *loader = profile->loader;
    profile->view = *view;
    profile->target = profile->host = profile->kernel = "";
    profile->quality.named_share = 1;
    loader->host_ends = MAP_OF(const char *, int64_t);
    loader->hosts = MAP_OF(const char *, uint32_t);
    loader->builds = MAP_OF(const char *, const char *);
    loader->signatures = MAP_OF(struct function_identity, const char *);
    profile->by_host = view->by == BY_HOST;
    loader->children = MAP_OF(uint64_t, uint32_t);
    loader->losses = loader->notes = MAP_OF(const char *, uint32_t);
    for (int state = 0; state < STATE_COUNT; state++)
        loader->state_frames[state] = PROFILE_NONE;

    int result = activities_new(view, &loader->activities, error);
    if (result == 0 && view->comm) {
        result = view_compile_comm(view, &loader->comm, error);
        loader->has_comm = result == 0;
    }
    if (result == 0)
        result = wait_rules_init(&loader->waits);
    if (result == 0)
        result = add_fixed_parts(profile);
    if (result == 0)
        *out = TAKE(profile);
    return result;
}

static void loader_free(struct profile_loader *loader)
{
    if (!loader)
        return;
    source_free(loader->followed);
    free(loader->path_followed);
    strtab_free(&loader->texts);
    map_free(&loader->frames);
    map_free(&loader->children);
    map_free(&loader->modules);
    map_free(&loader->hosts);
    map_free(&loader->signatures);
    map_free(&loader->builds);
    map_free(&loader->processes);
    map_free(&loader->threads);
    map_free(&loader->losses);
    map_free(&loader->notes);
    map_free(&loader->host_ends);
    array_free(&loader->extras);
    array_free(&loader->path);
    array_free(&loader->notes_in_order);
    coverage_free(&loader->coverage);
    if (loader->has_comm)
        regfree(&loader->comm);
    activities_free(loader->activities);
    wait_rules_free(&loader->waits);
    strtab_free(&loader->remarks);
    free(loader);
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    loader_free(profile->loader);
    array_free(&profile->spans);
    array_free(&profile->modules);
    array_free(&profile->frames);
    array_free(&profile->nodes);
    array_free(&profile->hosts);
    array_free(&profile->processes);
    array_free(&profile->threads);
    array_free(&profile->activities);
    array_free(&profile->samples);
    array_free(&profile->slices);
    array_free(&profile->quality.processes);
    array_free(&profile->quality.losses);
    array_free(&profile->quality.remarks);
    free(profile);
}

const char *profile_format(struct profile *profile, const char *format, ...)
{
    char text[2 * TEXT_MAX];
    va_list args;

    va_start(args, format);
    (void)vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    return strtab_intern(&profile->loader->texts, text);
}

void profile_clear_times(struct profile *profile)
{
    struct profile_loader *loader = profile->loader;
    struct profile_quality *quality = &profile->quality;

    array_each (node, &profile->nodes)
        node->self_ns = node->self_samples = node->idle_ns = 0;
    array_each (thread, &profile->threads)
        *thread = (struct profile_thread){.process = thread->process,
                                          .tid = thread->tid,
                                          .name = thread->name,
                                          .comm = thread->comm};
    coverage_clear(profile);
    profile->samples.len = profile->slices.len = profile->spans.len = 0;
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
