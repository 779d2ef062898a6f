/* The summary's table of threads, from the ledger. */
#include "export/text_page.h"
#include "profile/query.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define THREAD_ROWS 4
#define NUMBER_COLUMNS 47

const char *common_cgroup(const struct profile *profile)
{
    const char *cgroup = profile->processes.len ? profile->processes.items[0].cgroup : "";

    array_each (process, &profile->processes)
        if (strcmp(process->cgroup, cgroup) != 0)
            return NULL;
    return cgroup;
}

bool cgroup_tells(const char *cgroup)
{
    return cgroup[0] && cgroup[1] && strncmp(text_basename(cgroup), "session-", 8) != 0;
}

static void put_numbers(const struct text_page *page, const int64_t *ns, int64_t switches)
{
    for (int state = 0; state < STATE_COUNT; state++)
        (void)fprintf(page->out, "%9s", cell_words(ns[state]).text);
    (void)fprintf(page->out, " %8" PRId64 "  ", switches);
}

/* Ends the thread's line, which has `room` columns left. */
static void put_activities(const struct text_page *page, const struct profile_thread *thread,
                           int room)
{
    const struct profile *profile = page->profile;
    struct sentence list = {.used = 0};

    for (size_t i = 0; i < profile->activities.len && profile->threads.len > 1; i++)
        if (thread->activity_ns[i])
            list_time(&list, profile->activities.items[i].name, thread->activity_ns[i]);
    if (text_columns(list.text) + 2 <= room || !list.used) {
        (void)fprintf(page->out, "%s%s\n", list.used ? ": " : "", list.text);
        return;
    }
    (void)fputc('\n', page->out);
    page_wrap(page, "      of which ", list.text);
}

static void put_thread(const struct text_page *page, const struct profile_thread *thread,
                       bool with_cgroup)
{
    const struct profile_process *process = &page->profile->processes.items[thread->process];
    struct sentence name = {.used = 0};
    int room = page->width - NUMBER_COLUMNS;

    bool several = page->profile->processes.len > 1;
    bool is_first = thread->tid == process->pid && strcmp(thread->comm, process->comm) == 0;
    const char *host = process_host(page->profile, process);
    if (host)
        sentence_add(&name, "%s / ", host);
    if (several && !is_first)
        sentence_add(&name, "%s (%u) / ", process->name, process->pid);
    sentence_add(&name, "%s (%u)", several && is_first ? process->name : thread->name, thread->tid);
    if (with_cgroup && cgroup_tells(process->cgroup))
        sentence_add(&name, " in %s", process->cgroup_title);
    put_numbers(page, thread->ledger_ns, thread->switches);
    put_activities(page, thread,
                   page->text_width - NUMBER_COLUMNS - page_fit(page, name.text, room));
}

struct thread_group {
    int64_t count, ns[STATE_COUNT], switches;
};

static void put_group(const struct text_page *page, const struct thread_group *group,
                      const char *before, const char *after)
{
    if (!group->count)
        return;
    put_numbers(page, group->ns, group->switches);
    (void)fprintf(page->out, "%" PRId64 " %sthread%s%s\n", group->count, before,
                  plural(group->count), after);
}

int page_threads(const struct text_page *page)
{
    const struct profile *profile = page->profile;
    CLEANUP(free_p) uint32_t *order = profile_busiest_threads(profile);
    struct thread_group rest = {0}, idle = {0};
    bool with_cgroups = !common_cgroup(profile);
    size_t active = 0;

    if (!order)
        return -ENOMEM;
    array_each (thread, &profile->threads)
        active += !thread_is_idle(thread);
    /* "1 more thread" would take the line that can name it. */
    size_t rows = page_rows(page, THREAD_ROWS);
    rows += active - 1 == rows;
    page_heading(page, "%9s%9s%9s%9s%9s  Busiest threads", "cpu", "runqueue", "sleep", "uninter.",
                 "switches");
    for (size_t i = 0; i < profile->threads.len; i++) {
        const struct profile_thread *thread = &profile->threads.items[order[i]];
        struct thread_group *group = thread_is_idle(thread) ? &idle : &rest;

        if (group == &rest && rows) {
            put_thread(page, thread, with_cgroups);
            rows--;
            continue;
        }
        group->count++;
        group->switches += thread->switches;
        for (int state = 0; state < STATE_COUNT; state++)
            group->ns[state] += thread->ledger_ns[state];
    }
    put_group(page, &rest, "more ", "");
    put_group(page, &idle, "", " that never ran");
    return 0;
}
