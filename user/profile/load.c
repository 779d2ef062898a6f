/* Reads the recordings of a plan into a profile. */
#include "base/clock.h"
#include "profile/frames.h"
#include "profile/loader.h"
#include "profile/mismatch.h"
#include "profile/plan.h"
#include "profile/profile.h"
#include "profile/quality.h"
#include "profile/remarks.h"
#include "profile/source.h"
#include "profile/sums.h"

#include <errno.h>
#include <string.h>

#define TRIES 3
/* Recordings that are no further apart are one stretch of time. */
#define SEAM_NS (10 * NS_PER_MS)

/* Spans arrive in the order of their starts. */
static int add_span(struct profile *profile, struct profile_span span)
{
    bool apart = !profile->spans.len || span.start_ns > profile->end_ns;

    if (!profile->spans.len)
        profile->start_ns = profile->end_ns = span.start_ns;
    profile->end_ns = MAX(profile->end_ns, span.end_ns);
    if (apart)
        return array_add(&profile->spans, span);
    profile->spans.items[profile->spans.len - 1].end_ns = profile->end_ns;
    return 0;
}

/* Recordings of different hosts may well be of the same minutes. */
static int check_overlap(struct profile *profile, const char *host, struct profile_span span)
{
    int64_t *end = map_put(&profile->loader->host_ends, (const void *)&host, NULL);

    if (!end)
        return -ENOMEM;
    bool overlaps = span.start_ns < *end;
    *end = MAX(*end, span.end_ns);
    if (!overlaps || is_imported(&profile->origin))
        return 0;
    return quality_add_note(profile, true,
                            "the recordings overlap in time, so a thread that is in several of "
                            "them counts more than once");
}

static int read_recording(struct profile *profile, const struct plan *plan,
                          struct recording *recording, struct error *error)
{
    CLEANUP(store_reader_free_p) struct store_reader *reader = NULL;
    CLEANUP(source_free_p) struct source *source = NULL;
    int64_t offset = recording->started_unix_ns - profile->started_unix_ns;

    if (plan->from_ns >= plan->to_ns || offset >= plan->to_ns ||
        (plan->from_ns && offset + recording->duration_ns <= plan->from_ns))
        return 0;
    int result = plan_open(profile, recording, &reader, error);
    if (!reader)
        return result;
    source = source_new(profile);
    if (!source)
        return -ENOMEM;
    store_reader_use_namer(reader, profile->view.namer);
    source->offset_ns = offset;
    source->from_ns = MAX(0, plan->from_ns - offset);
    source->to_ns = plan->to_ns - offset;
    source->path_last_tid = recording->path_last_tid;
    result = source_read(source, reader);
    if (result < 0)
        return result;
    recording->path_first_tid = source->path_first_tid;
    struct profile_span span = {offset + source->from_ns,
                                offset + MIN(source->to_ns, source->info.duration_ns)};
    span.end_ns = MAX(span.start_ns, span.end_ns);
    result = profile->loader->probing ? 0 : check_overlap(profile, source->host, span);
    return result < 0 ? result : add_span(profile, span);
}

static int read_all(struct profile *profile, const struct plan *plan, bool probing,
                    struct error *error)
{
    profile_clear_times(profile);
    profile->loader->probing = probing;
    array_each (recording, &plan->recordings) {
        int result = read_recording(profile, plan, recording, error);
        if (result < 0)
            return result;
    }
    return 0;
}

static bool follows_at_once(const struct recording *before, const struct recording *after)
{
    return before->host == after->host &&
           llabs(after->started_unix_ns - before->started_unix_ns - before->duration_ns) <= SEAM_NS;
}

/*
 * A wait that spans two of a monitor's recordings has its waker only in the later one. So a
 * critical path is first traced from the last recording back, to learn where it leaves each.
 */
static int join_paths(const struct profile *profile, const struct view *view, struct plan *plan,
                      struct error *error)
{
    int result = 0;

    for (size_t i = plan->recordings.len; result == 0 && i-- > 1;) {
        CLEANUP(profile_free_p) struct profile *trial = NULL;
        struct recording *later = &plan->recordings.items[i];

        if (!follows_at_once(later - 1, later))
            continue;
        result = profile_new(view, &trial, error);
        if (result < 0)
            break;
        trial->started_unix_ns = profile->started_unix_ns;
        result = read_recording(trial, plan, later, error);
        later[-1].path_last_tid = later->path_first_tid;
    }
    return result;
}

static int load(const char *const *paths, size_t count, const struct view *view, bool ledger_only,
                struct profile **out, struct error *error)
{
    CLEANUP(profile_free_p) struct profile *profile = NULL;
    CLEANUP(plan_free) struct plan plan = {0};

    int result = profile_new(view, &profile, error);
    if (result == 0)
        result = plan_make(profile, paths, count, &plan, error);
    if (result == 0 && view->critical_path)
        result = join_paths(profile, view, &plan, error);
    if (result == 0 && (view->hide_idle || ledger_only))
        result = read_all(profile, &plan, true, error);
    if (result == 0 && !ledger_only)
        result = read_all(profile, &plan, false, error);
    if (result == 0)
        result = profile_drop_unused_threads(profile);
    if (result < 0)
        return result;
    profile_add_up(profile);
    result = frames_label(profile) ?: quality_review(profile);
    if (result == 0)
        *out = TAKE(profile);
    return result;
}

static bool has_filter(const struct view *view)
{
    return view->pid_count || view->tid_count || view->comm || view->cgroup ||
           view_has_window(view) || view->hide_idle;
}

int profile_load(const char *const *paths, size_t count, const struct view *view,
                 struct profile **out, struct error *error)
{
    CLEANUP(profile_free_p) struct profile *profile = NULL;

    int result = load(paths, count, view, false, &profile, error);
    /* A monitor that thins its files replaces them with one of another name. */
    for (int tries = 1; result == 0 && profile->loader->lost_a_file && tries < TRIES; tries++) {
        profile_free(TAKE(profile));
        result = load(paths, count, view, false, &profile, error);
    }
    if (result == 0 && !profile->threads.len && has_filter(view) && !view->may_be_empty &&
        !view->tasks) {
        profile_free(TAKE(profile));
        result = load(paths, count, &(struct view){0}, true, &profile, error);
        if (result == 0)
            return explain_mismatch(view, profile, error);
    }
    if (result == -ETIME)
        return error_set(error, EINVAL,
                         "a pattern backtracks too much; write it without a repeat in a repeat");
    if (result == -ENOMEM)
        return error_set(error, ENOMEM,
                         "not enough memory for the profile; narrow it with --from, --to or -p");
    if (result == 0)
        *out = TAKE(profile);
    return result;
}
