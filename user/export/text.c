/* The text summary: on one screen, where the time went and how far to trust that. */
#include "export/text_page.h"
#include "profile/query.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define USUAL_WIDTH 100
#define LEAST_WIDTH 80
#define TARGET_SIZE 100

static void put_title(const struct text_page *page, size_t processes, size_t threads)
{
    const struct profile *profile = page->profile;
    const char *cgroup = common_cgroup(profile);
    struct sentence title = {.used = 0};
    char target[TEXT_MAX];

    text_clean(target, page->options->width ? TARGET_SIZE : TEXT_MAX, profile->target, TEXT_MAX);
    sentence_add(&title, "%s of %s", time_words(profile->duration_ns).text,
                 *target ? target : "a recording");
    if (profile->view.from_ns || profile->view.has_to)
        sentence_add(&title, ", from %s to %s", time_words(profile->start_ns).text,
                     time_words(profile->end_ns).text);
    if (profile->recordings > 1)
        sentence_add(&title, ", in %zu recordings", profile->recordings);
    sentence_add(&title, ": %zu %s%s%s in %zu process%s, sampled at %" PRId64 " Hz", threads,
                 profile->view.tasks ? "kind" : "thread", plural((int64_t)threads),
                 profile->view.tasks ? " of task" : "", processes, processes == 1 ? "" : "es",
                 profile->frequency_hz);
    if (profile->view.mode != MODE_WALL)
        sentence_add(&title, "; stacks are for --mode %s", view_mode_name(profile->view.mode));
    page_wrap(page, "", title.text);

    struct sentence place = {.used = 0};
    sentence_add(&place, "%s", profile_clock_words(profile).text);
    if (cgroup && cgroup_tells(cgroup)) {
        const char *name = profile->processes.items[0].cgroup_title;

        sentence_add(&place, "%scgroup %s", place.used ? ", " : "",
                     text_ends_with(cgroup, name) ? cgroup : name);
    }
    if (place.used)
        page_wrap(page, "", place.text);
}

static int64_t idle_ns(const struct profile *profile, enum thread_state state)
{
    int64_t ns = 0;

    array_each (thread, &profile->threads)
        ns += thread_is_idle(thread) ? thread->ledger_ns[state] : 0;
    return ns;
}

static void put_states(const struct text_page *page)
{
    static const char *const meanings[STATE_COUNT] = {"running", "waiting for a CPU", "blocked",
                                                      "blocked, often on disk"};
    const struct profile *profile = page->profile;
    double wall = (double)wall_ns(profile->ledger_ns);

    page_heading(
        page, "%s by state (%s)", profile->view.critical_path ? "Critical path" : "Thread time",
        profile->quality.ledger_estimated || profile->view.critical_path ? "estimated" : "exact");
    for (int state = 0; state < STATE_COUNT; state++) {
        double ns = (double)profile->ledger_ns[state];
        (void)fprintf(page->out, "  %-15s %8s %6s  %s", state_name(state),
                      time_words(profile->ledger_ns[state]).text, share_words(ns, wall).text,
                      meanings[state]);
        if (state == STATE_CPU && profile->duration_ns)
            (void)fprintf(page->out, ": %.2f CPUs on average", ns / (double)profile->duration_ns);
        if (state == STATE_SLEEP && idle_ns(profile, state))
            (void)fprintf(page->out, ": %s in threads that never ran",
                          time_words(idle_ns(profile, state)).text);
        (void)fputc('\n', page->out);
    }
}

static int put_programs(const struct text_page *page)
{
    const struct profile *profile = page->profile;
    CLEANUP(ranking_free) struct ranking programs = {0};

    array_each (thread, &profile->threads)
        ranking_add(&programs, profile->processes.items[thread->process].name,
                    thread->ledger_ns[STATE_CPU]);
    return programs.entries.len == 1 && !programs.failed
               ? 0
               : page_rank(page, "  cpu by program: ", &programs);
}

static int put_hosts(const struct text_page *page)
{
    CLEANUP(ranking_free) struct ranking running = {0};
    CLEANUP(ranking_free) struct ranking waiting = {0};

    if (!page->profile->by_host)
        return 0;
    array_each (host, &page->profile->hosts) {
        ranking_add(&running, host->name, host->ledger_ns[STATE_CPU]);
        ranking_add(&waiting, host->name, off_cpu_ns(host->ledger_ns));
    }
    return page_rank(page, "  cpu by host: ", &running)
               ?: page_rank(page, "  off-CPU by host: ", &waiting);
}

static int put_cgroups(const struct text_page *page)
{
    const struct profile *profile = page->profile;
    CLEANUP(ranking_free) struct ranking running = {0};
    CLEANUP(ranking_free) struct ranking queued = {0};

    if (profile->view.by != BY_CGROUP)
        return 0;
    array_each (thread, &profile->threads) {
        const char *title = profile->processes.items[thread->process].cgroup_title;

        ranking_add(&running, title, thread->ledger_ns[STATE_CPU]);
        ranking_add(&queued, title, thread->ledger_ns[STATE_RUNQUEUE]);
    }
    return page_rank(page, "  cpu by cgroup: ", &running)
               ?: page_rank(page, "  runqueue by cgroup: ", &queued);
}

/* What a function spends in the C library and the kernel is its own here, as its waits are. */
static int put_running(const struct text_page *page)
{
    const struct profile *profile = page->profile;
    CLEANUP(ranking_free) struct ranking functions = {0};

    for (uint32_t i = PROFILE_ROOT + 1; i < profile->nodes.len; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        uint32_t named = page->sites[i].named ?: page->sites[i].own;

        if (node->state == STATE_CPU && node->self_ns && named != PROFILE_ROOT)
            ranking_add(&functions, page_frame_of(page, named)->brief, node->self_ns);
    }
    return page_rank(page, "  running in: ", &functions);
}

/* Kept apart, or a pool of spare threads would make any program look blocked on locks. */
static int put_wait_classes(const struct text_page *page, bool idle)
{
    CLEANUP(ranking_free) struct ranking classes = {0};

    array_each (thread, &page->profile->threads)
        for (int i = WAIT_NONE + 1; i < WAIT_CLASS_COUNT && thread_is_idle(thread) == idle; i++)
            ranking_add(&classes, wait_class_name(i), thread->wait_ns[i]);
    return page_rank(page, idle ? "  never ran:  " : "  blocked on: ", &classes);
}

/* Activities that the user named are listed even with no time, since that is an answer too. */
static bool is_users(const struct view *view, const char *name)
{
    for (size_t i = 0; i < view->activity_count; i++)
        if (strncmp(view->activities[i], name, strlen(name)) == 0 &&
            view->activities[i][strlen(name)] == '=')
            return true;
    return false;
}

static int put_sampled(const struct text_page *page)
{
    const struct profile *profile = page->profile;
    struct sentence list = {.used = 0};

    if (!profile->quality.samples)
        return 0;
    page_heading(page, "Where it went (sampled)");
    if (put_running(page) < 0 || put_wait_classes(page, false) < 0 ||
        put_wait_classes(page, true) < 0)
        return -ENOMEM;
    array_each (activity, &profile->activities)
        if (activity->ns || is_users(&profile->view, activity->name))
            list_time(&list, activity->name, activity->ns);
    if (list.used)
        page_wrap(page, "  activities: ", list.text);
    return 0;
}

void page_quality(const struct text_page *page)
{
    page_heading(page, "Data quality");
    array_each (remark, &page->profile->quality.remarks) {
        bool marked = remark->warning && page->options->colour;
        if (remark->warning && page->options->warnings_follow)
            continue;
        (void)fputs(marked ? "\033[33m" : "", page->out);
        page_wrap(page, remark->warning ? "  ! " : "  - ", remark->text);
        (void)fputs(marked ? "\033[0m" : "", page->out);
    }
}

struct text_page page_begin(const struct profile *profile, const struct export_options *options,
                            const struct call_site *sites, FILE *out)
{
    int width = options->width ? MAX((int)options->width, LEAST_WIDTH) : 0;

    return (struct text_page){
        profile, options, sites, out, width ?: UNLIMITED_WIDTH, width ?: USUAL_WIDTH};
}

int export_text(const struct profile *profile, const struct export_options *options, FILE *out,
                struct error *error)
{
    CLEANUP(free_p) struct call_site *sites = profile_sites(profile);
    struct text_page page = page_begin(profile, options, sites, out);
    size_t processes, threads;

    if (!sites || profile_count_ids(profile, &processes, &threads) < 0)
        return error_system(error, ENOMEM, "can't write the summary");
    put_title(&page, processes, threads);
    if (profile->threads.len && profile->view.tasks) {
        if (page_tasks(&page) < 0 || page_functions(&page) < 0 || page_task_waits(&page) < 0)
            return error_system(error, ENOMEM, "can't write the summary");
    } else if (profile->threads.len) {
        put_states(&page);
        if (put_hosts(&page) < 0 || put_cgroups(&page) < 0 || put_programs(&page) < 0 ||
            put_sampled(&page) < 0 || page_path(&page) < 0 || page_threads(&page) < 0 ||
            page_functions(&page) < 0 || page_waits(&page) < 0 || page_stalls(&page) < 0 ||
            page_task_waits(&page) < 0)
            return error_system(error, ENOMEM, "can't write the summary");
    }
    page_quality(&page);
    return 0;
}
