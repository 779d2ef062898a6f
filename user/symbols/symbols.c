#include "symbols/symbols.h"

#include "base/clock.h"
#include "base/guarded.h"
#include "base/map.h"
#include "base/markers.h"
#include "symbols/parser.h"
#include "symbols/sandbox.h"
#include "symbols/supply.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define NICE (-10) /* the scribe's, which waits for the children */
#define MAX_WARNINGS 20
#define MAX_KEPT_ANSWERS (1 << 20)
#define MAX_CRASHES 3
#define MAX_DEMANGLER_FAILURES 4

/* The CPU time allowed for one question, which grows with the size of the binary's files. */
#define LEAST_TIME_NS (5 * NS_PER_S)
#define MOST_TIME_NS (60 * NS_PER_S)
#define BYTES_PER_SECOND (4 << 20)
/* What a second counts for if the parser had no CPU time in it, and at least if it had some. */
#define STALLED_NS (500 * NS_PER_MS)
#define STARVED_NS (20 * NS_PER_MS)

/* A binary that has been asked about. */
struct asked_binary {
    struct binary *binary;
    struct stat opened; /* its file, when the parser first got it */
    int64_t largest_file;
    unsigned crashes, demangler_failures;
    bool troubled, given_up;
};

struct queued_question {
    struct question question;
    /* Where its answer starts, counting all answers ever kept, from 1; or 0. */
    size_t answer;
};

struct symbols {
    struct warner warner;
    struct debuginfod servers;
    struct map subjects; /* by binary id */
    size_t warnings;

    ARRAY(struct queued_question) queue;
    struct map places; /* a question -> its index in the queue */
    ARRAY(char) answers;
    size_t dropped; /* bytes of earlier answers */
    char unnamed[NAME_MAX + 32];
};

static struct exchange *exchange;

static void parse(void)
{
    parser_run(exchange);
}

int symbols_start(struct error *error)
{
    if (exchange)
        return 0;

    int result = debuginfod_start(NICE);
    if (result < 0)
        return error_system(error, result, "can't start the process that fetches debug files");

    void *shared =
        mmap(NULL, sizeof(*exchange), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return -ENOMEM;
    exchange = shared;
    return sandbox_start(NICE, parse, error);
}

void symbols_stop(void)
{
    sandbox_stop();
    debuginfod_stop();
    if (exchange)
        munmap(TAKE(exchange), sizeof(*exchange));
}

int symbols_new(const struct symbols_options *options, struct symbols **out)
{
    struct error error;
    int result = symbols_start(&error);

    if (result < 0)
        return result;
    *out = calloc(1, sizeof(**out));
    if (!*out)
        return -ENOMEM;
    (*out)->warner = options->warner;
    (*out)->subjects = MAP_OF(uint32_t, struct asked_binary);
    (*out)->places = MAP_OF(struct question, size_t);
    return 0;
}

static void warn_once(struct symbols *symbols, struct asked_binary *subject, const char *trouble)
{
    if (!subject->troubled && ++symbols->warnings <= MAX_WARNINGS)
        warn_user(&symbols->warner, "%s%s", trouble,
                  symbols->warnings == MAX_WARNINGS ? " (further such files go unmentioned)" : "");
    subject->troubled = true;
}

static void give_up(struct symbols *symbols, struct asked_binary *subject, const char *cause)
{
    struct error line;

    if (subject->binary->kind == BINARY_ANONYMOUS)
        (void)error_set(&line, 0, "can't name the JIT code of process %u: %s", subject->binary->pid,
                        cause);
    else
        (void)error_set(&line, 0, "can't read the symbols of %s: %s", subject->binary->path, cause);
    /* This costs more than whatever was said of it before. */
    subject->troubled = subject->given_up;
    warn_once(symbols, subject, line.text);
    subject->given_up = true;
}

static struct asked_binary *subject_of(struct symbols *symbols, size_t index)
{
    return map_get(&symbols->subjects, &symbols->queue.items[index].question.binary_id);
}

static void describe(const struct binary *binary)
{
    exchange->binary.kind = binary->kind;
    exchange->binary.base = binary->base;
    exchange->binary.pid = binary->pid;
    exchange->binary.inner_pid = binary->inner_pid;
    exchange->binary.id.size = binary->build_id_size;
    memcpy(exchange->binary.id.bytes, binary->build_id, BUILD_ID_MAX);
    (void)snprintf(exchange->binary.path, PATH_MAX, "%s",
                   binary->kind == BINARY_ANONYMOUS ? binary->jitdump_path ?: "" : binary->path);
}

/* A parser that reads a file afresh can't tell that it has changed, but by its build-id. */
static bool was_overwritten(struct asked_binary *subject, const struct stat *now)
{
    if (!subject->opened.st_mode)
        subject->opened = *now;
    return now->st_size != subject->opened.st_size ||
           (!subject->binary->build_id_size &&
            memcmp(&now->st_mtim, &subject->opened.st_mtim, sizeof(now->st_mtim)) != 0);
}

/* Returns a descriptor for the parser, or a negative errno. */
static int grant(struct symbols *symbols, struct asked_binary *subject,
                 const struct parser_request *request)
{
    CLEANUP(guarded_close_p) int fd =
        supply_file(subject->binary, request, &symbols->servers, &symbols->warner);
    struct stat status;
    struct error line;

    if (request->kind == REQUEST_WARNING)
        warn_once(symbols, subject,
                  text_clean(line.text, sizeof(line.text), request->text, sizeof(request->text)));
    if (request->kind == REQUEST_BINARY)
        describe(subject->binary);
    if (fd == -EMFILE && request->kind == REQUEST_BINARY)
        give_up(symbols, subject, "too many open files; raise 'ulimit -n'");
    if (fd < 0)
        return fd;
    if (guarded_fstat(fd, &status) < 0) {
        if (errno != ETIMEDOUT)
            return take_fd(&fd);
        give_up(symbols, subject, "its file system doesn't answer");
        return -ETIMEDOUT;
    }
    if (request->kind == REQUEST_BINARY && was_overwritten(subject, &status)) {
        give_up(symbols, subject, "overwritten while in use");
        return -ESTALE;
    }
    subject->largest_file = MAX(subject->largest_file, status.st_size);
    return take_fd(&fd);
}

/* Times one question. Real time alone won't do: on a busy machine, the parser may get little. */
struct watchdog {
    size_t question;
    int64_t looked_ns, cpu_ns, charged_ns;
};

static bool is_overdue(struct watchdog *dog, pid_t pid, size_t question,
                       const struct asked_binary *subject)
{
    int64_t more_s = MIN(subject ? subject->largest_file / BYTES_PER_SECOND : 0, INT_MAX);

    if (monotonic_ns() - dog->looked_ns < NS_PER_S)
        return false;

    int64_t cpu_ns = process_cpu_ns(pid), used_ns = cpu_ns - dog->cpu_ns;
    int64_t charged_ns = dog->charged_ns + (used_ns ? MAX(used_ns, STARVED_NS) : STALLED_NS);
    *dog = (struct watchdog){question, monotonic_ns(), cpu_ns,
                             dog->cpu_ns && question == dog->question ? charged_ns : 0};
    return dog->charged_ns >= MIN(LEAST_TIME_NS + more_s * NS_PER_S, MOST_TIME_NS);
}

/* Serves the parser until it is done. -EPIPE if it has crashed, -ETIME if it hangs. */
static int converse(struct symbols *symbols, const struct child *parser, size_t first,
                    uint32_t count)
{
    struct watchdog dog = {.looked_ns = monotonic_ns()};
    size_t present = 0;

    if (send(parser->fd, &count, sizeof(count), MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        return -EPIPE;
    for (;;) {
        struct parser_request request = {0};
        ssize_t size = recv(parser->fd, &request, sizeof(request) - 1, 0);
        size_t answered = exchange->answered;

        if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
            return -EPIPE;
        if (size > 0 && request.kind == REQUEST_DONE)
            return 0;
        present = MIN(MAX(present, answered), count - 1);

        struct asked_binary *subject = subject_of(symbols, first + present);
        if (size > 0 && !(subject && child_send_fd(parser->fd, grant(symbols, subject, &request))))
            return -EPIPE;
        if (is_overdue(&dog, parser->pid, present, subject))
            return -ETIME;
    }
}

/* Keeps the answers up to the first that is amiss, and returns how many; or -ENOMEM. */
static ssize_t keep_answers(struct symbols *symbols, size_t first, size_t count)
{
    size_t claimed = exchange->size, size = MIN(claimed, sizeof(exchange->answers)), kept = 0;
    struct resolution unused;

    if (symbols->answers.len > MAX_KEPT_ANSWERS) {
        symbols->dropped += symbols->answers.len;
        symbols->answers.len = 0;
    }
    if (array_reserve(&symbols->answers, symbols->answers.len + size + 1) < 0)
        return -ENOMEM;

    /* The parser could change the original after it has been checked. */
    const char *copy =
        memcpy(symbols->answers.items + symbols->answers.len, exchange->answers, size);
    for (size_t length; kept < count && (length = exchange_unpack(copy, size, &unused)); kept++) {
        symbols->queue.items[first + kept].answer = symbols->dropped + symbols->answers.len + 1;
        symbols->answers.len += length;
        copy += length;
        size -= length;
    }
    return (ssize_t)kept;
}

/* A crash may have had another cause, such as the OOM killer, so the question is put again. */
static void blame(struct symbols *symbols, size_t index, int failure)
{
    struct question *question = &symbols->queue.items[index].question;
    struct asked_binary *subject = subject_of(symbols, index);

    if (!subject)
        return;
    if (exchange->demangling && question->kind == QUESTION_NAME) {
        question->kind = QUESTION_MANGLED_NAME;
        subject->demangler_failures++;
    } else if (failure == -ETIME) {
        give_up(symbols, subject, "the parser hung on it");
    } else if (++subject->crashes >= MAX_CRASHES) {
        give_up(symbols, subject, "the parser crashed on it");
    }
}

/* Puts the queue's questions from `first` on. That one is answered, or else blamed. */
static int ask(struct symbols *symbols, size_t first)
{
    const struct child *parser = sandbox_parser();
    size_t count = MIN(symbols->queue.len - first, EXCHANGE_MAX_QUESTIONS);
    struct error ignored;

    for (size_t i = 0; i < count; i++) {
        struct question *question = &symbols->queue.items[first + i].question;
        const struct asked_binary *subject = subject_of(symbols, first + i);

        if (subject && subject->given_up)
            question->kind = QUESTION_FORGET;
        else if (subject && subject->demangler_failures >= MAX_DEMANGLER_FAILURES)
            question->kind = QUESTION_MANGLED_NAME;
        exchange->questions[i] = *question;
    }
    exchange->answered = exchange->size = exchange->demangling = 0;

    int result = converse(symbols, parser, first, count);
    ssize_t kept = keep_answers(symbols, first, count);
    if (kept >= 0 && (size_t)kept < count && (result < 0 || kept == 0))
        blame(symbols, first + kept, result);
    if (result < 0 || kept == 0)
        (void)sandbox_restart(&ignored);
    return kept < 0 ? -ENOMEM : 0;
}

static bool is_answered(const struct symbols *symbols, size_t index)
{
    return symbols->queue.items[index].answer > symbols->dropped;
}

static void clear_queue(struct symbols *symbols)
{
    map_clear(&symbols->places);
    symbols->queue.len = symbols->answers.len = 0;
}

static struct question about_code(const struct binary *binary, uint64_t address,
                                  uint64_t function_start, int64_t taken_ns)
{
    return (struct question){address, function_start,
                             binary->kind == BINARY_ANONYMOUS ? taken_ns : 0, binary->id,
                             .kind = QUESTION_NAME};
}

/* Returns the question's index in the queue, or -ENOMEM. */
static ssize_t enqueue(struct symbols *symbols, struct binary *binary, struct question question)
{
    struct asked_binary *subject = map_put(&symbols->subjects, &binary->id, NULL);
    size_t *place;
    bool added;

    if (subject && !subject->binary) {
        subject->binary = binary_ref(binary);
        subject->given_up = binary->kind != BINARY_ANONYMOUS && binary->fd < 0;
    }
    if (!subject || array_reserve(&symbols->queue, symbols->queue.len + 1) < 0 ||
        !(place = map_put(&symbols->places, &question, &added)))
        return -ENOMEM;
    if (added) {
        *place = symbols->queue.len++;
        symbols->queue.items[*place] = (struct queued_question){.question = question};
    }
    return (ssize_t)*place;
}

void symbols_foresee(struct symbols *symbols, struct binary *binary, uint64_t address,
                     uint64_t function_start, int64_t taken_ns)
{
    if (symbols->answers.len > 0)
        clear_queue(symbols);
    if (binary)
        (void)enqueue(symbols, binary, about_code(binary, address, function_start, taken_ns));
}

static const char *remedy_for(const struct asked_binary *subject)
{
    const struct binary *binary = subject->binary;

    if (binary->kind == BINARY_VDSO)
        return binary->fd < 0 ? "" : "install the kernel's debug symbols";
    if (binary->kind == BINARY_FILE && binary->fd < 0)
        return binary->open_error == EACCES || binary->open_error == EPERM
                   ? "let dwell read the file"
                   : "keep the file in place until the recording ends";
    if (subject->troubled)
        return "mend the file that the warning names";
    return binary->kind == BINARY_FILE ? "install its debug symbols, or don't strip it"
                                       : "have its runtime write a perf map or a jitdump";
}

/* Leaves `out` as it is if the binary has been given up on. Returns the index, or -ENOMEM. */
static ssize_t get_answer(struct symbols *symbols, struct binary *binary, struct question question,
                          struct resolution *out)
{
    ssize_t index = enqueue(symbols, binary, question);
    struct error error;

    if (index < 0)
        return -ENOMEM;

    struct asked_binary *subject = subject_of(symbols, index);
    while (!subject->given_up && !is_answered(symbols, index)) {
        if (!sandbox_parser() && sandbox_restart(&error) < 0)
            give_up(symbols, subject, error.text);
        else if (ask(symbols, index) < 0)
            return -ENOMEM;
    }
    if (!subject->given_up) {
        size_t at = symbols->queue.items[index].answer - symbols->dropped - 1;

        exchange_unpack(symbols->answers.items + at, symbols->answers.len - at, out);
    }
    return index;
}

const char *symbols_name_variable(struct symbols *symbols, struct binary *binary,
                                  uint64_t code_offset, uint64_t distance)
{
    struct question question = {distance, code_offset, .binary_id = binary->id,
                                .kind = QUESTION_NAME, .of_variable = true};
    struct resolution answer;

    answer.symbols[0].name = "";
    return get_answer(symbols, binary, question, &answer) < 0 ? NULL : answer.symbols[0].name;
}

int symbols_resolve(struct symbols *symbols, struct binary *binary, uint64_t address,
                    uint64_t function_start, int64_t taken_ns, struct resolution *out)
{
    out->symbols[0] = (struct symbol){.name = "", .file = "", .signature = "", .unit = ""};
    out->count = 1;
    out->named = out->changeable = false;
    out->remedy = "";
    if (!binary) {
        out->module = out->symbols[0].name = "[unknown]";
        return 0;
    }

    ssize_t index =
        get_answer(symbols, binary, about_code(binary, address, function_start, taken_ns), out);
    if (index < 0)
        return -ENOMEM;

    const struct asked_binary *subject = subject_of(symbols, index);
    out->changeable = binary->kind == BINARY_ANONYMOUS;
    out->module = out->changeable ? MARKER_JIT : binary->path;
    out->named = out->symbols[0].name[0] != '\0';
    if (out->named)
        return 0;
    out->remedy = remedy_for(subject);
    out->symbols[0].name = out->changeable ? MARKER_JIT : symbols->unnamed;
    if (!out->changeable)
        (void)snprintf(symbols->unnamed, sizeof(symbols->unnamed), "[%.255s+0x%" PRIx64 "]",
                       binary->kind == BINARY_VDSO ? "vdso" : text_basename(binary->path),
                       function_start ? function_start : address);
    return 0;
}

static void tell(struct symbols *symbols, enum question_kind kind, uint32_t binary_id)
{
    (void)array_add(&symbols->queue,
                    (struct queued_question){.question = {.binary_id = binary_id, .kind = kind}});
}

static bool forget(void *value, void *context)
{
    struct asked_binary *subject = value;

    tell(context, QUESTION_FORGET, subject->binary->id);
    binary_unref(subject->binary);
    return true;
}

/* Once nothing else refers to a binary, nothing can ask about it again. */
static bool forget_if_orphaned(void *value, void *context)
{
    const struct asked_binary *subject = value;

    return atomic_load(&subject->binary->references) == 1 && forget(value, context);
}

static void expire(struct symbols *symbols, bool (*is_forgotten)(void *value, void *context))
{
    clear_queue(symbols);
    map_remove_if(&symbols->subjects, is_forgotten, symbols);
    tell(symbols, QUESTION_EXPIRE, 0);
    /* A parser that fails is replaced by one that has nothing to forget. */
    for (size_t i = 0; i < symbols->queue.len && sandbox_parser(); i += EXCHANGE_MAX_QUESTIONS)
        (void)ask(symbols, i);
    clear_queue(symbols);
}

void symbols_expire(struct symbols *symbols)
{
    expire(symbols, forget_if_orphaned);
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    expire(symbols, forget);
    map_free(&symbols->subjects);
    map_free(&symbols->places);
    array_free(&symbols->queue);
    array_free(&symbols->answers);
    free(symbols);
}
