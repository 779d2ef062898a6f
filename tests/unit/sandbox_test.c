/* What a parser that has been subverted can do, and what it can make dwell do. */
#include "base/child.h"
#include "base/clock.h"
#include "symbols/parser.h"
#include "symbols/symbols.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __real_parser_run(struct exchange *exchange);
void __wrap_parser_run(struct exchange *exchange);

/* Answers the first question. */
static void (*misbehave)(struct exchange *exchange);

void __wrap_parser_run(struct exchange *exchange)
{
    const uint32_t done = REQUEST_DONE;
    uint32_t count;

    if (!misbehave)
        __real_parser_run(exchange);
    while (misbehave && read(CHILD_SOCKET, &count, sizeof(count)) > 0) {
        misbehave(exchange);
        (void)!write(CHILD_SOCKET, &done, sizeof(done));
    }
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static struct symbols *symbols;
static struct binary *binary;
static struct resolution resolution;
static struct error warning;

static void keep_warning(void *context, const char *text)
{
    (void)context;
    (void)error_set(&warning, 0, "%s", text);
}

static const char *name_from(void (*parser)(struct exchange *), uint64_t address)
{
    misbehave = parser;
    if (!symbols)
        cr_assert_eq(symbols_new(&(struct symbols_options){{keep_warning, NULL}}, &symbols), 0);
    binary_unref(binary);
    binary = binary_from_path("/proc/self/exe");
    cr_assert_eq(symbols_resolve(symbols, binary, address, 0, 0, &resolution), 0);
    return resolution.symbols[0].name;
}

static void tear_down(void)
{
    symbols_free(symbols);
    symbols_stop();
    binary_unref(binary);
}

TestSuite(sandbox, .fini = tear_down);

static void answer_with(struct exchange *exchange, const char *name)
{
    const struct symbol symbol = {.name = name, .file = "", .signature = "", .unit = ""};

    exchange->size = exchange_pack(&(struct resolution){.symbols = {symbol, symbol}, .count = 2},
                                   exchange->answers);
}

#define REFUSED(call) ((long)(call) == -1 && errno == EPERM ? NULL : #call)

static void try_calls(struct exchange *exchange)
{
    struct stat status;
    const char *allowed =
        REFUSED(open("/", O_PATH)) ?: REFUSED(fstatat(AT_FDCWD, "/", &status, AT_EMPTY_PATH))
        ?: REFUSED(socket(AF_UNIX, SOCK_STREAM, 0)) ?: REFUSED(kill(0, 0)) ?: REFUSED(fork())
        ?: REFUSED(execl("/bin/true", "true", NULL))
        ?: REFUSED(fcntl(CHILD_SOCKET, F_SETOWN, 0))
        ?: REFUSED(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

    answer_with(exchange, allowed ?: "nothing");
}

Test(sandbox, refuses_calls_that_reach_outside)
{
    cr_expect_str_eq(name_from(try_calls, 0), "nothing");
}

static void ask_for_files(struct exchange *exchange)
{
    static const struct parser_request requests[] = {
        {.kind = REQUEST_DEBUG_FILE, .number = DEBUG_ROOT_OWN, .text = "/bin/true"},
        {.kind = REQUEST_DEBUG_FILE, .number = DEBUG_ROOT_OWN, .text = "/etc/os-release"},
        {.kind = REQUEST_DEBUG_FILE, .text = "/etc/os-release"},
        {.kind = REQUEST_DEBUG_FILE, .text = "/etc"},
        {.kind = REQUEST_DEBUG_FILE, .text = "/dev/zero"},
        {.kind = REQUEST_DEBUG_FILE, .text = "/proc/self/exe"},
        {.kind = REQUEST_PERF_MAP, .text = "/bin/true"},
        {.kind = REQUEST_DOWNLOAD, .id.size = SIZE_MAX},
        {.kind = REQUEST_SCRATCH, .number = UINT64_C(1) << 62},
        {.kind = 99},
    };
    char granted[COUNT_OF(requests) + 1] = "";

    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        (void)!write(CHILD_SOCKET, &requests[i], sizeof(requests[i]));
        granted[i] = child_receive_fd(CHILD_SOCKET) >= 0 ? 'y' : 'n';
    }
    answer_with(exchange, granted);
}

Test(sandbox, is_given_no_file_but_elf)
{
    cr_expect_str_eq(name_from(ask_for_files, 0), "ynnnnnnnnn");
}

/* The question's address is the seed. */
static void garble(struct exchange *exchange)
{
    unsigned seed = exchange->questions[0].address;

    memset(exchange->answers, 'x', sizeof(exchange->answers));
    answer_with(exchange, "name");
    for (int i = 0; i < 2; i++)
        exchange->answers[rand_r(&seed) % exchange->size] =
            (char)(rand_r(&seed) % 2 * rand_r(&seed));
    if (rand_r(&seed) % 2)
        exchange->size = rand_r(&seed) % 2 ? UINT_MAX : rand_r(&seed) % exchange->size;
    exchange->answered = rand_r(&seed);
}

Test(sandbox, answers_are_checked)
{
    int refused = 0;

    for (uint64_t seed = 1; seed <= 40; seed++) {
        refused += name_from(garble, seed)[0] == '[';
        cr_assert(resolution.count >= 1 && resolution.count <= SYMBOLS_MAX_INLINES);
        for (size_t i = 0; i < resolution.count; i++) {
            const struct symbol *symbol = &resolution.symbols[i];

            cr_assert(symbol->name[0] && strlen(symbol->name) < TEXT_MAX);
            cr_assert_lt(MAX(strlen(symbol->file), strlen(symbol->unit)), TEXT_MAX);
        }
    }
    cr_expect(refused > 5 && refused < 35, "%d", refused);
    cr_expect(strstr(warning.text, "the parser crashed on it"));
}

static void warn_with_escapes(struct exchange *exchange)
{
    struct parser_request request = {.kind = REQUEST_WARNING};

    memset(request.text, '\033', sizeof(request.text));
    (void)!write(CHILD_SOCKET, &request, sizeof(request));
    child_receive_fd(CHILD_SOCKET);
    answer_with(exchange, "name");
}

Test(sandbox, warnings_stay_text)
{
    cr_expect_str_eq(name_from(warn_with_escapes, 0), "name");
    cr_expect(warning.text[0] && !strchr(warning.text, '\033'));
}

static void spin_and_crash(struct exchange *exchange)
{
    while (clock_ns(CLOCK_PROCESS_CPUTIME_ID) < 100 * NS_PER_MS)
        continue;
    if (exchange->questions[0].kind == QUESTION_NAME)
        _exit(EXIT_FAILURE);
}

Test(sandbox, time_counts_as_dwells_own_after_the_parser_has_gone)
{
    name_from(spin_and_crash, 0);
    cr_expect_geq(own_cpu_ns() - process_cpu_ns(getpid()), 3 * (100 * NS_PER_MS));
}
