#include "profile/profile.h"

#include "base/regex.h"
#include "profile/labels.h"
#include "profile/loader.h"
#include "profile/source.h"
#include "profile/stalls.h"

#include <errno.h>

int view_check(const struct view *view, struct error *error)
{
    CLEANUP(activities_free_p) struct activities *activities = NULL;
    CLEANUP(regex_free_p) struct regex *comm = NULL;
    CLEANUP(regex_free_p) struct regex *cgroup = NULL;

    if (view->has_to && !view->from_clock.text && (view->from_ns < 0) == (view->to_ns < 0) &&
        view->to_ns <= view->from_ns)
        return error_set(error, EINVAL, "--to must be later than --from");
    if (view->tasks && (view->causes || view->critical_path))
        return error_set(
            error, EINVAL,
            "--causes and --critical-path follow threads, so they can't go with --tasks");
    return (view->comm ? regex_new("--comm", view->comm, &comm, error) : 0)
               ?: (view->cgroup ? regex_new("--cgroup", view->cgroup, &cgroup, error) : 0) ?: activities_new(view, &activities, error);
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
    tallies_init(&loader->tallies);
    loader->task_labels = MAP_OF(const char *, uint32_t);
    loader->stalls = MAP_OF(uint32_t[2], uint32_t);
    loader->children = MAP_OF(uint64_t, uint32_t);
    loader->losses = loader->notes = MAP_OF(const char *, uint32_t);
    for (int state = 0; state < STATE_COUNT; state++)
        loader->state_frames[state] = PROFILE_NONE;

    int result = activities_new(view, &loader->activities, error);
    if (result == 0 && view->comm)
        result = regex_new("--comm", view->comm, &loader->comm, error);
    if (result == 0 && view->cgroup)
        result = regex_new("--cgroup", view->cgroup, &loader->cgroup, error);
    if (result == 0)
        result = wait_rules_init(&loader->waits);
    if (result == 0)
        result = stalls_init(profile) ?: add_fixed_parts(profile);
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
    map_free(&loader->task_labels);
    map_free(&loader->stalls);
    patterns_free(&loader->callbacks);
    map_free(&loader->losses);
    map_free(&loader->notes);
    map_free(&loader->host_ends);
    array_free(&loader->extras);
    array_free(&loader->path);
    array_free(&loader->notes_in_order);
    coverage_free(&loader->coverage);
    tallies_free(&loader->tallies);
    regex_free(loader->comm);
    regex_free(loader->cgroup);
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
    array_free(&profile->revisions);
    array_free(&profile->links);
    array_free(&profile->slices);
    array_free(&profile->task_labels);
    array_free(&profile->stalls);
    array_free(&profile->quality.processes);
    array_free(&profile->quality.losses);
    array_free(&profile->quality.remarks);
    free(profile);
}
