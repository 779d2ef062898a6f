#include "profile/origins.h"

#include <errno.h>
#include <string.h>

bool origins_agree(const struct origin *a, const struct origin *b)
{
    return is_imported(a) == is_imported(b) && a->unit == b->unit &&
           (a->holds & HOLDS_PATHS) == (b->holds & HOLDS_PATHS) &&
           strcmp(a->measure, b->measure) == 0;
}

struct origin_words origin_words(const struct origin *origin)
{
    struct origin_words words = {"dwell's own recording"};

    if (is_imported(origin))
        (void)snprintf(words.text, sizeof(words.text), "%s (%s)", origin->format, origin->measure);
    return words;
}

int profile_add_origin(struct profile *profile, const struct origin *origin, bool is_first,
                       struct error *error)
{
    if (is_first)
        profile->origin = is_imported(origin) ? *origin : (struct origin){0};
    else if ((is_imported(origin) || is_imported(&profile->origin)) &&
             !origins_agree(&profile->origin, origin))
        return error_set(error, EINVAL,
                         "%s and %s don't measure the same, so they can't be added up",
                         origin_words(&profile->origin).text, origin_words(origin).text);
    else
        /* Each file's times count from its own start. */
        profile->origin.holds &= origin->holds & ~(unsigned)HOLDS_ORDER;
    return 0;
}

int profile_check_origin(struct profile *profile, struct error *error)
{
    const struct origin *origin = &profile->origin;
    struct view *view = &profile->view;
    bool has_threads = origin_holds(origin, HOLDS_THREADS);
    const struct {
        bool refused;
        const char *option, *lack;
    } needs[] = {
        {view->mode != MODE_WALL, "--mode", "threads' states"},
        {view->hide_idle, "--hide-idle", "threads' states"},
        {view->causes, "--causes", "waits"},
        {view->critical_path, "--critical-path", "waits"},
        {view->wakers, "--wakers", "waits"},
        {view->tasks, "--tasks", "tasks"},
        {view->cgroup || view->by == BY_CGROUP, "a view by cgroup", "cgroups"},
        {view->by == BY_HOST, "--by host", "hosts"},
        {view_has_window(view) && !origin_holds(origin, HOLDS_ORDER), "a window", "time order"},
        {!has_threads && (view->pid_count || view->tid_count || view->comm ||
                          view->by == BY_PROCESS || view->by == BY_THREAD),
         "a view by process or thread", "processes or threads"},
    };

    for (size_t i = 0; is_imported(origin) && i < COUNT_OF(needs); i++)
        if (needs[i].refused)
            return error_set(error, ENOTSUP, "%s doesn't apply: dwell gets no %s from %s",
                             needs[i].option, needs[i].lack, origin_words(origin).text);
    if (!has_threads)
        view->by = BY_NONE;
    return 0;
}
