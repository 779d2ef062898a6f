#include "base/clock.h"
#include "base/text.h"
#include "symbols/code_history.h"
#include "symbols/symbols.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define MAP "tmp/perf-7.map"
#define DUMP "tmp/jit-7.dump"
#define UNNAMED "[JIT code]"

static char root[] = "/tmp/dwell-jit-XXXXXX";
static struct symbols *symbols;
static struct binary *binary;
static struct resolution resolution;
static int warnings;

static void count_warning(void *context, const char *text)
{
    (void)context, (void)text;
    warnings++;
}

static void set_up(void)
{
    cr_assert(mkdtemp(root) && chdir(root) == 0 && mkdir("tmp", 0700) == 0);
    binary = binary_new(BINARY_ANONYMOUS, "[anon]");
    binary->tmp_fd = open("tmp", O_PATH);
    binary->jitdump_folder_fd = open("tmp", O_PATH);
    binary->pid = 1234;
    binary->inner_pid = 7;
    binary->uid = getuid();
    binary->started_unix_ns = clock_ns(CLOCK_REALTIME);
    binary->jitdump_path = strdup("/" DUMP);
    cr_assert_eq(symbols_new(&(struct symbols_options){{count_warning, NULL}}, &symbols), 0);
}

static void tear_down(void)
{
    symbols_free(symbols);
    binary_unref(binary);
    unlink(MAP);
    unlink(DUMP);
    rmdir("tmp");
    rmdir(root);
}

TestSuite(jit, .init = set_up, .fini = tear_down);

static void put(const char *path, int flags, const void *bytes, size_t size)
{
    CLEANUP(close_p) int fd = open(path, O_WRONLY | O_CREAT | flags, 0600);

    cr_assert_eq(write(fd, bytes, size), (ssize_t)size);
}

static void append_map(const char *text)
{
    put(MAP, O_APPEND, text, strlen(text));
}

static const char *name_then(uint64_t address, int64_t time_ns)
{
    cr_assert_eq(symbols_resolve(symbols, binary, address, 0, time_ns, &resolution), 0);
    cr_assert(resolution.changeable);
    return resolution.symbols[0].name;
}

static const char *name_now(uint64_t address)
{
    return name_then(address, monotonic_ns());
}

Test(jit, a_map_is_read_as_it_grows)
{
    append_map("1000 100 first one\nrest of a name\n0x2000 0x10 sec");
    cr_expect_str_eq(name_now(0x10ff), "first one");
    cr_expect_str_eq(name_now(0x1100), UNNAMED);
    cr_expect_str_eq(name_now(0x2000), UNNAMED);
    append_map("ond\n");
    cr_expect_str_eq(name_now(0x2000), "second");
    cr_expect_eq(warnings, 0);
}

Test(jit, a_long_name_is_cut_and_marked)
{
    char line[2 * TEXT_MAX];

    (void)snprintf(line, sizeof(line), "1000 100 %0*d\n", TEXT_MAX + 100, 0);
    append_map(line);
    cr_assert_eq(symbols_resolve(symbols, binary, 0x1000, 0, monotonic_ns(), &resolution), 0);
    cr_expect_eq(strlen(resolution.symbols[0].name), TEXT_MAX - 1);
    cr_expect(text_ends_with(resolution.symbols[0].name, "0…"));
}

Test(jit, an_address_used_again_is_named_by_time)
{
    int64_t early = monotonic_ns();

    append_map("1000 100 old\n");
    cr_expect_str_eq(name_then(0x1080, early), "old");
    append_map("1040 2000 new\n");
    cr_expect_str_eq(name_now(0x1080), "new");
    cr_expect_str_eq(name_then(0x1080, early), "old");
}

Test(jit, a_map_written_late_or_anew_names_earlier_samples)
{
    const char *anew = "0500 100 other\n1000 100 newer\n";
    int64_t early = monotonic_ns();

    cr_expect_str_eq(name_then(0x1000, early), UNNAMED);
    cr_expect(!resolution.named && strstr(resolution.remedy, "perf map"));
    append_map("1000 100 later\n");
    symbols_expire(symbols);
    cr_expect_str_eq(name_then(0x1000, early), "later");
    put(MAP, O_TRUNC, anew, strlen(anew));
    symbols_expire(symbols);
    cr_expect_str_eq(name_then(0x500, early), "other");
    cr_expect_str_eq(name_then(0x1000, early), "newer");
    unlink(MAP);
    cr_expect_str_eq(name_now(0x1000), "newer");
}

Test(jit, an_earlier_processes_map_is_ignored)
{
    append_map("1000 100 stale\n");
    binary->started_unix_ns += 60 * NS_PER_S;
    cr_expect_str_eq(name_now(0x1000), UNNAMED);
}

static void expect_refusal(void)
{
    for (int i = 0; i < 3; i++)
        cr_expect_str_eq(name_now(0x1000), UNNAMED);
    cr_expect_eq(warnings, 1);
}

Test(jit, another_users_map_is_refused)
{
    append_map("1000 100 planted\n");
    if (getuid() == 0)
        cr_assert_eq(chown(MAP, 4321, 4321), 0);
    else
        binary->uid++;
    expect_refusal();
}

Test(jit, a_fifo_is_refused)
{
    cr_assert_eq(mkfifo(MAP, 0600), 0);
    expect_refusal();
}

Test(jit, a_huge_map_is_refused)
{
    append_map("1000 100 name\n");
    cr_assert_eq(truncate(MAP, INT64_C(1) << 36), 0);
    expect_refusal();
}

Test(jit, an_endless_line_is_refused)
{
    append_map("1000 100 name");
    cr_assert_eq(truncate(MAP, 1 << 20), 0);
    expect_refusal();
}

static void start_dump(void)
{
    put(DUMP, O_TRUNC, (uint32_t[10]){0x4a695444, 1, 40, 62, 0, 7}, 40);
}

static void dump_load(int64_t time, uint64_t address, const char *name)
{
    uint64_t record[9] = {(uint64_t)sizeof(record) << 32, time, 0, address, address, 8};

    memcpy(&record[7], name, strlen(name) + 1);
    put(DUMP, O_APPEND, record, sizeof(record));
}

Test(jit, a_jitdump_follows_loads_and_moves_by_their_times)
{
    const uint64_t move[8] = {UINT64_C(64) << 32 | 1, 300, 0, 0x5000, 0x1000, 0x5000, 8};

    start_dump();
    dump_load(100, 0x1000, "old");
    dump_load(200, 0x1000, "new");
    put(DUMP, O_APPEND, move, 20);
    cr_expect_str_eq(name_then(0x1004, 150), "old");
    cr_expect_str_eq(name_then(0x1004, 250), "new");
    cr_expect_str_eq(name_now(0x5000), UNNAMED);
    put(DUMP, O_APPEND, (const char *)move + 20, sizeof(move) - 20);
    cr_expect_str_eq(name_now(0x5000), "new");
    cr_expect_eq(warnings, 0);
}

Test(jit, a_damaged_jitdump_is_refused)
{
    start_dump();
    dump_load(100, 0x1000, "name");
    put(DUMP, O_APPEND, (uint64_t[2]){0}, 16);
    expect_refusal();
}

Test(code_history, agrees_with_a_linear_search)
{
    unsigned short seed[3] = {1, 2, 3};
    struct code_history history;

    code_history_init(&history);
    for (int i = 0; i < 2000; i++) {
        uint64_t size = 1 + nrand48(seed) % (i % 100 ? 2000 : 300000);

        cr_assert_eq(code_history_add(&history, nrand48(seed) % (1 << 22), size, i, i), 0);
    }
    for (int i = 0; i < 2000; i++) {
        uint64_t address = nrand48(seed) % (1 << 22);
        const struct code_entry *expected = NULL;

        array_each (entry, &history.entries)
            if (address - entry->start < entry->size && (!expected || entry->since_ns <= i))
                expected = entry;
        cr_assert_eq(code_history_find(&history, address, i), expected);
    }
    code_history_free(&history);
}
