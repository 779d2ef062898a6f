/*
 * Each table is read by one query that feeds its rows to an aggregate function, which costs much
 * less than stepping through them.
 */
#include "store/reader.h"

#include "base/clock.h"
#include "base/strtab.h"
#include "base/text.h"
#include "store/reader_open.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>

#define MAX_NUMBERS 16
#define MAX_TEXTS 5
#define MAX_KEYLESS_ROWS 10000
/* Rows may run ahead of the committed duration. */
#define TIME_SLACK (60 * NS_PER_S)
#define LINUX_PID_MAX (1 << 22)
#define BAD_ROW 1

enum table_index {
    META,
    LOSS,
    NOTE,
    PROCESS,
    THREAD,
    MODULE,
    FUNCTION,
    STACK,
    CAUSE,
    LEDGER,
    SAMPLE,
    ONGOING,
    TASK,
    CENSUS,
    TABLE_COUNT,
};

struct store_reader {
    struct store_database file;
    sqlite3_stmt *queries[TABLE_COUNT];
    struct store_info info;

    const struct function_namer *namer;
    struct strtab build_ids;
    ARRAY(const char *) build_id_of; /* by module; kept only for a namer */

    /* The scan in progress. */
    const struct table *table;
    const struct store_visitor *visitor;
    void *context;
    struct store_cursor *cursor;
    int64_t last_row;
    int failure;
    int64_t numbers[MAX_NUMBERS]; /* none negative */
    char texts[MAX_TEXTS][TEXT_MAX];
};

struct table {
    const char *name;
    /* Numbers, the first of them the row's id; then texts. Older recordings lack those after "?".
     */
    const char *columns;
    int texts;
    bool keyless;
    int (*take)(struct store_reader *reader, const int64_t *n); /* may return BAD_ROW */
    bool optional;                                              /* older recordings lack it */
};

static bool is_id(const struct store_reader *reader, int64_t id)
{
    return id <= reader->file.most_rows;
}

static bool is_span(const struct store_reader *reader, int64_t start, int64_t length)
{
    int64_t end = MIN(reader->info.duration_ns + TIME_SLACK, STORE_TIME_MAX);

    return start <= end && length <= end - start;
}

/* A reference to a row that can't exist stays one that is missing. */
static uint32_t narrow(int64_t number)
{
    return (uint32_t)MIN(number, INT32_MAX);
}

#define NUMBER(key, field, most) {key, offsetof(struct store_info, field), most}

static int take_origin(struct origin *origin, const char *key, const char *text, int64_t number)
{
    if (strcmp(key, META_IMPORTED) == 0)
        text_clean(origin->format, sizeof(origin->format), text, TEXT_MAX);
    else if (strcmp(key, META_MEASURE) == 0)
        text_clean(origin->measure, sizeof(origin->measure), text, TEXT_MAX);
    else if (strcmp(key, META_UNIT) == 0)
        origin->unit = number <= UNIT_BYTES ? (enum weight_unit)number : UNIT_COUNT;
    else if (strcmp(key, META_HOLDS) == 0)
        origin->holds = number & HOLDS_ALL;
    return 0;
}

static int take_meta(struct store_reader *reader, const int64_t *n)
{
    static const struct {
        const char *key;
        size_t offset;
        int64_t most;
    } numbers[] = {
        NUMBER(META_DURATION, duration_ns, STORE_TIME_MAX),
        NUMBER(META_STARTED, started_unix_ns, INT64_MAX / 2),
        NUMBER(META_PAUSED, paused_ns, STORE_TIME_MAX),
        NUMBER(META_OWN_CPU, own_cpu_ns, STORE_TIME_MAX),
        NUMBER(META_BPF_CPU, bpf_cpu_ns, STORE_TIME_MAX),
        NUMBER(META_WIDEST_TICK, widest_tick_ns, STORE_TIME_MAX),
        NUMBER(META_FREQUENCY, frequency_hz, NS_PER_S),
        NUMBER(META_CPUS, cpus, INT32_MAX),
        NUMBER(META_THINNED, thinned, INT32_MAX),
        NUMBER(META_FINISHED, finished, 1),
        NUMBER(META_WAKERS, wakers, 1),
    };
    struct store_info *info = &reader->info;
    const char *key = reader->texts[0];
    char *text = strcmp(key, META_TARGET) == 0   ? info->target
                 : strcmp(key, META_HOST) == 0   ? info->host
                 : strcmp(key, META_KERNEL) == 0 ? info->kernel
                 : strcmp(key, META_HOOK) == 0   ? info->hook
                                                 : NULL;

    if (text)
        text_clean(text, sizeof(info->target), reader->texts[1], TEXT_MAX);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (strcmp(key, numbers[i].key) != 0)
            continue;
        if (n[1] > numbers[i].most)
            return BAD_ROW;
        memcpy((char *)info + numbers[i].offset, &n[1], sizeof(n[1]));
    }
    return take_origin(&info->origin, key, reader->texts[1], n[1]);
}

static int take_loss(struct store_reader *reader, const int64_t *n)
{
    struct loss_row row = {reader->texts[0], MIN(n[1], STORE_TIME_MAX), reader->texts[1]};

    return reader->visitor->loss(reader->context, &row);
}

static int take_note(struct store_reader *reader, const int64_t *n)
{
    (void)n;
    return reader->visitor->note(reader->context, reader->texts[0]);
}

static int take_process(struct store_reader *reader, const int64_t *n)
{
    struct process_row row = {narrow(n[0]),     narrow(n[1]),     reader->texts[0],
                              reader->texts[1], reader->texts[2], reader->texts[3],
                              reader->texts[4], narrow(n[2])};

    return is_id(reader, n[0]) ? reader->visitor->process(reader->context, &row) : BAD_ROW;
}

static int take_thread(struct store_reader *reader, const int64_t *n)
{
    struct thread_row row = {narrow(n[0]),     narrow(n[1]),     narrow(n[2]),
                             reader->texts[0], reader->texts[1], narrow(n[3])};

    if (!is_id(reader, n[0]) || n[2] > LINUX_PID_MAX)
        return BAD_ROW;
    return reader->visitor->thread(reader->context, &row);
}

static int take_module(struct store_reader *reader, const int64_t *n)
{
    struct module_row row = {narrow(n[0]), reader->texts[0], reader->texts[1], reader->texts[2]};

    if (!is_id(reader, n[0]))
        return BAD_ROW;
    if (reader->namer) {
        const char **slot = array_slot(&reader->build_id_of, row.id);

        if (!slot || !(*slot = strtab_intern(&reader->build_ids, row.build_id)))
            return -ENOMEM;
    }
    return reader->visitor->module(reader->context, &row);
}

static int name_late(const struct store_reader *reader, struct function_row *row)
{
    const char *build_id =
        row->module < reader->build_id_of.len ? reader->build_id_of.items[row->module] : NULL;

    if (!build_id || row->kind != FUNCTION_NATIVE || !(row->flags & FUNCTION_UNNAMED))
        return 0;
    return reader->namer->name(reader->namer->context, build_id, row);
}

static int take_function(struct store_reader *reader, const int64_t *n)
{
    if (!is_id(reader, n[0]) || n[1] > FUNCTION_MARKER)
        return BAD_ROW;
    struct function_row row = {
        .id = narrow(n[0]),
        .kind = (enum function_kind)n[1],
        .flags = (uint32_t)n[2],
        .module = narrow(n[3]),
        .first_line = narrow(n[4]),
        .name = reader->texts[0],
        .file = reader->texts[1],
        .signature = reader->texts[2],
        .unit = reader->texts[3],
        .language = reader->texts[4],
        .calls = MIN(n[5], STORE_TIME_MAX),
        .total_ns = MIN(n[6], STORE_TIME_MAX),
    };
    return name_late(reader, &row) ?: reader->visitor->function(reader->context, &row);
}

static int take_stack(struct store_reader *reader, const int64_t *n)
{
    struct stack_row row = {narrow(n[0]), narrow(n[1]), narrow(n[2]), narrow(n[3])};

    if (!is_id(reader, n[0]) || n[1] >= n[0])
        return BAD_ROW;
    return reader->visitor->stack(reader->context, &row);
}

/* A later release may have written kinds that this doesn't know. */
static int take_cause(struct store_reader *reader, const int64_t *n)
{
    struct cause_row row = {
        .id = narrow(n[0]),
        .kind = n[1] < OBJECT_KIND_COUNT ? (enum object_kind)n[1] : OBJECT_OTHER,
        .ending = n[2] < ENDING_COUNT ? (enum wait_ending)n[2] : ENDING_UNKNOWN,
        .object = reader->texts[0],
        .outsider = reader->texts[1],
    };

    return is_id(reader, n[0]) ? reader->visitor->cause(reader->context, &row) : BAD_ROW;
}

static int take_ledger(struct store_reader *reader, const int64_t *n)
{
    struct ledger_row row = {narrow(n[1]), n[2], {n[3], n[4], n[5], n[6]}, n[7]};
    int64_t length = 0;

    for (int state = 0; state < STATE_COUNT; state++)
        length += MIN(row.ns[state], 2 * STORE_TIME_MAX);
    if (!is_span(reader, row.start_ns, length) || row.switches > UINT32_MAX)
        return BAD_ROW;
    return reader->visitor->ledger(reader->context, &row);
}

static int take_sample(struct store_reader *reader, const int64_t *n)
{
    /* A statistical weight is no span: a widened tick can be longer than the whole recording. */
    int64_t length = n[5] & SAMPLE_MEASURED ? n[4] : 0;

    if (n[2] >= STATE_COUNT || n[4] > STORE_TIME_MAX || !is_span(reader, n[3], length))
        return BAD_ROW;
    struct sample_row row = {
        .thread = narrow(n[1]),
        .state = (enum thread_state)n[2],
        .time_ns = n[3],
        .weight_ns = n[4],
        .flags = (uint32_t)n[5],
        .stack = narrow(n[6]),
        .waker = narrow(n[7]),
        .waker_thread = narrow(n[8]),
        .cause = narrow(n[9]),
        .length_us = narrow(n[10]),
    };
    return reader->visitor->sample(reader->context, &row);
}

static int take_ongoing(struct store_reader *reader, const int64_t *n)
{
    if (n[1] >= STATE_COUNT || !is_span(reader, n[2], 0) || !is_span(reader, n[3], 0))
        return BAD_ROW;
    struct ongoing_row row = {
        .thread = narrow(n[0]),
        .state = (enum thread_state)n[1],
        .wait_ns = n[2],
        .ledger_ns = n[3],
        .flags = (uint32_t)n[4],
        .stack = narrow(n[5]),
        .cause = narrow(n[6]),
    };
    return reader->visitor->ongoing(reader->context, &row);
}

static int take_task(struct store_reader *reader, const int64_t *n)
{
    struct task_row row = {narrow(n[0]), narrow(n[1]),     narrow(n[2]),
                           narrow(n[3]), reader->texts[0], reader->texts[1]};

    return is_id(reader, n[0]) ? reader->visitor->task(reader->context, &row) : BAD_ROW;
}

static int take_census(struct store_reader *reader, const int64_t *n)
{
    if ((n[3] != STATE_RUNQUEUE && n[3] != STATE_SLEEP) || !n[5] || !is_span(reader, n[4], n[5]) ||
        n[6] > STORE_TIME_MAX)
        return BAD_ROW;
    struct census_row row = {narrow(n[1]), narrow(n[2]), (enum thread_state)n[3], n[4], n[5],
                             n[6],         n[7],         reader->texts[0]};
    return reader->visitor->census(reader->context, &row);
}

static const struct table tables[TABLE_COUNT] = {
    /* A negative value becomes one too large, which matters only under a key that is known. */
    [META] = {"meta",
              "0, iif(typeof(value) = 'integer', iif(value < 0, 1 << 62, value), 0), key, value", 2,
              true, take_meta, false},
    [LOSS] = {"loss", "0, count, name, meaning", 2, true, take_loss, false},
    [NOTE] = {"note", "0, text", 1, true, take_note, false},
    [PROCESS] = {"process", "rowid, pid, ?parent_pid, name, command, cgroup, ?title, ?container", 5,
                 false, take_process, false},
    [THREAD] = {"thread", "rowid, process, tid, ?creator_tid, name, ?title", 2, false, take_thread,
                false},
    [MODULE] = {"module", "rowid, path, build_id, remedy", 3, false, take_module, false},
    [FUNCTION] = {"function",
                  "rowid, kind, flags, module, first_line, ?calls, ?total_ns, name, file, "
                  "?signature, ?unit, ?language",
                  5, false, take_function, false},
    [STACK] = {"stack", "rowid, parent, function, line", 0, false, take_stack, false},
    [CAUSE] = {"cause", "rowid, kind, ending, object, outsider", 2, false, take_cause, true},
    [LEDGER] = {"ledger",
                "rowid, thread, start_ns, cpu_ns, runqueue_ns, sleep_ns, uninterruptible_ns, "
                "switches",
                0, false, take_ledger, false},
    [SAMPLE] = {"sample",
                "rowid, thread, state, time_ns, weight_ns, flags, stack, waker, waker_thread, "
                "?cause, ?length_us",
                0, false, take_sample, false},
    [ONGOING] = {"ongoing", "rowid, state, wait_ns, ledger_ns, flags, stack, ?cause", 0, false,
                 take_ongoing, false},
    [TASK] = {"task", "rowid, process, base, awaiters, name, labels", 2, false, take_task, true},
    [CENSUS] = {"census", "rowid, task, stack, state, time_ns, span_ns, weight_ns, reads, reason",
                1, false, take_census, true},
};

static bool fetch_values(struct store_reader *reader, int count, sqlite3_value **values)
{
    int numbers = count - reader->table->texts;
    bool good = true;

    for (int i = 0; i < numbers; i++) {
        good &= sqlite3_value_type(values[i]) == SQLITE_INTEGER;
        reader->numbers[i] = sqlite3_value_int64(values[i]);
        good &= reader->numbers[i] >= 0;
    }
    for (int i = numbers; i < count; i++) {
        const char *text = (const char *)sqlite3_value_text(values[i]);
        text_clean(reader->texts[i - numbers], TEXT_MAX, text ? text : "", 2 * (size_t)TEXT_MAX);
    }
    return good;
}

static void take_row(sqlite3_context *call, int count, sqlite3_value **values)
{
    struct store_reader *reader = sqlite3_user_data(call);
    const struct table *table = reader->table;
    bool good = fetch_values(reader, count, values);
    int64_t row = table->keyless ? reader->last_row + 1 : reader->numbers[0];

    /* Pages that point at each other would repeat rows almost without end. */
    if (row <= reader->last_row || (table->keyless && row > MAX_KEYLESS_ROWS)) {
        sqlite3_result_error_code(call, SQLITE_CORRUPT);
        return;
    }
    reader->last_row = row;

    int result = good ? table->take(reader, reader->numbers) : BAD_ROW;
    if (result == BAD_ROW) {
        reader->cursor->bad_rows++;
    } else if (result < 0) {
        reader->failure = result;
        sqlite3_result_error_code(call, SQLITE_ABORT);
    }
}

static void end_rows(sqlite3_context *call)
{
    sqlite3_result_null(call);
}

/* Reads the rows after *position, and moves it on; with NULL, all of them. */
static void scan(struct store_reader *reader, enum table_index which, int64_t *position)
{
    sqlite3_stmt *query = reader->queries[which];

    if (reader->failure || !query)
        return;
    reader->table = &tables[which];
    reader->last_row = position ? *position : 0;
    if (!reader->table->keyless)
        sqlite3_bind_int64(query, 1, reader->last_row);
    int status = sqlite3_step(query);
    sqlite3_reset(query);
    if (status == SQLITE_NOMEM)
        reader->failure = -ENOMEM;
    reader->cursor->cut_short |= status != SQLITE_ROW;
    if (position)
        *position = reader->last_row;
}

/* With `column` NULL, whether there is such a table. */
static int find_column(struct store_reader *reader, const struct table *table, const char *column)
{
    return sqlite3_table_column_metadata(reader->file.db, "main", table->name, column, NULL, NULL,
                                         NULL, NULL, NULL);
}

/* A column that the recording lacks reads as 0 or "". */
static int prepare_query(struct store_reader *reader, int which)
{
    const struct table *table = &tables[which];
    const char *rest = table->columns;
    char sql[512] = "SELECT take(", name[32];
    size_t used = strlen(sql);

    if (table->optional && find_column(reader, table, NULL) == SQLITE_ERROR)
        return SQLITE_OK;
    for (const char *mark; (mark = strchr(rest, '?'));) {
        int length = (int)strcspn(mark + 1, ","), later = 0;

        (void)snprintf(name, sizeof(name), "%.*s", length, mark + 1);
        for (const char *at = mark; *at; at++)
            later += *at == ',';
        const char *missing = later < table->texts ? "''" : "0";
        used += (size_t)snprintf(sql + used, sizeof(sql) - used, "%.*s%s", (int)(mark - rest), rest,
                                 find_column(reader, table, name) == SQLITE_ERROR ? missing : name);
        rest = mark + 1 + length;
    }
    (void)snprintf(sql + used, sizeof(sql) - used, "%s) FROM %s NOT INDEXED%s", rest, table->name,
                   table->keyless ? "" : " WHERE rowid > ?");
    return sqlite3_prepare_v2(reader->file.db, sql, -1, &reader->queries[which], NULL);
}

static int prepare_queries(struct store_reader *reader)
{
    int status =
        sqlite3_create_function(reader->file.db, "take", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                reader, NULL, take_row, end_rows);

    for (int i = 0; i < TABLE_COUNT && status == SQLITE_OK; i++)
        status = prepare_query(reader, i);
    return status;
}

int store_reader_open(const char *path, struct store_reader **out, struct error *error)
{
    CLEANUP(store_reader_free_p) struct store_reader *reader = calloc(1, sizeof(*reader));
    struct store_cursor cursor = {0};

    if (!reader)
        return error_system(error, ENOMEM, "can't read %s", path);
    int result = store_open_database(path, &reader->file, error);
    if (result < 0)
        return result;
    int status = prepare_queries(reader);
    if (status != SQLITE_OK)
        return error_set(error, status == SQLITE_NOMEM ? ENOMEM : EBADMSG,
                         "%s is damaged or cut short: %s", path, sqlite3_errmsg(reader->file.db));
    reader->cursor = &cursor;
    scan(reader, META, NULL);
    reader->cursor = NULL;
    if (reader->failure)
        return error_system(error, reader->failure, "can't read %s", path);
    if (cursor.cut_short || cursor.bad_rows)
        return error_set(error, EBADMSG, "%s is damaged or cut short: its meta table can't be read",
                         path);
    *out = TAKE(reader);
    return 0;
}

void store_reader_free(struct store_reader *reader)
{
    if (!reader)
        return;
    for (int i = 0; i < TABLE_COUNT; i++)
        sqlite3_finalize(reader->queries[i]);
    sqlite3_close(reader->file.db);
    strtab_free(&reader->build_ids);
    array_free(&reader->build_id_of);
    free(reader);
}

void store_reader_use_namer(struct store_reader *reader, const struct function_namer *namer)
{
    reader->namer = namer;
}

const struct store_info *store_reader_info(const struct store_reader *reader)
{
    return &reader->info;
}

int store_read(struct store_reader *reader, struct store_cursor *cursor,
               const struct store_visitor *visitor, void *context)
{
    const struct {
        enum table_index table;
        bool wanted;
        int64_t *position;
    } plan[] = {
        {LOSS, visitor->loss, NULL},
        {NOTE, visitor->note, NULL},
        {PROCESS, visitor->process, NULL},
        {THREAD, visitor->thread, NULL},
        {MODULE, visitor->module, &cursor->module},
        {FUNCTION, visitor->function, NULL},
        {STACK, visitor->stack, &cursor->stack},
        {CAUSE, visitor->cause, &cursor->cause},
        {TASK, visitor->task, NULL},
        {LEDGER, visitor->ledger, &cursor->ledger},
        {SAMPLE, visitor->sample, &cursor->sample},
        {CENSUS, visitor->census, &cursor->census},
        {ONGOING, visitor->ongoing, NULL},
    };

    cursor->cut_short |= reader->file.ends_within_page;
    reader->cursor = cursor;
    reader->visitor = visitor;
    reader->context = context;
    for (size_t i = 0; i < COUNT_OF(plan); i++)
        if (plan[i].wanted)
            scan(reader, plan[i].table, plan[i].position);
    return reader->failure;
}
