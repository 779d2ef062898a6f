#include "profile/plan.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/loader.h"
#include "profile/origins.h"
#include "profile/remarks.h"
#include "profile/words.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

/* A time may be this far outside the recording, as when a script noted it just before the start. */
#define CLOCK_SLACK_NS (2 * NS_PER_S)
/* Files that are opened beyond those that their names call for, to see that the names hold. */
#define FILES_TO_SPARE 2

/*
 * A monitor's file, whose name tells when it began. A day has over a thousand, so only those near
 * the window, and at either end of their folder, are opened.
 */
struct dated_file {
    const char *folder; /* compared by address */
    int64_t unix_ns;    /* no later than its start */
    bool opened;
    size_t recording; /* its index in the plan, plus 1; 0 if it was passed over */
    char name[sizeof("20260131T235959.999Z-01234567" STORE_ENDING)];
};

void plan_free(struct plan *plan)
{
    array_free(&plan->recordings);
    array_free(&plan->dated);
}

int plan_open(struct profile *profile, const struct recording *recording,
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
    profile->loader->lost_a_file |= result == -ENOENT;
    if (result == -ENOENT || result == -ENODATA)
        return 0;
    profile->loader->last_skipped = cause;
    return quality_add_note(profile, true, "left out of the profile: %s", cause.text);
}

static int add_file(struct profile *profile, struct plan *plan, struct recording recording,
                    struct error *error)
{
    CLEANUP(store_reader_free_p) struct store_reader *reader = NULL;

    if (!recording.path)
        return -ENOMEM;
    int result = plan_open(profile, &recording, &reader, error);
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
    plan->paused |= info->paused_ns > 0;
    profile->by_host |= plan->recordings.len && recording.host != plan->recordings.items[0].host;
    return profile_add_origin(profile, &info->origin, !plan->recordings.len, error)
               ?: array_add(&plan->recordings, recording);
}

static int add_from_folder(struct profile *profile, struct plan *plan, const char *folder,
                           const char *name, struct error *error)
{
    struct recording recording = {.path = profile_format(profile, "%s/%s", folder, name),
                                  .in_folder = true};

    return add_file(profile, plan, recording, error);
}

static int open_dated(struct profile *profile, struct plan *plan, struct dated_file *file,
                      struct error *error)
{
    size_t before = plan->recordings.len;
    int result = file->opened ? 0 : add_from_folder(profile, plan, file->folder, file->name, error);

    file->opened = true;
    if (plan->recordings.len > before)
        file->recording = plan->recordings.len;
    return result;
}

static bool read_date(const char *name, struct dated_file *file)
{
    struct tm utc = {0};
    const char *rest = strlen(name) + 1 == sizeof(file->name)
                           ? strptime(name, "%4Y%2m%2dT%2H%2M%2S.", &utc)
                           : NULL;

    if (!rest || !text_starts_with(rest + strspn(rest, "0123456789"), "Z-") || utc.tm_year < 70 ||
        utc.tm_year > 210)
        return false;
    file->unix_ns = timegm(&utc) * NS_PER_S;
    memcpy(file->name, name, sizeof(file->name));
    return true;
}

static int compare_dated(const void *a, const void *b)
{
    return strcmp(((const struct dated_file *)a)->name, ((const struct dated_file *)b)->name);
}

/* The first and the last recordings set the clock that the window is on. */
static int open_ends(struct profile *profile, struct plan *plan, size_t first, struct error *error)
{
    size_t count = plan->dated.len - first;
    int result = 0;

    if (!count)
        return 0;
    struct dated_file *files = &plan->dated.items[first];
    qsort(files, count, sizeof(*files), compare_dated);
    for (size_t i = 0; i < count && result == 0 && !(i && files[i - 1].recording); i++)
        result = open_dated(profile, plan, &files[i], error);
    for (size_t i = count, found = 0; i-- > 0 && result == 0 && found < FILES_TO_SPARE;) {
        result = open_dated(profile, plan, &files[i], error);
        found += files[i].recording != 0;
    }
    return result;
}

static int add_folder(struct profile *profile, struct plan *plan, const char *path,
                      struct error *error)
{
    DIR *folder = opendir(path);
    size_t before = plan->recordings.len, first_dated = plan->dated.len;
    int result = 0;

    if (!folder)
        return error_system(error, errno, "can't read %s", path);
    for (const struct dirent *entry; result == 0 && (entry = readdir(folder));) {
        struct dated_file file = {.folder = path};

        if (entry->d_name[0] == '.' || !text_ends_with(entry->d_name, STORE_ENDING))
            continue;
        result = view_has_window(&profile->view) && read_date(entry->d_name, &file)
                     ? array_add(&plan->dated, file)
                     : add_from_folder(profile, plan, path, entry->d_name, error);
    }
    closedir(folder);
    result = result ?: open_ends(profile, plan, first_dated, error);
    if (result < 0 || plan->recordings.len > before)
        return result;
    if (profile->loader->last_skipped.text[0])
        return error_set(error, EBADMSG, "%s", profile->loader->last_skipped.text);
    return error_set(error, ENODATA, "the folder %s holds no recordings (*" STORE_ENDING ")", path);
}

/*
 * Works back from the window's end. One monitor's files follow each other, so once a few have ended
 * before the window, all earlier ones have. That doesn't hold if the folder mixes hosts.
 */
static int open_window(struct profile *profile, struct plan *plan, struct error *error)
{
    const char *folder = NULL, *host = NULL;
    bool mixed = false;
    int too_early = 0;

    for (size_t i = plan->dated.len; i-- > 0;) {
        struct dated_file *file = &plan->dated.items[i];

        if (file->folder != folder) {
            folder = file->folder;
            host = NULL;
            too_early = mixed = 0;
        }
        bool too_late = file->unix_ns - profile->started_unix_ns - CLOCK_SLACK_NS >= plan->to_ns;
        int result = too_late || (too_early >= FILES_TO_SPARE && !mixed)
                         ? 0
                         : open_dated(profile, plan, file, error);
        if (result < 0)
            return result;
        if (!file->recording)
            continue;

        const struct recording *found = &plan->recordings.items[file->recording - 1];
        int64_t end_ns = found->started_unix_ns - profile->started_unix_ns + found->duration_ns;
        mixed |= host && host != found->host;
        host = found->host;
        too_early = end_ns <= plan->from_ns ? too_early + 1 : 0;
    }
    return 0;
}

/* A time of day is the first one after `after_ns`, or if that is negative the recordings' last. */
static int place_clock(const struct profile *profile, const struct clock_time *time,
                       int64_t after_ns, int64_t end_ns, int64_t *out, struct error *error)
{
    int64_t start = profile->started_unix_ns, near = start + (after_ns < 0 ? end_ns : after_ns);
    int64_t ns = 0;

    for (int step = -1; step <= 1; step++) {
        ns = clock_time_on(time, near, after_ns < 0 ? -step : step) - start;
        if (after_ns < 0 ? ns <= end_ns + CLOCK_SLACK_NS : ns > after_ns)
            break;
    }
    if (ns + time->unit_ns + CLOCK_SLACK_NS <= 0 || ns > end_ns + CLOCK_SLACK_NS)
        return error_set(error, ERANGE, "%.60s is outside the recording, which covers %s",
                         time->text, clock_range_words(start, start + end_ns).text);
    *out = MAX(ns, 0);
    return 0;
}

static int place_window(const struct profile *profile, struct plan *plan, int64_t end_ns,
                        struct error *error)
{
    const struct view *view = &profile->view;
    const struct clock_time *from = &view->from_clock, *to = &view->to_clock;
    int result = 0;

    plan->from_ns = view->from_ns < 0 ? MAX(0, end_ns + view->from_ns) : view->from_ns;
    plan->to_ns = !view->has_to ? INT64_MAX : view->to_ns < 0 ? end_ns + view->to_ns : view->to_ns;
    if ((from->text || to->text) && (plan->paused || !profile->started_unix_ns))
        return error_set(error, ERANGE,
                         "clock times don't apply, as the recording %s; give times from its start",
                         plan->paused ? "was paused" : "doesn't say when it was made");
    if (from->text)
        result = place_clock(profile, from, -1, end_ns, &plan->from_ns, error);
    if (result == 0 && to->text)
        result = place_clock(profile, to, from->text || view->from_ns ? plan->from_ns : -1, end_ns,
                             &plan->to_ns, error);
    if (result == 0 && view->longest_ns &&
        MIN(plan->to_ns, end_ns) - plan->from_ns > view->longest_ns)
        return error_set(error, ERANGE, "the window is longer than %s; narrow it",
                         time_words(view->longest_ns).text);
    return result;
}

static int compare_starts(const void *a, const void *b)
{
    const struct recording *left = a, *right = b;
    int order = COMPARE(left->started_unix_ns, right->started_unix_ns);

    return order ? order : strcmp(left->path, right->path);
}

int plan_make(struct profile *profile, const char *const *paths, size_t count, struct plan *plan,
              struct error *error)
{
    int64_t start = INT64_MAX, end = 0;
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++) {
        struct stat status;

        result = stat(paths[i], &status) == 0 && S_ISDIR(status.st_mode)
                     ? add_folder(profile, plan, paths[i], error)
                     : add_file(profile, plan, (struct recording){.path = paths[i]}, error);
    }
    if (result < 0)
        return result;
    if (!plan->recordings.items)
        return error_set(error, EINVAL, "no recording was named");
    array_each (recording, &plan->recordings) {
        start = MIN(start, recording->started_unix_ns);
        end = MAX(end, recording->started_unix_ns + recording->duration_ns);
    }
    profile->started_unix_ns = start;
    result = profile_check_origin(profile, error) ?: place_window(profile, plan, end - start, error) ?: open_window(profile, plan, error);
    array_sort(&plan->recordings, compare_starts);
    return result;
}
