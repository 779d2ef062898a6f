/* Plays BPF's records into the accounts, and reads the rows back with SQL. */
#include "record/accounts.h"

#include <criterion/criterion.h>
#include <sqlite3.h>
#include <string.h>

#define RECORDINGS 2

static char paths[RECORDINGS][32];
static struct store_writer *stores[RECORDINGS];
static struct accounts *accounts;
static struct error error;

static const struct identity thread = {.id = 1, .process.pid = 10, .tid = 10, .name = "main"};

static void set_up(void)
{
    for (int i = 0; i < RECORDINGS; i++) {
        (void)snprintf(paths[i], sizeof(paths[i]), "/tmp/dwell-unit-XXXXXX");
        close(mkstemp(paths[i]));
        cr_assert_eq(store_writer_new(paths[i], "test", &stores[i], &error), 0);
    }
    accounts = accounts_new();
    accounts_begin(accounts, stores[0], 0);
}

static void tear_down(void)
{
    accounts_free(accounts);
    for (int i = 0; i < RECORDINGS; i++) {
        store_writer_free(stores[i]);
        unlink(paths[i]);
    }
}

TestSuite(accounts, .init = set_up, .fini = tear_down);

static int append_row(void *text, int count, char **values, char **names)
{
    (void)names;
    for (int i = 0; i < count; i++) {
        size_t used = strlen(text);
        (void)snprintf((char *)text + used, 256 - used, "%s%c", values[i],
                       i + 1 < count ? ' ' : ';');
    }
    return 0;
}

static const char *rows(int recording, const char *query)
{
    static char text[256];
    sqlite3 *db;

    text[0] = '\0';
    cr_assert_eq(store_commit(stores[recording], 0, &error), 0);
    sqlite3_open(paths[recording], &db);
    cr_assert_eq(sqlite3_exec(db, query, append_row, text, NULL), SQLITE_OK);
    sqlite3_close(db);
    return text;
}

#define SAMPLES "SELECT state, time_ns, weight_ns, stack FROM sample"
#define SLICES "SELECT start_ns, cpu_ns, sleep_ns FROM ledger"
#define ONGOING "SELECT wait_ns, ledger_ns FROM ongoing"

static void read_ledger(int64_t cpu, int64_t asleep, enum thread_state state, bool ended)
{
    struct ledger_record record = {.identity = thread, .wait = 5, .state = state, .ended = ended};

    record.totals.ns[STATE_CPU] = cpu;
    record.totals.ns[STATE_SLEEP] = asleep;
    cr_assert_eq(accounts_add_ledger(accounts, &record), 0);
}

/* With stack 0, the record has none. */
static void send_wait(enum purpose purpose, int64_t from, int64_t length, uint32_t stack)
{
    struct sample_record record = {.identity = thread, .wait = 5, .purpose = purpose};

    record.parts[0] = (struct sample_part){from, length, STATE_SLEEP, true, 0, 0};
    cr_assert_eq(accounts_add_sample(accounts, &record,
                                     &(struct named_stack){.present = stack, .id = stack}),
                 0);
}

Test(accounts, a_late_reading_leaves_its_excess_for_the_next_slice)
{
    accounts_sweep(accounts, 100, false);
    read_ledger(70, 35, STATE_CPU, false);
    accounts_settle(accounts, false);
    read_ledger(80, 50, STATE_CPU, true);
    cr_assert_str_eq(rows(0, SLICES), "0 65 35;100 15 15;");
}

Test(accounts, a_reading_from_before_a_threads_end_is_ignored)
{
    accounts_sweep(accounts, 100, true);
    read_ledger(60, 0, STATE_CPU, true);
    read_ledger(100, 0, STATE_CPU, false);
    accounts_settle(accounts, true);
    cr_assert_str_eq(rows(0, SLICES), "0 60 0;");
    cr_assert_eq(accounts_counters(accounts)->lost_ledgers, 0);
}

Test(accounts, an_ongoing_wait_gives_way_to_its_sample)
{
    accounts_sweep(accounts, 100, false);
    read_ledger(10, 90, STATE_SLEEP, false);
    send_wait(PURPOSE_ONGOING, 10, 0, 7);
    accounts_settle(accounts, false);
    cr_assert_str_eq(rows(0, ONGOING), "10 100;");

    send_wait(PURPOSE_SAMPLE, 10, 140, 7);
    accounts_sweep(accounts, 200, true);
    send_wait(PURPOSE_ONGOING, 10, 0, 7);
    read_ledger(60, 140, STATE_CPU, false);
    accounts_settle(accounts, true);
    cr_assert_str_eq(rows(0, ONGOING), "");
    cr_assert_str_eq(rows(0, SAMPLES), "2 10 140 7;");
}

Test(accounts, a_wait_across_a_rotation_is_in_both_recordings_once)
{
    accounts_sweep(accounts, 100, true);
    read_ledger(10, 90, STATE_SLEEP, false);
    send_wait(PURPOSE_ONGOING, 10, 0, 7);
    accounts_settle(accounts, false);

    accounts_begin(accounts, stores[1], 100);
    read_ledger(10, 90, STATE_SLEEP, false);
    send_wait(PURPOSE_ONGOING, 10, 0, 3);
    send_wait(PURPOSE_SAMPLE, 10, 120, 3);
    read_ledger(15, 120, STATE_CPU, true);
    cr_assert_str_eq(rows(0, SAMPLES), "2 10 90 7;");
    cr_assert_str_eq(rows(1, SAMPLES), "2 0 30 3;");
    cr_assert_str_eq(rows(0, SLICES), "0 10 90;");
    cr_assert_str_eq(rows(1, SLICES), "0 5 30;");
    cr_assert_str_eq(rows(1, "SELECT tid, name FROM thread"), "10 main;");
}

Test(accounts, a_wait_whose_stack_never_came_is_shown_as_lost)
{
    send_wait(PURPOSE_SAMPLE, 10, 40, 0);
    cr_assert_str_eq(rows(0, "SELECT weight_ns, name FROM sample JOIN stack ON stack.id = stack"
                             " JOIN function ON function.id = function"),
                     "40 [lost];");
    cr_assert_eq(accounts_counters(accounts)->lost_samples, 1);
}

Test(accounts, a_thread_that_vanishes_is_counted)
{
    accounts_sweep(accounts, 100, false);
    read_ledger(100, 0, STATE_CPU, false);
    accounts_settle(accounts, false);
    accounts_sweep(accounts, 200, true);
    accounts_settle(accounts, true);
    cr_assert_eq(accounts_counters(accounts)->lost_ledgers, 1);
}
