/*
 * An input is a view, and then a list of things to do to a small, sound recording: change its
 * rows, its schema or its bytes. Random bytes alone would seldom get past SQLite.
 */
#include "../unit/totals.h"
#include "base/clock.h"
#include "diff/write.h"
#include "fuzz.h"

#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <string.h>

#define MOST_ROWS_AT_ONCE 64

static const char sound_sql[] =
    "PRAGMA application_id = 0x6477656c; PRAGMA user_version = 1; PRAGMA page_size = 512;"
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;"
    "CREATE TABLE loss (name TEXT PRIMARY KEY, count, meaning) WITHOUT ROWID;"
    "CREATE TABLE note (text TEXT PRIMARY KEY) WITHOUT ROWID;"
    "CREATE TABLE process (id INTEGER PRIMARY KEY, pid, name, command, cgroup, parent_pid);"
    "CREATE TABLE thread (id INTEGER PRIMARY KEY, process, tid, name, creator_tid);"
    "CREATE TABLE module (id INTEGER PRIMARY KEY, path, build_id, remedy);"
    "CREATE TABLE function (id INTEGER PRIMARY KEY, kind, flags, module, first_line, name, file);"
    "CREATE TABLE stack (id INTEGER PRIMARY KEY, parent, function, line);"
    "CREATE TABLE sample (thread, state, time_ns, weight_ns, flags, stack, waker, waker_thread,"
    " cause DEFAULT 0, length_us DEFAULT 0);"
    "CREATE TABLE cause (id INTEGER PRIMARY KEY, kind, ending, object, outsider);"
    "CREATE TABLE ledger (thread, start_ns, cpu_ns, runqueue_ns, sleep_ns, uninterruptible_ns,"
    " switches);"
    "CREATE TABLE ongoing (thread INTEGER PRIMARY KEY, state, wait_ns, ledger_ns, flags, stack);"
    "INSERT INTO meta VALUES ('duration_ns', 200000000), ('started_unix_ns', 0), ('host', 'h'),"
    " ('frequency_hz', 99), ('finished', 1), ('wakers', 1), ('paused_ns', 0), ('target', 't'),"
    " ('own_cpu_ns', 1), ('bpf_cpu_ns', 1), ('widest_tick_ns', 1), ('cpus', 2);"
    "INSERT INTO loss VALUES ('samples', 1, 'were lost'); INSERT INTO note VALUES ('a note');"
    "INSERT INTO process VALUES (1, 1, 'a', 'a -x', '/a', 0), (2, 2, 'b', 'b', '/', 1);"
    "INSERT INTO thread VALUES (1, 1, 1, 'a', 0), (2, 1, 3, 'GC Thread#0', 1), (3, 2, 2, 'b', 1);"
    "INSERT INTO module VALUES (1, '/bin/a', 'ab', 'mend it'), (2, '/lib/libc.so.6', '', '');"
    "INSERT INTO function VALUES (1, 0, 0, 1, 1, 'main', 'a.c'), (2, 0, 1, 1, 0, '[a+0x1]', ''),"
    " (3, 2, 0, 0, 5, 'f', '/lib/python3.11/f.py'), (4, 0, 0, 2, 0, 'read', ''),"
    " (5, 1, 0, 0, 0, 'pipe_read', ''), (6, 3, 0, 0, 0, '<GC>', ''),"
    " (7, 3, 0, 0, 0, '[woken by b]', ''), (8, 3, 0, 0, 0, '[truncated]', ''),"
    " (9, 3, 0, 0, 0, '[lost]', '');"
    "INSERT INTO stack VALUES (1, 0, 1, 2), (2, 1, 2, 0), (3, 2, 3, 6), (4, 3, 4, 0), (5, 4, 5, 0),"
    " (6, 3, 6, 0), (7, 0, 7, 0), (8, 7, 1, 3), (9, 0, 8, 0), (10, 9, 2, 0), (11, 0, 9, 0);"
    "INSERT INTO cause VALUES (1, 7, 1, 'mutex', ''), (2, 0, 2, '', 'hog'), (3, 6, 1, 'pipe 1', "
    "'');"
    "INSERT INTO sample VALUES (1, 0, 0, 10000000, 2, 6, 0, 0, 0, 0),"
    " (2, 1, 0, 10000000, 0, 10, 0, 0, 2, 900), (1, 2, 10000000, 90000000, 1, 5, 8, 3, 3, 0),"
    " (2, 0, 10000000, 10000000, 0, 2, 0, 0, 0, 0), (3, 3, 0, 50000000, 0, 11, 0, 2, 1, 20000),"
    " (3, 0, 50000000, 10000000, 0, 0, 0, 0, 0, 0);"
    "INSERT INTO ledger VALUES (1, 0, 10000000, 0, 90000000, 0, 2),"
    " (2, 0, 10000000, 10000000, 0, 0, 1), (3, 0, 10000000, 0, 0, 50000000, 1);"
    "INSERT INTO ongoing VALUES (1, 2, 100000000, 100000000, 0, 5)";

static const char *const tables[] = {"sample", "stack",   "ledger", "function", "thread",  "meta",
                                     "module", "process", "loss",   "note",     "ongoing", "cause"};

/* Each %s is the table's name. */
#define REPLACE_WITH(sql) "ALTER TABLE %s RENAME TO old; " sql
static const char *const hostile_schemas[] = {
    "DROP TABLE %s",
    "ALTER TABLE %s ADD COLUMN rowid DEFAULT 1",
    "ALTER TABLE %s ADD COLUMN huge AS (zeroblob(999999))",
    "ALTER TABLE %s ADD COLUMN x; CREATE INDEX on_x ON %s (abs(x))",
    "CREATE TRIGGER again AFTER DELETE ON %s BEGIN SELECT take(1); END",
    "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET rootpage = 2 WHERE name = '%s'",
    "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET rootpage = 10 WHERE name = '%s'",
    "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = sql || ' WITHOUT ROWID' "
    "WHERE name = '%s'",
    REPLACE_WITH("CREATE TABLE %s AS SELECT * FROM old UNION ALL SELECT * FROM old"),
    REPLACE_WITH("CREATE TABLE %s AS SELECT 9 AS rowid, * FROM old"),
    REPLACE_WITH("CREATE VIEW %s AS SELECT 1 AS rowid, a.* FROM old a, old b, old c"),
    REPLACE_WITH("CREATE VIRTUAL TABLE %s USING fts5(text)"),
};

static const char *const texts[] = {
    "",           "[lost]",   "[truncated]", "[woken by ", "<GIL wait>", "<native>",
    "[all]",      "[sleep]",  "main #2",     "a;b 1",      "#",          " ",
    "futex_wait", "\xe4\xb8", "samples",     "_start",
};

static const int64_t extremes[] = {
    -1,        INT32_MAX,        UINT32_MAX,       INT64_C(1) << 32,       INT64_MAX,
    INT64_MIN, INT64_C(1) << 56, INT64_C(1) << 57, (INT64_C(1) << 62) - 1, 60 * NS_PER_S,
};

struct input {
    const uint8_t *at, *end;
};

static char folder[] = "/tmp/dwell-fuzz-XXXXXX";
static char sound_path[PATH_MAX], changed_path[PATH_MAX];
static uint8_t *sound;
static sqlite3_int64 sound_size;

/* A number below `count`; 0 once the input has run out. */
static size_t choose(struct input *input, size_t count)
{
    return input->at < input->end ? *input->at++ % count : 0;
}

#define PICK(input, list) ((list)[choose(input, COUNT_OF(list))])

static int64_t take_number(struct input *input)
{
    switch (choose(input, 4)) {
    case 0:
        return (int64_t)choose(input, 16);
    case 1:
        return (int64_t)choose(input, 256) * NS_PER_MS;
    case 2:
        return PICK(input, extremes);
    default:
        return (int64_t)choose(input, 256) << choose(input, 56);
    }
}

static void bind_value(struct input *input, sqlite3_stmt *statement, int place)
{
    static char long_text[9000];
    size_t kind = choose(input, 16), size;

    if (kind < 9) {
        sqlite3_bind_int64(statement, place, take_number(input));
    } else if (kind < 12) {
        sqlite3_bind_text(statement, place, PICK(input, texts), -1, SQLITE_STATIC);
    } else if (kind == 12) {
        size = choose(input, 32);
        size = MIN(size, (size_t)(input->end - input->at));
        sqlite3_bind_text(statement, place, (const char *)input->at, (int)size, SQLITE_STATIC);
        input->at += size;
    } else if (kind == 13) {
        memset(long_text, (int)choose(input, 256), sizeof(long_text));
        sqlite3_bind_blob(statement, place, long_text, sizeof(long_text), SQLITE_TRANSIENT);
    } else if (kind == 14) {
        sqlite3_bind_double(statement, place, 1e300);
    }
}

/* Its parameters come from the input. It may well fail, after an earlier change. */
static void run(struct input *input, sqlite3 *db, const char *format, ...)
{
    sqlite3_stmt *statement = NULL;
    va_list args;

    va_start(args, format);
    char *sql = sqlite3_vmprintf(format, args);
    va_end(args);
    for (const char *rest = sql; *rest; sqlite3_finalize(statement)) {
        if (sqlite3_prepare_v2(db, rest, -1, &statement, &rest) != SQLITE_OK)
            break;
        for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++)
            bind_value(input, statement, i);
        sqlite3_step(statement);
    }
    sqlite3_free(sql);
}

/* Rewrites a column in all rows, deletes a row, or rewrites one value. */
static void change_value(struct input *input, sqlite3 *db, const char *table, size_t how)
{
    sqlite3_stmt *all = NULL;
    char sql[32];

    (void)snprintf(sql, sizeof(sql), "SELECT * FROM %s", table);
    if (sqlite3_prepare_v2(db, sql, -1, &all, NULL) != SQLITE_OK)
        return;
    size_t columns = (size_t)sqlite3_column_count(all), chosen = choose(input, columns);
    const char *column = sqlite3_column_name(all, (int)chosen);
    const char *key =
        table[0] == 's' || strcmp(table, "ledger") == 0 ? "rowid" : sqlite3_column_name(all, 0);
    int nth = (int)choose(input, 12);

    if (how == 0)
        run(input, db, "UPDATE %s SET %s = ?", table, column);
    else if (how == 1)
        run(input, db, "DELETE FROM %s WHERE %s = (SELECT %s FROM %s LIMIT 1 OFFSET %d)", table,
            key, key, table, nth);
    else
        run(input, db, "UPDATE %s SET %s = ? WHERE %s = (SELECT %s FROM %s LIMIT 1 OFFSET %d)",
            table, column, key, key, table, nth);
    sqlite3_finalize(all);
}

static void change_database(struct input *input, sqlite3 *db)
{
    static const char marks[] = "?,?,?,?,?,?,?,?";
    size_t step = choose(input, 16);
    const char *table = PICK(input, tables);

    if (step < 10)
        change_value(input, db, table, step);
    else if (step < 12)
        run(input, db, "REPLACE INTO %s VALUES (%.*s)", table, 1 + 2 * (int)choose(input, 8),
            marks);
    else if (step == 12)
        run(input, db, "INSERT INTO %s SELECT * FROM %s LIMIT %d", table, table, MOST_ROWS_AT_ONCE);
    else if (step == 13)
        run(input, db,
            "INSERT INTO stack SELECT NULL, (SELECT max(id) FROM stack) + id - 1, ?, 0 FROM stack "
            "LIMIT %d; INSERT INTO sample SELECT 1, ?, ?, 1000, 0, max(id), 0, 0, 0, 0 FROM stack",
            MOST_ROWS_AT_ONCE);
    else if (step == 14)
        run(input, db,
            "INSERT INTO thread VALUES (NULL, 1, ?, 't', 1);"
            "INSERT INTO ledger SELECT max(id), 0, ?, 0, ?, 0, 1 FROM thread");
    else
        run(input, db, PICK(input, hostile_schemas), table, table);
}

static void write_file(const char *path, const uint8_t *bytes, sqlite3_int64 size)
{
    CLEANUP(close_p) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    REQUIRE(write(fd, bytes, (size_t)size) == size && ftruncate(fd, size) == 0);
}

static void write_changed(struct input *input)
{
    size_t patches = choose(input, 32);
    struct input damage = *input;
    sqlite3_int64 size = sound_size;
    uint8_t *bytes = memcpy(sqlite3_malloc64(size), sound, (size_t)size);
    sqlite3 *db = NULL;

    patches = patches < 28 ? 0 : patches - 27;
    input->at += MIN(3 * patches, (size_t)(input->end - input->at));
    REQUIRE(sqlite3_open(":memory:", &db) == SQLITE_OK);
    sqlite3_deserialize(db, "main", bytes, size, size,
                        SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE);
    while (input->at < input->end)
        change_database(input, db);
    bytes = sqlite3_serialize(db, "main", &size, SQLITE_SERIALIZE_NOCOPY);
    for (; patches && size; patches--) {
        size_t at = choose(&damage, 256) << 8;
        at = (at | choose(&damage, 256)) % (size_t)size;
        bytes[at] = (uint8_t)choose(&damage, 256);
        size = bytes[at] == 0xcc ? (sqlite3_int64)at : size;
    }
    write_file(changed_path, bytes, size);
    sqlite3_close(db);
}

static void remove_files(void)
{
    unlink(sound_path);
    unlink(changed_path);
    rmdir(folder);
}

static void set_up(void)
{
    sqlite3 *db = NULL;

    REQUIRE(mkdtemp(folder) && atexit(remove_files) == 0);
    (void)snprintf(sound_path, sizeof(sound_path), "%s/sound.dwell", folder);
    (void)snprintf(changed_path, sizeof(changed_path), "%s/changed.dwell", folder);
    REQUIRE(sqlite3_open(":memory:", &db) == SQLITE_OK &&
            sqlite3_exec(db, sound_sql, NULL, NULL, NULL) == SQLITE_OK);
    sound = sqlite3_serialize(db, "main", &sound_size, 0);
    sqlite3_close(db);
    write_file(sound_path, sound, sound_size);
}

static void take_view(struct input *input, struct view *view, struct export_options *options)
{
    static const uint32_t ids[] = {1, 7};
    static const char *const activities[] = {"own=^f$|a"};
    size_t kinds = choose(input, 256), flags = choose(input, 256), filter = choose(input, 256);

    *view = (struct view){
        .mode = kinds % 4,
        .by = kinds / 4 % 5,
        .code = kinds / 16 % 3,
        .hide_idle = flags & 1,
        .no_kernel = flags & 2,
        .no_gc = flags & 4,
        .lines = flags & 8,
        .wakers = flags & 16,
        .causes = kinds & 64,
        .critical_path = filter % 8 >= 6,
        .pids = ids,
        .pid_count = filter % 8 == 1 ? 2 : 0,
        .tids = ids,
        .tid_count = filter % 8 == 2,
        .comm = filter % 8 == 3 ? "^a" : NULL,
        .from_ns = filter & 8 ? (int8_t)choose(input, 256) * NS_PER_MS : 0,
        .has_to = filter & 16,
        .activities = activities,
        .activity_count = filter >> 5 & 1,
        .timeline = true,
    };
    view->to_ns = view->has_to ? (int8_t)choose(input, 256) * NS_PER_MS : 0;
    *options = (struct export_options){.split_paths = flags & 32,
                                       .merge_paths = kinds >> 7,
                                       .size_limit = flags >> 6 & 1,
                                       .limit = flags >> 7 ? SIZE_MAX : 0,
                                       .sort = filter >> 5,
                                       .width = kinds};
}

static int64_t sampled_ns(const struct profile *profile)
{
    return wall_ns(profile->nodes.items[PROFILE_ROOT].total_ns);
}

/* NULL if it is refused, which takes a reason. */
static struct profile *load(const char *path, const struct view *view)
{
    struct profile *profile = NULL;
    struct error error = {""};

    REQUIRE(profile_load(&path, 1, view, &profile, &error) == 0 || error.text[0]);
    return profile;
}

static void check_formats(const struct profile *profile, const struct export_options *options)
{
    const struct profile_quality *quality = &profile->quality;
    const char *dissenter = totals_dissenter(profile, options, sampled_ns(profile));

    if (dissenter)
        (void)fprintf(stderr, "The total is wrong in %s.\n", dissenter);
    REQUIRE(!dissenter);
    REQUIRE(quality->complete_ns + quality->truncated_ns + quality->lost_ns == sampled_ns(profile));
}

static void check_diff(const struct profile *after, const struct export_options *options)
{
    CLEANUP(profile_free_p) struct profile *before = load(sound_path, &after->view);
    CLEANUP(diff_free_p) struct diff *diff = NULL;
    CLEANUP(fclose_p) FILE *out = fopen("/dev/null", "we");
    struct diff_options choices = {{"before", "after"}, .normalise = options->split_paths};

    if (!before)
        return;
    REQUIRE(diff_new(before, after, &choices, &diff) == 0);
    REQUIRE(diff_write_text(diff, options, out) == 0 && diff_write_html(diff, options, out) == 0 &&
            diff_write_svg(diff, options, out) == 0);
}

/* The file is sound when it is first read, and then changes. */
static void check_following(struct input *input, const struct view *view,
                            const struct export_options *options)
{
    CLEANUP(profile_free_p) struct profile *profile = NULL;
    struct error error = {""};

    write_file(changed_path, sound, sound_size);
    REQUIRE(profile_follow(changed_path, view, &profile, &error) == 0 &&
            profile_advance(profile, PROFILE_ADD, &error) == 0);
    write_changed(input);
    if (profile_advance(profile, options->limit ? PROFILE_ADD : PROFILE_REPLACE, &error) == 0)
        check_formats(profile, options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(profile_free_p) struct profile *profile = NULL;
    struct input input = {data, data + size};
    enum {
        ALONE,
        MERGED,
        COMPARED,
        FOLLOWED
    } use = choose(&input, 4);
    struct export_options options;
    struct view view;

    if (!sound)
        set_up();
    take_view(&input, &view, &options);
    if (use == FOLLOWED) {
        check_following(&input, &view, &options);
        return 0;
    }
    write_changed(&input);
    profile = load(use == MERGED ? folder : changed_path, &view);
    if (profile && use == COMPARED)
        check_diff(profile, &options);
    else if (profile)
        check_formats(profile, &options);
    return 0;
}
