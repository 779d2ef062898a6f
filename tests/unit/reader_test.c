/* Recordings that are damaged, hostile, unfinished or not recordings at all. */
#include "script.h"
#include "store/reader.h"
#include "totals.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define ALL ((struct view){.timeline = true})
#define NOBODY 65534

TestSuite(reader, .fini = script_clean_up);

static const char *sound_recording(int samples)
{
    struct script script = script_start("a ?#%41.dwell", 0);
    uint32_t thread = script_thread(&script, 1, "p", 1, "p");

    for (int i = 0; i < samples; i++)
        script_spend(&script, thread, i % 2 ? STATE_SLEEP : STATE_CPU, MS,
                     i % 2 ? "main;nap" : "main;burn");
    return script_finish(&script);
}

static const char *altered(const char *sql)
{
    const char *path = sound_recording(2);
    sqlite3 *db = NULL;

    cr_assert_eq(sqlite3_open(path, &db), SQLITE_OK);
    sqlite3_exec(db, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
    cr_assert_eq(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK, "%s", sqlite3_errmsg(db));
    sqlite3_close(db);
    return path;
}

static const char *file_of(const void *bytes, size_t size)
{
    const char *path = script_path("made.dwell");
    CLEANUP(close_p) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    cr_assert_eq(write(fd, bytes, size), (ssize_t)size);
    return path;
}

Test(reader, names_the_cause_when_it_refuses)
{
    cr_assert_holds(script_refusal(script_path("none"), ALL, -ENOENT), "No such file");
    cr_assert_holds(script_refusal(script_path(""), ALL, -ENODATA), "holds no recordings");
    cr_assert_holds(script_refusal(file_of("", 0), ALL, -ENODATA), "is empty");
    cr_assert_holds(script_refusal(file_of("hello\n", 6), ALL, -EBADMSG), "not a dwell recording");
    cr_assert_holds(script_refusal(file_of("SQLite f", 8), ALL, -EBADMSG), "cut short");
    cr_assert_eq(mkfifo(script_path("pipe"), 0600), 0);
    cr_assert_holds(script_refusal(script_path("pipe"), ALL, -EBADMSG), "regular file");
    cr_assert_holds(script_refusal(altered("PRAGMA application_id = 1"), ALL, -EBADMSG),
                    "not a dwell recording");
    cr_assert_holds(script_refusal(altered("PRAGMA user_version = 99"), ALL, -EBADMSG),
                    "newer version");
}

Test(reader, runs_nothing_from_a_hostile_schema)
{
    static const char *const schemas[] = {
        "DROP TABLE ledger",
        "ALTER TABLE stack DROP COLUMN line",
        "UPDATE meta SET value = -1 WHERE key = 'duration_ns'",
        "DROP TABLE note; CREATE VIRTUAL TABLE note USING fts5(text)",
        "DROP TABLE note; CREATE TABLE note (a, text AS (zeroblob(999999)))",
        ("DROP TABLE note; CREATE VIEW note AS WITH RECURSIVE n(text) AS "
         "(SELECT 1 UNION ALL SELECT text + 1 FROM n) SELECT text FROM n WHERE text < 0"),
    };

    for (size_t i = 0; i < COUNT_OF(schemas); i++)
        cr_assert_holds(script_refusal(altered(schemas[i]), ALL, -EBADMSG), "damaged");
}

Test(reader, skips_impossible_rows_and_says_so)
{
    static const char burn[] = "p;main;burn 1000\n";
    static const char lost[] = "p;[lost];[sleep] 1000\np;main;burn 1000\n";
    static const char both[] = "p;main;burn 1000\np;main;nap;[sleep] 1000\n";
    static const char *const cases[][2] = {
        {"UPDATE sample SET weight_ns = -1 WHERE state", burn},
        {"UPDATE sample SET weight_ns = 9223372036854775807 WHERE state", burn},
        {"UPDATE sample SET weight_ns = 9223372036854775807, flags = 0 WHERE state", burn},
        {"UPDATE sample SET weight_ns = 82000000000 WHERE state", burn},
        {"UPDATE sample SET time_ns = 9223372036854775807 WHERE state", burn},
        {"UPDATE sample SET weight_ns = 'long' WHERE state", burn},
        {"UPDATE sample SET state = 4 WHERE state", burn},
        {"UPDATE sample SET thread = 4294967297 WHERE state", burn},
        {"UPDATE sample SET stack = 4294967297 WHERE state", lost},
        {"UPDATE stack SET parent = 3 WHERE id = 3", lost},
        {"UPDATE stack SET function = 99 WHERE id = 3", lost},
        {"UPDATE stack SET id = 2000000000 WHERE id = 3", lost},
        {"UPDATE function SET kind = 9 WHERE name = 'nap'", lost},
        {"UPDATE sample SET waker = 2 WHERE state", both},
        {"UPDATE ledger SET cpu_ns = 9223372036854775807, sleep_ns = 9223372036854775807", both},
        {"INSERT INTO ongoing VALUES (9, 2, 0, 0, 0, 1, 0)", both},
        {"UPDATE stack SET parent = 2 WHERE id = 1", "p;[lost] 1000\np;[lost];[sleep] 1000\n"},
        {"INSERT INTO thread VALUES (2, 1, 10000000, 't', '', 0)", both},
        {"DELETE FROM process", "[unknown];main;burn 1000\n[unknown];main;nap;[sleep] 1000\n"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *path = altered(cases[i][0]);
        cr_assert_str_eq(script_stacks(path, ALL), cases[i][1], "%s", cases[i][0]);
        cr_assert(script_warns(script_load(path, ALL), "damaged"), "%s", cases[i][0]);
    }
}

Test(reader, a_statistical_weight_may_be_longer_than_the_recording)
{
    const char *path = altered("UPDATE sample SET weight_ns = 20000e9, flags = 0 WHERE state");
    const struct profile *profile = script_load(path, ALL);

    cr_assert_not(script_warns(profile, "damaged"));
    cr_assert_null(totals_dissenter(profile, &(struct export_options){0}, 20000 * NS_PER_S + MS));
}

Test(reader, totals_stop_short_of_overflow)
{
    const char *path =
        altered("UPDATE meta SET value = 1 << 57 WHERE key = 'duration_ns';"
                "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 99) "
                "INSERT INTO sample SELECT 1, 2, 0, 1 << 57, 1, 1, 0, 0, 0, 0 FROM n;"
                "INSERT INTO ledger SELECT 1, 0, 0, 0, weight_ns, 0, 0 FROM sample");
    const struct profile *profile = script_load(path, ALL);

    cr_assert(script_warns(profile, "146 years"));
    for (const struct format *format = formats; format->name; format++)
        script_export(profile, format->name, (struct export_options){0}, NULL);
}

static char *contents(const char *path, size_t *size)
{
    CLEANUP(close_p) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    cr_assert_eq(stat(path, &status), 0);
    char *bytes = malloc((size_t)status.st_size);
    cr_assert(fd >= 0 && read(fd, bytes, (size_t)status.st_size) == status.st_size);
    *size = (size_t)status.st_size;
    return bytes;
}

Test(reader, reads_a_cut_file_as_far_as_it_goes)
{
    size_t size;
    CLEANUP(free_p) char *bytes = contents(sound_recording(5000), &size);
    const struct profile *profile = script_load(file_of(bytes, size * 3 / 4), ALL);

    cr_assert(script_warns(profile, "cut short"));
    cr_assert(profile->samples.len > 2500 && profile->samples.len < 5000);
    for (size_t i = 0; i < profile->samples.len; i++)
        cr_assert_eq(profile->samples.items[i].time_ns, (int64_t)i * MS);
    /* Even a few bytes off the last page are missed. */
    cr_assert(script_warns(script_load(file_of(bytes, size - 3), ALL), "cut short"));
}

Test(reader, survives_random_damage)
{
    size_t size;
    CLEANUP(free_p) char *bytes = contents(sound_recording(300), &size);
    CLEANUP(free_p) char *copy = malloc(size);
    unsigned seed = 1;
    int read = 0, refused = 0;

    for (int round = 0; round < 300; round++) {
        CLEANUP(profile_free_p) struct profile *profile = NULL;
        struct view view = {.timeline = true, .wakers = true, .from_ns = round % 2 * MS / 2};
        struct error error = {""};

        memcpy(copy, bytes, size);
        /* A page's header is at its start, and its rows fill it from the end. */
        for (int i = rand_r(&seed) % 6; i >= 0; i--) {
            size_t page = (size_t)rand_r(&seed) % (size / 4096) * 4096;
            copy[page + (size_t)(rand_r(&seed) % 96 + 4016) % 4096] = (char)rand_r(&seed);
        }
        const char *path = file_of(copy, size);
        if (profile_load(&path, 1, &view, &profile, &error) < 0) {
            cr_assert_neq(error.text[0], '\0');
            refused++;
            continue;
        }
        for (const struct format *format = formats; format->name; format++)
            script_export(profile, format->name, (struct export_options){0}, NULL);
        read++;
    }
    cr_assert(read > 50 && refused > 5, "%d read, %d refused", read, refused);
}

static int count_files(void)
{
    DIR *folder = opendir(script_path(""));
    int count = -2;

    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static void record_and_die(const char *path)
{
    struct script script = {.path = path};
    struct error error = {""};

    if (store_writer_new(path, path, &script.writer, &error) < 0)
        _exit(1);
    uint32_t thread = script_thread(&script, 1, "p", 1, "p");
    script_spend(&script, thread, STATE_CPU, MS, "kept");
    if (store_commit(script.writer, MS, &error) < 0)
        _exit(1);
    script_spend(&script, thread, STATE_CPU, MS, "not committed");
    (void)raise(SIGKILL);
}

/* In a child, which as root first becomes a user whom the folder's mode stops. */
static void assert_opens_read_only(const char *path)
{
    int status;

    cr_assert_eq(chmod(script_path(""), 0555), 0);
    pid_t child = fork();
    if (child == 0) {
        struct profile *profile = NULL;
        struct error error;
        _exit((geteuid() == 0 && setuid(NOBODY) < 0) ||
              profile_load(&path, 1, &ALL, &profile, &error) < 0 || profile->samples.len != 1);
    }
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(chmod(script_path(""), 0700), 0);
    cr_assert_eq(status, 0);
}

Test(reader, opens_a_killed_recording_and_leaves_no_files)
{
    const char *path = file_of("", 0);
    const char *logs[] = {script_path("made.dwell-shm"), script_path("made.dwell-wal")};
    int status;
    pid_t child = fork();

    if (child == 0)
        record_and_die(path);
    cr_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    cr_assert(geteuid() != 0 || chown(path, NOBODY, NOBODY) == 0);
    for (int gone = 0; gone <= 2; gone++) {
        cr_assert_str_eq(script_stacks(path, ALL), "p;kept 1000\n");
        assert_opens_read_only(path);
        cr_assert_eq(count_files(), 3 - gone);
        cr_assert(gone == 2 || unlink(logs[gone]) == 0);
    }
    cr_assert_eq(mkfifo(logs[1], 0600), 0);
    cr_assert(script_warns(script_load(path, ALL), "unfinished"));
}

Test(reader, does_not_lock_out_a_writer_in_its_process_that_has_yet_to_write)
{
    CLEANUP(store_reader_free_p) struct store_reader *reader = NULL;
    CLEANUP(store_writer_free_p) struct store_writer *writer = NULL;
    const char *path = file_of("", 0);
    struct error error = {""};

    cr_assert_eq(store_writer_new(path, path, &writer, &error), 0, "%s", error.text);
    cr_assert_eq(store_reader_open(path, &reader, &error), 0, "%s", error.text);
    cr_assert_eq(store_commit(writer, 1, &error), 0, "%s", error.text);
}
