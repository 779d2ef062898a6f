#include "profile/mismatch.h"

#include "base/text.h"
#include "profile/query.h"
#include "profile/words.h"

#include <errno.h>

/* Bytes, so that an error has room for the end of the sentence. */
#define LONGEST_LIST 650
#define LISTED 8

static void append_ids(struct sentence *text, const char *option, const uint32_t *ids, size_t count)
{
    for (size_t i = 0; i < MIN(count, 4); i++)
        sentence_add(text, "%s%u", i ? "," : option, ids[i]);
    if (count > 4)
        sentence_add(text, ",...");
}

static void append_time(struct sentence *text, const char *option, int64_t ns)
{
    sentence_add(text, " %s %s%s", option, ns < 0 ? "-" : "", time_words(llabs(ns)).text);
}

static void append_filters(struct sentence *text, const struct view *view)
{
    append_ids(text, " -p ", view->pids, view->pid_count);
    append_ids(text, " -t ", view->tids, view->tid_count);
    if (view->comm)
        sentence_add(text, " --comm '%.60s'", view->comm);
    if (view->cgroup)
        sentence_add(text, " --cgroup '%.60s'", view->cgroup);
    if (view->from_clock.text)
        sentence_add(text, " --from '%.40s'", view->from_clock.text);
    if (view->to_clock.text)
        sentence_add(text, " --to '%.40s'", view->to_clock.text);
    if (view->from_ns)
        append_time(text, "--from", view->from_ns);
    if (view->has_to)
        append_time(text, "--to", view->to_ns);
    if (view->hide_idle)
        sentence_add(text, " --hide-idle");
}

static void append_holdings(struct sentence *text, const struct view *view,
                            const struct profile *profile)
{
    bool threads = view->tid_count || (view->comm && profile->processes.len < LISTED);
    CLEANUP(free_p) uint32_t *order = profile_busiest_threads(profile);
    const struct profile_thread *shown[LISTED];
    size_t listed = 0, all = threads ? profile->threads.len : profile->processes.len;

    for (size_t i = 0; order && i < profile->threads.len && listed < LISTED; i++) {
        const struct profile_thread *thread = &profile->threads.items[order[i]];
        const struct profile_process *process = &profile->processes.items[thread->process];
        bool seen = false;

        for (size_t j = 0; j < listed; j++)
            seen |= shown[j]->process == thread->process &&
                    (!threads || (!view->tid_count && shown[j]->name == thread->name));
        if (seen)
            continue;
        const char *name = threads ? thread->name : process->name;
        if (listed &&
            text->used + strlen(name) + (view->cgroup ? strlen(process->cgroup_title) : 0) >
                LONGEST_LIST)
            break;
        sentence_add(text, "%s%s (pid %u", listed ? ", " : "", name, process->pid);
        if (threads)
            sentence_add(text, ", tid %u", thread->tid);
        if (view->cgroup)
            sentence_add(text, ", in %s", process->cgroup_title);
        sentence_add(text, ")");
        shown[listed++] = thread;
    }
    if (!all)
        sentence_add(text, "no threads");
    else if (all > listed)
        sentence_add(text, " and %zu more, which '-f json' lists", all - listed);
}

int explain_mismatch(const struct view *view, const struct profile *everything, struct error *error)
{
    struct sentence text = {.used = 0};

    append_filters(&text, view);
    sentence_add(&text, "; the recording spans %s", time_words(everything->end_ns).text);
    if (view_has_window(view) && *profile_clock_words(everything).text)
        sentence_add(&text, ", %s,", profile_clock_words(everything).text);
    sentence_add(&text, " and holds ");
    append_holdings(&text, view, everything);
    return error_set(error, ESRCH, "nothing matches%s", text.text);
}
