/* Finds the recordings to read, places them on one clock, and reads those in the window. */
#include "base/text.h"
#include "profile/frames.h"
#include "profile/loader.h"
#include "profile/mismatch.h"
#include "profile/profile.h"
#include "profile/quality.h"
#include "profile/remarks.h"
#include "profile/source.h"
#include "profile/sums.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

struct recording {
    const char *path;
    const char *host; /* interned */
    bool in_folder;   /* it may vanish, or be unreadable, without spoiling the rest */
    int64_t started_unix_ns, duration_ns;
};

struct plan {
    ARRAY(struct recording) recordings; /* by their start */
    int64_t from_ns, to_ns;             /* to_ns is INT64_MAX for the end, which may yet move */
};

static void plan_free(struct plan *plan)
{
    array_free(&plan->recordings);
}

/* Leaves *reader NULL for a file in a folder that is passed over. */
static int open_recording(struct profile *profile, const struct recording *recording,
                          struct store_reader **reader, struct error *error)
{
    struct error cause = {""};
    int result = store_reader_open(recording->path, reader, &cause);

    if (result == 0)
        return 0;
    if (!recording->in_folder || result == -ENOMEM) {
        *error = cause;
        return result;
    }
    if (result == -ENOENT || result == -ENODATA)
        return 0;
    profile->loader->last_skipped = cause;
    return quality_add_note(profile, true, "left out of the profile: %s", cause.text);
}

static int plan_file(struct profile *profile, struct plan *plan, struct recording recording,
                     struct error *error)
{
    CLEANUP(store_reader_free_p) struct store_reader *reader = NULL;

    if (!recording.path)
        return -ENOMEM;
    int result = open_recording(profile, &recording, &reader, error);
    if (!reader)
        return result;
    const struct store_info *info = store_reader_info(reader);
    /* Before its first commit, a recording doesn't know when it started. */
    if (recording.in_folder && !info->duration_ns && !info->finished)
        return 0;
    recording.started_unix_ns = info->started_unix_ns;
    recording.duration_ns = info->duration_ns;
    recording.host = strtab_intern(&profile->loader->texts, info->host);
    if (!recording.host)
        return -ENOMEM;
    profile->by_host |= plan->recordings.len && recording.host != plan->recordings.items[0].host;
    return array_add(&plan->recordings, recording);
}

static int plan_folder(struct profile *profile, struct plan *plan, const char *path,
                       struct error *error)
{
    DIR *folder = opendir(path);
    size_t before = plan->recordings.len;
    int result = 0;

    if (!folder)
        return error_system(error, errno, "can't read %s", path);
    for (const struct dirent *entry; result == 0 && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.' || !text_ends_with(entry->d_name, STORE_ENDING))
            continue;
        struct recording recording = {.path = profile_format(profile, "%s/%s", path, entry->d_name),
                                      .in_folder = true};
        result = plan_file(profile, plan, recording, error);
    }
    closedir(folder);
    if (result < 0 || plan->recordings.len > before)
        return result;
    if (profile->loader->last_skipped.text[0])
        return error_set(error, EBADMSG, "%s", profile->loader->last_skipped.text);
    return error_set(error, ENODATA, "the folder %s holds no recordings (*" STORE_ENDING ")", path);
}

static int compare_starts(const void *a, const void *b)
{
    const struct recording *left = a, *right = b;
    int order = COMPARE(left->started_unix_ns, right->started_unix_ns);

    return order ? order : strcmp(left->path, right->path);
}

static int make_plan(struct profile *profile, const char *const *paths, size_t count,
                     struct plan *plan, struct error *error)
{
    const struct view *view = &profile->view;
    int64_t end = 0;

    for (size_t i = 0; i < count; i++) {
        struct stat status;
        int result = stat(paths[i], &status) == 0 && S_ISDIR(status.st_mode)
                         ? plan_folder(profile, plan, paths[i], error)
                         : plan_file(profile, plan, (struct recording){.path = paths[i]}, error);
        if (result < 0)
            return result;
    }
    array_sort(&plan->recordings, compare_starts);
    if (!plan->recordings.items)
        return error_set(error, EINVAL, "no recording was named");
    profile->started_unix_ns = plan->recordings.items[0].started_unix_ns;
    array_each (recording, &plan->recordings)
        end = MAX(end,
                  recording->started_unix_ns - profile->started_unix_ns + recording->duration_ns);
    plan->from_ns = view->from_ns < 0 ? MAX(0, end + view->from_ns) : view->from_ns;
    plan->to_ns = !view->has_to ? INT64_MAX : view->to_ns < 0 ? end + view->to_ns : view->to_ns;
    return 0;
}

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
    if (!overlaps)
        return 0;
    return quality_add_note(profile, true,
                            "the recordings overlap in time, so a thread that is in several of "
                            "them counts more than once");
}

static int read_recording(struct profile *profile, const struct plan *plan,
                          const struct recording *recording, struct error *error)
{
    CLEANUP(store_reader_free_p) struct store_reader *reader = NULL;
    CLEANUP(source_free_p) struct source *source = NULL;
    int64_t offset = recording->started_unix_ns - profile->started_unix_ns;

    if (plan->from_ns >= plan->to_ns || offset >= plan->to_ns ||
        (plan->from_ns && offset + recording->duration_ns <= plan->from_ns))
        return 0;
    int result = open_recording(profile, recording, &reader, error);
    if (!reader)
        return result;
    source = source_new(profile);
    if (!source)
        return -ENOMEM;
    store_reader_use_namer(reader, profile->view.namer);
    source->offset_ns = offset;
    source->from_ns = MAX(0, plan->from_ns - offset);
    source->to_ns = plan->to_ns - offset;
    result = source_read(source, reader);
    if (result < 0)
        return result;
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

static int load(const char *const *paths, size_t count, const struct view *view, bool ledger_only,
                struct profile **out, struct error *error)
{
    CLEANUP(profile_free_p) struct profile *profile = NULL;
    CLEANUP(plan_free) struct plan plan = {0};

    int result = profile_new(view, &profile, error);
    if (result == 0)
        result = make_plan(profile, paths, count, &plan, error);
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
    return view->pid_count || view->tid_count || view->comm || view->from_ns || view->has_to ||
           view->hide_idle;
}

int profile_load(const char *const *paths, size_t count, const struct view *view,
                 struct profile **out, struct error *error)
{
    CLEANUP(profile_free_p) struct profile *profile = NULL;

    int result = load(paths, count, view, false, &profile, error);
    if (result == 0 && !profile->threads.len && has_filter(view) && !view->may_be_empty) {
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
