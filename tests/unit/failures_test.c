/*
 * Fails each allocation and each write in turn. The result must be an error that names the cause,
 * or else exactly what it is when nothing fails. LeakSanitizer watches the ways out.
 */
#include "script.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/resource.h>

#define COMMITS 3
#define PLAIN ((struct export_options){0})

/* The allocation that brings it to 0 fails. */
static _Thread_local long countdown;
static sqlite3_mem_methods sqlite_allocator;

static bool fails_now(void)
{
    if (countdown <= 0 || --countdown)
        return false;
    errno = ENOMEM;
    return true;
}

/* Stops counting, and returns whether an allocation has failed. */
static bool disarm(void)
{
    bool failed = !countdown;

    countdown = 0;
    return failed;
}

#define WRAP(name, parameters, ...)                           \
    void *real_##name parameters __asm__("__real_" #name);    \
    void *failing_##name parameters __asm__("__wrap_" #name); \
    void *failing_##name parameters                           \
    {                                                         \
        return fails_now() ? NULL : real_##name(__VA_ARGS__); \
    }

WRAP(malloc, (size_t size), size)
WRAP(calloc, (size_t count, size_t size), count, size)
WRAP(realloc, (void *old, size_t size), old, size)
WRAP(reallocarray, (void *old, size_t count, size_t size), old, count, size)
WRAP(strdup, (const char *text), text)

static void *sqlite_malloc(int size)
{
    return fails_now() ? NULL : sqlite_allocator.xMalloc(size);
}

static void *sqlite_realloc(void *old, int size)
{
    return fails_now() ? NULL : sqlite_allocator.xRealloc(old, size);
}

static void wrap_sqlite(void)
{
    cr_assert_eq(sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_allocator), SQLITE_OK);
    sqlite3_mem_methods methods = sqlite_allocator;
    methods.xMalloc = sqlite_malloc;
    methods.xRealloc = sqlite_realloc;
    cr_assert_eq(sqlite3_config(SQLITE_CONFIG_MALLOC, &methods), SQLITE_OK);
    cr_assert_eq(sqlite3_initialize(), SQLITE_OK);
}

TestSuite(failures, .init = wrap_sqlite, .fini = script_clean_up);

static const struct view *busy_view(void)
{
    static const char *const activities[] = {"own=^f$"};
    static const struct view view = {.by = BY_THREAD,
                                     .comm = "p|q",
                                     .from_ns = MS / 2,
                                     .lines = true,
                                     .wakers = true,
                                     .activities = activities,
                                     .activity_count = 1,
                                     .timeline = true};

    return &view;
}

static const char *varied_recording(void)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t first = script_thread(&script, 1, "p", 1, "p");
    uint32_t second = script_thread(&script, 2, "q", 3, "worker");
    struct cause_row cause = {.kind = OBJECT_PIPE, .ending = ENDING_THREAD, .object = "pipe 1"};

    script_spend(&script, first, STATE_CPU, 2 * MS, "main;f@x.py:2;<GC>");
    script_spend(&script, first, STATE_SLEEP, MS, "main;?unnamed;do_wait_[k]");
    script_spend(&script, second, STATE_CPU, MS, "main;?unnamed");
    script_spend(&script, second, STATE_RUNQUEUE, MS, "[truncated];g:4");
    store_add_sample(script.writer,
                     &(struct sample_row){second, STATE_SLEEP, 2 * MS, MS / 2, SAMPLE_MEASURED,
                                          script_stack(&script, "main;pipe_read_[k]"),
                                          script_stack(&script, "[woken by p];main"), first,
                                          .cause = store_intern_cause(script.writer, &cause)});
    store_set_loss(script.writer, &(struct loss_row){LOSS_SAMPLES, 1, "samples were lost"});
    store_add_note(script.writer, "a note");
    return script_finish(&script);
}

static void assert_same_profile(const struct profile *found, const struct profile *right, long nth)
{
    static const char *const names[] = {"json", "collapsed", "trace"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        cr_assert_str_eq(script_export(found, names[i], PLAIN, NULL),
                         script_export(right, names[i], PLAIN, NULL), "allocation %ld", nth);
}

static void load_without_memory(const struct view *view)
{
    varied_recording();
    /* A folder's unreadable files are only left out, which must not hide a lack of memory. */
    const char *folder = script_path("");
    const struct profile *right = script_load(folder, *view);
    long refusals = 0;

    for (long nth = 1, failed = true; failed; nth++) {
        CLEANUP(profile_free_p) struct profile *profile = NULL;
        struct error error = {""};

        countdown = nth;
        int result = profile_load(&folder, 1, view, &profile, &error);
        failed = disarm();
        if (result == 0)
            assert_same_profile(profile, right, nth);
        else
            cr_assert(result == -ENOMEM && strstr(error.text, "memory"), "%ld: %s", nth,
                      error.text);
        refusals += result < 0;
    }
    cr_assert_gt(refusals, 100);
}

Test(failures, loading_without_memory)
{
    load_without_memory(busy_view());
}

Test(failures, finding_causes_without_memory)
{
    load_without_memory(&(struct view){.causes = true, .timeline = true});
}

Test(failures, finding_the_critical_path_without_memory)
{
    load_without_memory(&(struct view){.critical_path = true, .timeline = true});
}

Test(failures, exporting_without_memory)
{
    const struct profile *profile = script_load(varied_recording(), *busy_view());

    for (const struct format *format = formats; format->name; format++) {
        size_t right_size;
        const char *right = script_export(profile, format->name, PLAIN, &right_size);
        long refusals = 0;

        for (long nth = 1, failed = true; failed; nth++) {
            CLEANUP(free_p) char *bytes = NULL;
            struct error error = {""};
            size_t size = 0;
            FILE *out = open_memstream(&bytes, &size);

            countdown = nth;
            int result = format->write(profile, &PLAIN, out, &error);
            failed = disarm();
            cr_assert_eq(fclose(out), 0);
            cr_assert(result == -ENOMEM ||
                          (result == 0 && size == right_size && memcmp(bytes, right, size) == 0),
                      "%s, allocation %ld: %d", format->name, nth, result);
            refusals += result < 0;
        }
        cr_assert_gt(refusals, 0, "%s", format->name);
    }
}

Test(failures, exporting_to_a_stream_that_fills)
{
    const struct profile *profile = script_load(varied_recording(), *busy_view());

    for (const struct format *format = formats; format->name; format++) {
        size_t size;

        script_export(profile, format->name, PLAIN, &size);
        for (size_t room = 1; room < size; room += 1 + size / 16) {
            CLEANUP(free_p) char *bytes = malloc(room);
            CLEANUP(fclose_p) FILE *out = fmemopen(bytes, room, "w");
            struct error error = {""};

            cr_assert(out && setvbuf(out, NULL, _IONBF, 0) == 0);
            cr_assert_eq(format->write(profile, &PLAIN, out, &error), 0, "%s", format->name);
            cr_assert(ferror(out), "%s in %zu bytes", format->name, room);
        }
    }
}

/* Commits `samples` of a millisecond at a time. Returns the failure, and counts the commits. */
static int record(const char *path, int samples, int *commits, struct error *error)
{
    struct script script = {.path = path};
    int result = store_writer_new(path, "it", &script.writer, error);

    *commits = 0;
    if (result < 0)
        return result;
    script_thread(&script, 1, "p", 1, "p");
    while (result == 0 && *commits < COMMITS) {
        uint32_t function =
            store_intern_function(script.writer, &(struct function_row){.name = "f"});
        uint32_t stack =
            store_intern_stack(script.writer, &(struct stack_row){.function = function});

        for (int i = 0; i < samples; i++, script.end += MS)
            store_add_sample(script.writer,
                             &(struct sample_row){1, STATE_CPU, script.end, MS, .stack = stack});
        result = (*commits + 1 < COMMITS ? store_commit : store_finish)(script.writer, script.end,
                                                                        error);
        *commits += result == 0;
    }
    store_writer_free(script.writer);
    return result;
}

static const char *empty_file(void)
{
    const char *path = script_path("a.dwell");

    unlink(script_path("a.dwell-wal"));
    unlink(script_path("a.dwell-shm"));
    cr_assert_eq(close(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)), 0);
    return path;
}

/* The commit that failed may have got through as well, but only whole. */
static void assert_keeps(const char *path, int samples, int commits)
{
    if (!commits)
        return;
    const struct profile *profile = script_load(path, (struct view){0});
    int64_t kept = profile->quality.complete_samples;

    cr_assert(kept == (int64_t)samples * commits || kept == (int64_t)samples * (commits + 1));
    cr_assert_eq(profile->duration_ns, kept * MS);
    cr_assert_not(script_warns(profile, "damaged"));
}

Test(failures, recording_without_memory)
{
    long partial = 0;

    for (long nth = 1, failed = true; failed; nth++) {
        const char *path = empty_file();
        struct error error = {""};
        int commits;

        countdown = nth;
        int result = record(path, 1, &commits, &error);
        failed = disarm();
        cr_assert(result == 0 || (result == -ENOMEM && strstr(error.text, "memory")), "%ld: %s",
                  nth, error.text);
        if (result < 0 || !failed)
            assert_keeps(path, 1, commits);
        partial += result < 0 && commits;
    }
    cr_assert_gt(partial, 0);
}

Test(failures, recording_to_a_file_that_cannot_grow)
{
    enum {
        SAMPLES = 2000
    };
    struct rlimit usual;
    int partial = 0;

    cr_assert(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && getrlimit(RLIMIT_FSIZE, &usual) == 0);
    for (int result = -1, room = 0; result < 0; room += 4096 + 1000) {
        const char *path = empty_file();
        struct error error = {""};
        int commits;

        cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max}), 0);
        result = record(path, SAMPLES, &commits, &error);
        cr_assert_eq(setrlimit(RLIMIT_FSIZE, &usual), 0);
        cr_assert(result == 0 || strstr(error.text, "can't write it: File too large"), "%d: %s",
                  room, error.text);
        /* A recording that was finished is whole without its log. */
        cr_assert(result < 0 || access(script_path("a.dwell-wal"), F_OK) < 0);
        assert_keeps(path, SAMPLES, commits);
        partial += result < 0 && commits;
    }
    cr_assert_gt(partial, 0);
}
