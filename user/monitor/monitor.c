#include "monitor/monitor.h"

#include "base/clock.h"
#include "base/strtab.h"
#include "base/wall_clock.h"
#include "monitor/thinning.h"
#include "store/reader.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

/* Deleting one file then loses a small part of the history. */
#define FEWEST_FILES 8
/* The writer's and the counters' memory grow with the file. */
#define LARGEST_FILE (16 << 20)
/* Commits come a second apart, and a file is closed at the one nearest to its time. */
#define HALF_A_COMMIT_NS (NS_PER_S / 2)
/* With less room than this the disk counts as full. */
#define LEAST_ROOM (1 << 20)
/* Attaching is costly, and a quota doesn't show in the free space. */
#define SHORTEST_RETRY_NS NS_PER_S
#define LONGEST_RETRY_NS (64 * NS_PER_S)

struct monitor {
    struct monitor_options options;
    struct folder *folder;
    struct monitor_status status;

    /* Both are NULL while the disk is full. The store is the folder's newest file. */
    struct recorder *recorder;
    struct store_writer *store;
    char path[PATH_MAX];
    int64_t opened_ns; /* CLOCK_MONOTONIC */
    struct wall_clock wall_clock;
    /* On the monitor's clock; the origin is where this recorder's begins. */
    int64_t origin_ns, file_start_ns, committed_ns;
    int64_t samples_before, commits, lost_samples;
    bool said_outgrown, said_unthinned;

    int64_t retry_at_ns, retry_ns;
    struct target_spec running_spec;
    struct target *running_command;
};

static int64_t file_limit(const struct monitor *monitor)
{
    return MIN(monitor->options.max_bytes / FEWEST_FILES, LARGEST_FILE);
}

static int64_t newest_bytes(const struct monitor *monitor)
{
    return folder_file(monitor->folder, folder_count(monitor->folder) - 1)->bytes;
}

/*
 * Leaves room for the open file to fill, and for what is written before the next look. Closing it
 * copies its log into it, which for a moment doubles its size.
 */
static int prune(struct monitor *monitor, struct error *error)
{
    int64_t limit = file_limit(monitor), open = monitor->store ? newest_bytes(monitor) : 0;
    struct folder_bounds bounds = {
        .age_ns = monitor->options.keep_ns,
        .bytes = monitor->options.max_bytes - MAX(limit, open) - limit,
        .spare_newest = monitor->store != NULL,
    };

    return folder_prune(monitor->folder, &bounds, error);
}

/* It starts well before prune() would delete, and leaves the open file room to fill. */
static void thin(struct monitor *monitor)
{
    int64_t limit = file_limit(monitor), most = monitor->options.max_bytes;
    int64_t pruned_at = most - 2 * limit, lead = MIN(most / 4, 4 * limit);
    struct thinning_bounds bounds = {pruned_at - lead, pruned_at - lead / 2, most - limit,
                                     monitor->options.keep_ns};
    struct error error = {""};
    int result = monitor->store ? thinning_step(monitor->folder, &bounds, &error) : 0;

    if (result < 0 && !monitor->said_unthinned)
        warn_user(&monitor->options.recorder.warner,
                  "some history can't be thinned, and will be deleted sooner: %s",
                  error_text(&error, result));
    monitor->said_unthinned |= result < 0;
}

static int add_file(struct monitor *monitor, char path[PATH_MAX], struct store_writer **store,
                    struct error *error)
{
    struct folder *folder = monitor->folder;
    int result = folder_add(folder, clock_ns(CLOCK_REALTIME), error);

    if (result < 0)
        return result;
    folder_path(folder, folder_file(folder, folder_count(folder) - 1), path);
    result = store_writer_new(path, path, store, error);
    if (result < 0)
        folder_delete_newest(folder);
    return result;
}

static int begin_file(struct monitor *monitor, struct store_writer *store, const char *path,
                      struct error *error)
{
    struct counters *counters = monitor->options.counters;

    monitor->store = store;
    (void)snprintf(monitor->path, sizeof(monitor->path), "%s", path);
    monitor->opened_ns = monotonic_ns();
    monitor->file_start_ns = monitor->committed_ns;
    folder_begin_newest(monitor->folder, monitor->file_start_ns);
    return counters ? counters_follow(counters, path, error) : 0;
}

static void find_last_commit(struct monitor *monitor)
{
    CLEANUP(store_reader_free_p) struct store_reader *reader = NULL;
    struct error ignored;

    if (store_reader_open(monitor->path, &reader, &ignored) == 0)
        monitor->committed_ns = monitor->file_start_ns + store_reader_info(reader)->duration_ns;
}

static void end_file(struct monitor *monitor)
{
    struct counters *counters = monitor->options.counters;
    struct error error = {0};

    find_last_commit(monitor);
    int result = counters ? counters_update(counters, &error) : 0;
    if (result < 0)
        warn_user(&monitor->options.recorder.warner, "the counters lack some time: %s",
                  error_text(&error, result));
    result = folder_seal(monitor->folder, monitor->path, TAKE(monitor->store), &error);
    if (result < 0)
        warn_user(&monitor->options.recorder.warner, "%s", error_text(&error, result));
    /* Or the busiest file would set the size of the heap for good. */
    malloc_trim(0);
}

static int begin_recording(struct monitor *monitor, struct error *error)
{
    struct store_writer *store = NULL;
    char path[PATH_MAX];

    monitor->origin_ns = monitor->status.now_ns = monitor->committed_ns;
    monitor->samples_before = monitor->status.samples;
    monitor->commits = monitor->lost_samples = 0;
    monitor->wall_clock = wall_clock_read();
    int result = add_file(monitor, path, &store, error);
    if (result < 0)
        return result;
    result = begin_file(monitor, store, path, error);
    if (result == 0 && !monitor->recorder)
        result = recorder_new(&monitor->options.recorder, &monitor->recorder, error);
    if (result == 0)
        result = recorder_start(monitor->recorder, store, 0, false, error);
    monitor->opened_ns = monotonic_ns();
    if (result < 0) {
        recorder_free(TAKE(monitor->recorder));
        store_writer_free(TAKE(monitor->store));
        folder_delete_newest(monitor->folder);
    }
    return result;
}

static void review_folder(const struct monitor *monitor)
{
    const struct monitor_options *options = &monitor->options;
    int64_t room = folder_room(monitor->folder);
    size_t strangers = folder_strangers(monitor->folder);

    if (room < options->max_bytes - folder_bytes(monitor->folder))
        warn_user(&options->recorder.warner,
                  "the disk of %s has %lld MB free, and may fill up; lower --max-size",
                  options->dir, (long long)(room >> 20));
    if (strangers)
        warn_user(&options->recorder.warner,
                  "%s holds recordings that no monitor wrote there (%zu); they are never deleted, "
                  "and don't count towards --max-size",
                  options->dir, strangers);
}

int monitor_new(const struct monitor_options *options, struct monitor **out, struct error *error)
{
    CLEANUP(monitor_free_p) struct monitor *monitor = calloc(1, sizeof(*monitor));

    if (!monitor)
        return -ENOMEM;
    monitor->options = *options;

    int result = folder_open(options->dir, &monitor->folder, error);
    if (result == 0)
        result = recorder_new(&options->recorder, &monitor->recorder, error);
    if (result == 0)
        *out = TAKE(monitor);
    return result;
}

int monitor_start(struct monitor *monitor, struct folder_deletions *deleted, struct error *error)
{
    int result = prune(monitor, error);

    *deleted = folder_deletions(monitor->folder);
    if (result == 0)
        result = begin_recording(monitor, error);
    if (result == 0)
        review_folder(monitor);
    return result;
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    recorder_free(monitor->recorder);
    store_writer_free(monitor->store);
    target_free(monitor->running_command);
    folder_free(monitor->folder);
    free(monitor);
}

int monitor_stop(struct monitor *monitor, struct error *error)
{
    if (!monitor->recorder)
        return 0;
    int result = recorder_stop(monitor->recorder, error);
    recorder_free(TAKE(monitor->recorder));
    if (monitor->store)
        end_file(monitor);
    (void)folder_measure_newest(monitor->folder);
    return result;
}

int monitor_fd(const struct monitor *monitor)
{
    return monitor->recorder ? recorder_fd(monitor->recorder) : -1;
}

static int rotate(struct monitor *monitor, struct error *error)
{
    struct store_writer *next = NULL;
    char path[PATH_MAX];

    int result = prune(monitor, error);
    if (result == 0)
        result = add_file(monitor, path, &next, error);
    if (result < 0)
        return result;
    result = recorder_rotate(monitor->recorder, next, error);
    if (result < 0) {
        recorder_free(TAKE(monitor->recorder));
        store_writer_free(next);
        folder_delete_newest(monitor->folder);
    }
    end_file(monitor);
    monitor->retry_ns = 0;
    return result < 0 ? result : begin_file(monitor, next, path, error);
}

static bool is_due(struct monitor *monitor)
{
    const struct monitor_options *options = &monitor->options;
    int64_t age_ns = monotonic_ns() - monitor->opened_ns;

    if (!folder_measure_newest(monitor->folder)) {
        warn_user(&options->recorder.warner, "%s was removed while it was being written",
                  monitor->path);
        return true;
    }
    if (age_ns < HALF_A_COMMIT_NS)
        return false;
    if (newest_bytes(monitor) > options->max_bytes / 2 && !monitor->said_outgrown) {
        warn_user(&options->recorder.warner,
                  "--max-size holds only a moment of this target, and may be passed; raise it, or "
                  "lower -F");
        monitor->said_outgrown = true;
    }
    return age_ns + HALF_A_COMMIT_NS >= options->rotate_ns ||
           newest_bytes(monitor) >= file_limit(monitor);
}

static int keep_recording(struct monitor *monitor, struct error *error)
{
    struct recorder_status status;

    recorder_status(monitor->recorder, &status);
    monitor->status.samples = monitor->samples_before + status.samples;
    monitor->status.target_gone = status.target_gone;
    if (status.failed)
        return monitor_stop(monitor, error);
    /* A recording has one date, that of its start. */
    if (wall_clock_jump_ns(&monitor->wall_clock)) {
        monitor->status.date_jumps++;
        return rotate(monitor, error);
    }
    if (status.commits == monitor->commits)
        return 0;
    monitor->commits = status.commits;
    if (status.lost_samples && !monitor->lost_samples)
        warn_user(&monitor->options.recorder.warner,
                  "samples were lost because dwell fell behind; lower -F, or raise --buffer-size");
    monitor->lost_samples = status.lost_samples;
    return is_due(monitor) ? rotate(monitor, error) : 0;
}

/* A command is caught at its exec, so by now it must be found as any other process. */
static int find_command_again(struct monitor *monitor, struct error *error)
{
    struct target **target = &monitor->options.recorder.capture.target;

    if (target_spec(*target)->kind != TARGET_COMMAND)
        return 0;
    monitor->running_spec = *target_spec(*target);
    monitor->running_spec.kind = TARGET_PROCESSES;

    int result = target_open(&monitor->running_spec, &monitor->running_command, error);
    if (result == 0)
        *target = monitor->running_command;
    return result;
}

static int try_again(struct monitor *monitor, struct error *error)
{
    int result = find_command_again(monitor, error);

    monitor->status.target_gone =
        result == -ESRCH || target_has_gone(monitor->options.recorder.capture.target);
    if (monitor->status.target_gone)
        return 0;
    if (result < 0 || monotonic_ns() < monitor->retry_at_ns ||
        folder_room(monitor->folder) < LEAST_ROOM)
        return result;
    result = begin_recording(monitor, error);
    if (result == 0)
        warn_user(&monitor->options.recorder.warner, "there is room in %s; recording again",
                  monitor->options.dir);
    return result;
}

int monitor_tend(struct monitor *monitor, struct error *error)
{
    bool was_recording = monitor->recorder;
    struct error cause = {0}, ignored;
    int result = was_recording ? keep_recording(monitor, &cause) : try_again(monitor, &cause);

    if (result == 0) {
        thin(monitor);
        return prune(monitor, error);
    }
    /* SQLite doesn't always know that a lack of space was why it failed. */
    if (result != -ENOSPC && result != -EDQUOT && folder_room(monitor->folder) >= LEAST_ROOM) {
        *error = cause;
        return result;
    }
    (void)monitor_stop(monitor, &ignored);
    monitor->retry_ns = MIN(MAX(2 * monitor->retry_ns, SHORTEST_RETRY_NS), LONGEST_RETRY_NS);
    monitor->retry_at_ns = monotonic_ns() + monitor->retry_ns;
    monitor->status.interruptions += was_recording;
    if (was_recording)
        warn_user(&monitor->options.recorder.warner,
                  "the disk of %s is full, so nothing is recorded until there is room; free some "
                  "space, or lower --max-size",
                  monitor->options.dir);
    return prune(monitor, error);
}

void monitor_status(struct monitor *monitor, struct monitor_status *out)
{
    struct recorder_status status;

    if (monitor->recorder) {
        recorder_status(monitor->recorder, &status);
        monitor->status.now_ns = monitor->origin_ns + status.recorded_ns;
    }
    *out = monitor->status;
    out->recording = monitor->recorder != NULL;
    out->files = (int64_t)folder_count(monitor->folder);
    out->bytes = folder_bytes(monitor->folder);
}

int64_t monitor_committed_ns(struct monitor *monitor)
{
    if (monitor->store)
        find_last_commit(monitor);
    return monitor->committed_ns;
}

int monitor_count(struct monitor *monitor, struct error *error)
{
    return monitor->store ? counters_update(monitor->options.counters, error) : 0;
}

static int load_files(const struct folder *folder, size_t first, const struct view *view,
                      struct profile **out, struct error *error)
{
    size_t count = folder_count(folder) - first;
    CLEANUP(free_p) const char **paths = (const char **)calloc(count, sizeof(*paths));
    CLEANUP(strtab_free) struct strtab texts = {0};
    char path[PATH_MAX];

    if (!paths)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        folder_path(folder, folder_file(folder, first + i), path);
        paths[i] = strtab_intern(&texts, path);
        if (!paths[i])
            return -ENOMEM;
    }
    return profile_load(paths, count, view, out, error);
}

int monitor_load_past(struct monitor *monitor, const struct view *view, struct profile **out,
                      struct error *error)
{
    const char *path = folder_location(monitor->folder);

    return profile_load(&path, 1, view, out, error);
}

int monitor_load(struct monitor *monitor, int64_t from_ns, int64_t to_ns,
                 const struct view *filters, struct profile **out, struct error *error)
{
    for (size_t i = folder_count(monitor->folder); i-- > 0;) {
        int64_t start_ns = folder_file(monitor->folder, i)->start_ns;
        struct view view = *filters;

        view.from_ns = from_ns - start_ns;
        view.to_ns = to_ns - start_ns;
        view.has_to = true;
        if (start_ns >= 0 && start_ns <= from_ns)
            return load_files(monitor->folder, i, &view, out, error);
    }
    return error_set(error, ENOENT,
                     "the start of the profile has been deleted; ask for fewer seconds, or raise "
                     "--keep and --max-size");
}
