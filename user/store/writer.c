#include "store/writer.h"

#include "base/strtab.h"
#include "base/text.h"
#include "store/private_file.h"

#include <errno.h>
#include <string.h>

static const char schema[] =
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;"
    "CREATE TABLE loss (name TEXT PRIMARY KEY, count INTEGER, meaning TEXT) WITHOUT ROWID;"
    "CREATE TABLE note (text TEXT PRIMARY KEY) WITHOUT ROWID;"
    "CREATE TABLE process (id INTEGER PRIMARY KEY, pid INTEGER, name TEXT, command TEXT,"
    " cgroup TEXT, title TEXT, container TEXT, parent_pid INTEGER DEFAULT 0);"
    "CREATE TABLE thread (id INTEGER PRIMARY KEY, process INTEGER, tid INTEGER, name TEXT,"
    " title TEXT, creator_tid INTEGER DEFAULT 0);"
    "CREATE TABLE module (id INTEGER PRIMARY KEY, path TEXT, build_id TEXT, remedy TEXT);"
    "CREATE TABLE function (id INTEGER PRIMARY KEY, kind INTEGER, flags INTEGER, module INTEGER,"
    " first_line INTEGER, name TEXT, file TEXT, signature TEXT, unit TEXT, language TEXT,"
    " calls INTEGER DEFAULT 0, total_ns INTEGER DEFAULT 0);"
    "CREATE TABLE stack (id INTEGER PRIMARY KEY, parent INTEGER, function INTEGER, line INTEGER);"
    "CREATE TABLE cause (id INTEGER PRIMARY KEY, kind INTEGER, ending INTEGER, object TEXT,"
    " outsider TEXT);"
    "CREATE TABLE sample (thread INTEGER, state INTEGER, time_ns INTEGER, weight_ns INTEGER,"
    " flags INTEGER, stack INTEGER, waker INTEGER, waker_thread INTEGER, cause INTEGER DEFAULT 0,"
    " length_us INTEGER DEFAULT 0);"
    "CREATE TABLE ledger (thread INTEGER, start_ns INTEGER, cpu_ns INTEGER, runqueue_ns INTEGER,"
    " sleep_ns INTEGER, uninterruptible_ns INTEGER, switches INTEGER);"
    "CREATE TABLE task (id INTEGER PRIMARY KEY, process INTEGER, base INTEGER, awaiters INTEGER,"
    " name TEXT, labels TEXT);"
    "CREATE TABLE census (task INTEGER, stack INTEGER, state INTEGER, time_ns INTEGER,"
    " span_ns INTEGER, weight_ns INTEGER, reads INTEGER, reason TEXT);"
    "CREATE TABLE ongoing (thread INTEGER PRIMARY KEY, state INTEGER, wait_ns INTEGER,"
    " ledger_ns INTEGER, flags INTEGER, stack INTEGER, cause INTEGER DEFAULT 0);";

enum statement {
    SET_NUMBER,
    SET_TEXT,
    SET_LOSS,
    ADD_NOTE,
    PUT_PROCESS,
    PUT_THREAD,
    ADD_MODULE,
    PUT_FUNCTION,
    ADD_STACK,
    ADD_CAUSE,
    ADD_SAMPLE,
    ADD_LEDGER,
    SET_ONGOING,
    CLEAR_ONGOING,
    ADD_TASK,
    ADD_CENSUS,
    STATEMENT_COUNT,
};

/* Each takes its numbers first, then its texts. */
static const char *const statement_sql[STATEMENT_COUNT] = {
    [SET_NUMBER] = "REPLACE INTO meta (value, key) VALUES (?, ?)",
    [SET_TEXT] = "REPLACE INTO meta VALUES (?, ?)",
    [SET_LOSS] = "REPLACE INTO loss (count, name, meaning) VALUES (?, ?, ?)",
    [ADD_NOTE] = "REPLACE INTO note VALUES (?)",
    [PUT_PROCESS] = "REPLACE INTO process VALUES (?1, ?2, ?4, ?5, ?6, ?7, ?8, ?3)",
    [PUT_THREAD] = "REPLACE INTO thread VALUES (?1, ?2, ?3, ?5, ?6, ?4)",
    [ADD_MODULE] = "INSERT INTO module VALUES (?, ?, ?, ?)",
    [PUT_FUNCTION] =
        ("REPLACE INTO function (id, kind, flags, module, first_line, calls, total_ns, name, file, "
         "signature, unit, language) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"),
    [ADD_STACK] = "INSERT INTO stack VALUES (?, ?, ?, ?)",
    [ADD_CAUSE] = "INSERT INTO cause VALUES (?, ?, ?, ?, ?)",
    [ADD_SAMPLE] = "INSERT INTO sample VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [ADD_LEDGER] = "INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?)",
    [SET_ONGOING] = "REPLACE INTO ongoing VALUES (?, ?, ?, ?, ?, ?, ?)",
    [ADD_TASK] = "INSERT INTO task VALUES (?, ?, ?, ?, ?, ?)",
    [ADD_CENSUS] = "INSERT INTO census VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
    [CLEAR_ONGOING] = "DELETE FROM ongoing WHERE thread = ?",
};

#define MAX_TEXTS 5
#define READER_PATIENCE_MS 1000

struct store_writer {
    struct private_file file;
    char *label;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    enum store_stage stage;
    int failure; /* a negative errno */
    struct error error;

    uint32_t last_process, last_thread, last_function, last_stack;
    struct strtab texts;
    struct map modules, functions, stacks, causes, tasks; /* to ids */
    char cleaned[MAX_TEXTS][TEXT_MAX];
};

struct module_key {
    int path, build_id, remedy;
};

struct function_key {
    uint32_t kind, flags, module, first_line;
    int name, file, signature, unit, language;
};

struct stack_key {
    uint32_t parent, function, line;
};

struct cause_key {
    uint32_t kind, ending;
    int object, outsider;
};

struct task_key {
    uint32_t process, base, awaiters;
    int name, labels;
};

#define NUMBERS(...) (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__}))
#define TEXTS(...) \
    (const char *const[]){__VA_ARGS__}, COUNT_OF(((const char *const[]){__VA_ARGS__}))
#define NONE NULL, 0

static void fail(struct store_writer *writer, int status)
{
    /* SQLite keeps no errno for a write that fails within a commit. */
    int cause = sqlite3_system_errno(writer->file.db) ?: errno;

    if (writer->failure)
        return;
    switch (status & 0xff) {
    case SQLITE_FULL:
        cause = ENOSPC;
        break;
    case SQLITE_NOMEM:
        cause = ENOMEM;
        break;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        break;
    default:
        cause = 0;
    }
    writer->failure =
        error_set(&writer->error, cause, "can't write %s: %s%s", writer->label,
                  cause ? strerror(cause) : sqlite3_errstr(status), error_remedy(cause, ""));
}

static void execute(struct store_writer *writer, const char *sql)
{
    int status = writer->failure ? SQLITE_OK : sqlite3_exec(writer->file.db, sql, NULL, NULL, NULL);

    if (status != SQLITE_OK)
        fail(writer, status);
}

static void run(struct store_writer *writer, enum statement which, const int64_t *numbers,
                size_t number_count, const char *const *texts, size_t text_count)
{
    sqlite3_stmt *statement = writer->statements[which];
    int column = 1, status = SQLITE_OK;

    if (writer->failure)
        return;
    for (size_t i = 0; i < number_count && status == SQLITE_OK; i++)
        status = sqlite3_bind_int64(statement, column++, numbers[i]);
    for (size_t i = 0; i < text_count && status == SQLITE_OK; i++) {
        text_clean(writer->cleaned[i], TEXT_MAX, texts[i] ? texts[i] : "", 2 * (size_t)TEXT_MAX);
        status = sqlite3_bind_text(statement, column++, writer->cleaned[i], -1, SQLITE_STATIC);
    }
    if (status == SQLITE_OK)
        status = sqlite3_step(statement);
    if (status != SQLITE_DONE)
        fail(writer, status);
    sqlite3_reset(statement);
}

static int outcome(const struct store_writer *writer, struct error *error)
{
    if (writer->failure)
        *error = writer->error;
    return writer->failure;
}

static void create_tables(struct store_writer *writer)
{
    char header[128];

    (void)snprintf(header, sizeof(header), "PRAGMA application_id = %d; PRAGMA user_version = %d",
                   STORE_APPLICATION_ID, STORE_VERSION);
    /*
     * With a write-ahead log, readers never block a commit, and a killed writer leaves nothing to
     * roll back. No commit waits for the disk: the file is synced once, when it is closed.
     */
    execute(writer, "PRAGMA synchronous = OFF; PRAGMA cache_size = -1024; BEGIN");
    execute(writer, header);
    execute(writer, schema);
    execute(writer, "COMMIT; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 1");
    /*
     * Reading opens the log's index. A process opens it only once, so if a reader here came first,
     * it would be read-only for the writer too.
     */
    execute(writer, "PRAGMA user_version; BEGIN");
    for (int i = 0; i < STATEMENT_COUNT && !writer->failure; i++) {
        int status =
            sqlite3_prepare_v2(writer->file.db, statement_sql[i], -1, &writer->statements[i], NULL);
        if (status != SQLITE_OK)
            fail(writer, status);
    }
}

int store_writer_new(const char *path, const char *label, struct store_writer **out,
                     struct error *error)
{
    CLEANUP(store_writer_free_p) struct store_writer *writer = calloc(1, sizeof(*writer));

    if (!writer || !(writer->label = strdup(label)))
        return error_system(error, ENOMEM, "can't write %s", label);
    writer->modules = MAP_OF(struct module_key, uint32_t);
    writer->functions = MAP_OF(struct function_key, uint32_t);
    writer->tasks = MAP_OF(struct task_key, uint32_t);
    writer->stacks = MAP_OF(struct stack_key, uint32_t);
    writer->causes = MAP_OF(struct cause_key, uint32_t);

    int result = private_file_open(&writer->file, path, label, error);
    if (result < 0)
        return result;
    create_tables(writer);
    if (writer->failure)
        return outcome(writer, error);
    *out = TAKE(writer);
    return 0;
}

void store_writer_free(struct store_writer *writer)
{
    if (!writer)
        return;
    for (int i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(writer->statements[i]);
    private_file_close(&writer->file);
    strtab_free(&writer->texts);
    map_free(&writer->modules);
    map_free(&writer->functions);
    map_free(&writer->stacks);
    map_free(&writer->causes);
    map_free(&writer->tasks);
    free(writer->label);
    free(writer);
}

void store_set_number(struct store_writer *writer, const char *key, int64_t value)
{
    run(writer, SET_NUMBER, NUMBERS(value), TEXTS(key));
}

void store_set_text(struct store_writer *writer, const char *key, const char *value)
{
    run(writer, SET_TEXT, NONE, TEXTS(key, value));
}

void store_set_origin(struct store_writer *writer, const struct origin *origin)
{
    store_set_text(writer, META_IMPORTED, origin->format);
    store_set_text(writer, META_MEASURE, origin->measure);
    store_set_number(writer, META_UNIT, origin->unit);
    store_set_number(writer, META_HOLDS, origin->holds);
}

void store_set_loss(struct store_writer *writer, const struct loss_row *row)
{
    run(writer, SET_LOSS, NUMBERS(row->count), TEXTS(row->name, row->meaning));
}

void store_add_note(struct store_writer *writer, const char *text)
{
    run(writer, ADD_NOTE, NONE, TEXTS(text));
}

uint32_t store_put_process(struct store_writer *writer, const struct process_row *row)
{
    uint32_t id = row->id ? row->id : ++writer->last_process;

    run(writer, PUT_PROCESS, NUMBERS(id, row->pid, row->parent_pid),
        TEXTS(row->name, row->command, row->cgroup, row->title, row->container));
    return writer->failure ? 0 : id;
}

uint32_t store_put_thread(struct store_writer *writer, const struct thread_row *row)
{
    uint32_t id = row->id ? row->id : ++writer->last_thread;

    run(writer, PUT_THREAD, NUMBERS(id, row->process, row->tid, row->creator_tid),
        TEXTS(row->name, row->title));
    return writer->failure ? 0 : id;
}

static int text_id(struct store_writer *writer, const char *text)
{
    int id = strtab_add(&writer->texts, text ? text : "");

    if (id < 0)
        fail(writer, SQLITE_NOMEM);
    return id;
}

/* Where the key's id is kept, which is 0 while it has no row; NULL after a failure. */
static uint32_t *id_of(struct store_writer *writer, struct map *ids, const void *key)
{
    uint32_t *id = writer->failure ? NULL : map_put(ids, key, NULL);

    if (!id)
        fail(writer, SQLITE_NOMEM);
    return id;
}

uint32_t store_intern_module(struct store_writer *writer, const struct module_row *row)
{
    struct module_key key = {text_id(writer, row->path), text_id(writer, row->build_id),
                             text_id(writer, row->remedy)};
    uint32_t *id = id_of(writer, &writer->modules, &key);

    if (id && !*id) {
        *id = (uint32_t)writer->modules.len;
        run(writer, ADD_MODULE, NUMBERS(*id), TEXTS(row->path, row->build_id, row->remedy));
    }
    return id ? *id : 0;
}

uint32_t store_put_function(struct store_writer *writer, const struct function_row *row)
{
    uint32_t id = row->id ? row->id : ++writer->last_function;

    run(writer, PUT_FUNCTION,
        NUMBERS(id, row->kind, row->flags, row->module, row->first_line, row->calls, row->total_ns),
        TEXTS(row->name, row->file, row->signature, row->unit, row->language));
    return writer->failure ? 0 : id;
}

uint32_t store_intern_function(struct store_writer *writer, const struct function_row *row)
{
    struct function_key key = {
        .kind = row->kind,
        .flags = row->flags,
        .module = row->module,
        .first_line = row->first_line,
        .name = text_id(writer, row->name),
        .file = text_id(writer, row->file),
        .signature = text_id(writer, row->signature),
        .unit = text_id(writer, row->unit),
        .language = text_id(writer, row->language),
    };
    uint32_t *id = id_of(writer, &writer->functions, &key);

    if (id && !*id) {
        struct function_row fresh = *row;
        fresh.id = 0;
        *id = store_put_function(writer, &fresh);
    }
    return id ? *id : 0;
}

uint32_t store_intern_stack(struct store_writer *writer, const struct stack_row *row)
{
    struct stack_key key = {row->parent, row->function, row->line};
    uint32_t *id = id_of(writer, &writer->stacks, &key);

    if (id && !*id) {
        *id = ++writer->last_stack;
        run(writer, ADD_STACK, NUMBERS(*id, row->parent, row->function, row->line), NONE);
    }
    return id ? *id : 0;
}

void store_forget_stacks(struct store_writer *writer, size_t most)
{
    if (writer->stacks.len > most)
        map_clear(&writer->stacks);
}

uint32_t store_intern_cause(struct store_writer *writer, const struct cause_row *row)
{
    struct cause_key key = {row->kind, row->ending, text_id(writer, row->object),
                            text_id(writer, row->outsider)};
    uint32_t *id = id_of(writer, &writer->causes, &key);

    if (id && !*id) {
        *id = (uint32_t)writer->causes.len;
        run(writer, ADD_CAUSE, NUMBERS(*id, row->kind, row->ending),
            TEXTS(row->object, row->outsider));
    }
    return id ? *id : 0;
}

void store_add_sample(struct store_writer *writer, const struct sample_row *row)
{
    run(writer, ADD_SAMPLE,
        NUMBERS(row->thread, row->state, row->time_ns, row->weight_ns, row->flags, row->stack,
                row->waker, row->waker_thread, row->cause, row->length_us),
        NONE);
}

uint32_t store_intern_task(struct store_writer *writer, const struct task_row *row)
{
    struct task_key key = {row->process, row->base, row->awaiters, text_id(writer, row->name),
                           text_id(writer, row->labels)};
    uint32_t *id = id_of(writer, &writer->tasks, &key);

    if (id && !*id) {
        *id = (uint32_t)writer->tasks.len;
        run(writer, ADD_TASK, NUMBERS(*id, row->process, row->base, row->awaiters),
            TEXTS(row->name, row->labels));
    }
    return id ? *id : 0;
}

void store_add_census(struct store_writer *writer, const struct census_row *row)
{
    run(writer, ADD_CENSUS,
        NUMBERS(row->task, row->stack, row->state, row->time_ns, row->span_ns, row->weight_ns,
                row->reads),
        TEXTS(row->reason));
}

void store_add_ledger(struct store_writer *writer, const struct ledger_row *row)
{
    run(writer, ADD_LEDGER,
        NUMBERS(row->thread, row->start_ns, row->ns[STATE_CPU], row->ns[STATE_RUNQUEUE],
                row->ns[STATE_SLEEP], row->ns[STATE_UNINTERRUPTIBLE], row->switches),
        NONE);
}

void store_set_ongoing(struct store_writer *writer, const struct ongoing_row *row)
{
    run(writer, SET_ONGOING,
        NUMBERS(row->thread, row->state, row->wait_ns, row->ledger_ns, row->flags, row->stack,
                row->cause),
        NONE);
}

void store_clear_ongoing(struct store_writer *writer, uint32_t thread)
{
    run(writer, CLEAR_ONGOING, NUMBERS(thread), NONE);
}

int store_commit(struct store_writer *writer, int64_t duration_ns, struct error *error)
{
    store_set_number(writer, META_DURATION, duration_ns);
    execute(writer, "COMMIT; BEGIN");
    return outcome(writer, error);
}

int store_finish(struct store_writer *writer, int64_t duration_ns, struct error *error)
{
    store_set_number(writer, META_DURATION, duration_ns);
    store_set_number(writer, META_FINISHED, 1);
    execute(writer, "COMMIT");
    if (writer->failure)
        return outcome(writer, error);
    sqlite3_busy_timeout(writer->file.db, READER_PATIENCE_MS);
    int status =
        sqlite3_wal_checkpoint_v2(writer->file.db, "main", SQLITE_CHECKPOINT_FULL, NULL, NULL);
    if (status == SQLITE_BUSY) {
        writer->stage = STORE_ENDS_IN_LOG;
        return 0;
    }
    if (status == SQLITE_OK)
        status = sqlite3_exec(writer->file.db, "PRAGMA journal_mode = MEMORY", NULL, NULL, NULL);
    /* This is busy while anyone has the file open, but by now the log holds nothing more. */
    if (status == SQLITE_OK || status == SQLITE_BUSY)
        writer->stage = STORE_WHOLE;
    else
        fail(writer, status);
    return outcome(writer, error);
}

enum store_stage store_stage(const struct store_writer *writer)
{
    return writer->stage;
}

int store_clone(struct store_writer *writer, const char *path)
{
    CLEANUP(private_file_close) struct private_file copy = {0};
    struct error ignored;
    int result = private_file_open(&copy, path, path, &ignored);

    if (result < 0)
        return result;
    sqlite3_backup *backup = sqlite3_backup_init(copy.db, "main", writer->file.db, "main");
    if (!backup)
        return -ENOMEM;
    int status = sqlite3_backup_step(backup, -1);
    sqlite3_backup_finish(backup);
    /* The copied header asks for a log. */
    if (status == SQLITE_DONE)
        status = sqlite3_exec(copy.db, "PRAGMA user_version; PRAGMA journal_mode = MEMORY", NULL,
                              NULL, NULL);
    if (status == SQLITE_OK)
        return 0;
    return status == SQLITE_FULL ? -ENOSPC : -(sqlite3_system_errno(copy.db) ?: EIO);
}
