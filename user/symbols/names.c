#include "symbols/names.h"

#include "base/clock.h"
#include "base/macros.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define DEMANGLE_CPU_NS (50 * NS_PER_MS)
#define MAX_TIMEOUTS 4

static bool is_clone_suffix(const char *suffix)
{
    static const char *const numbered[] = {".isra.", ".constprop.", ".part.",   ".lto_priv.",
                                           ".cold.", ".llvm.",      ".__uniq.", ".specialized."};

    for (size_t i = 0; i < COUNT_OF(numbered); i++)
        if (text_starts_with(suffix, numbered[i]) &&
            isdigit((unsigned char)suffix[strlen(numbered[i])]))
            return true;
    return strcmp(suffix, ".cold") == 0 || strcmp(suffix, ".localalias") == 0;
}

void name_strip_suffixes(char *name)
{
    char *version = strchr(name, '@');

    if (version && version != name)
        *version = '\0';
    for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        if (dot != name && is_clone_suffix(dot)) {
            *dot = '\0';
            return;
        }
    }
}

size_t name_unique_mark(const char *suffix)
{
    static const char *const marks[] = {".lto_priv.", ".llvm.", ".__uniq."};

    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (text_starts_with(suffix, marks[i]))
            return strlen(marks[i]) + strspn(suffix + strlen(marks[i]), "0123456789");
    return 0;
}

/* An L stands before the function's own name, after those of its namespaces. */
bool name_has_internal_linkage(const char *name)
{
    if (!text_starts_with(name, "_Z"))
        return false;

    const char *at = name + 2 + strspn(name + 2, "ZNK");
    while (isdigit((unsigned char)*at)) {
        char *word;
        size_t length = strtoul(at, &word, 10);

        at = word + strnlen(word, length);
    }
    return *at == 'L' || strstr(name, "_GLOBAL__N_");
}

bool name_is_better(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");

    if (underscores != other_underscores)
        return underscores < other_underscores;
    if (strlen(name) != strlen(other))
        return strlen(name) < strlen(other);
    return strcmp(name, other) < 0;
}

/*
 * A short name can take exponential time to demangle, with or without output, and libiberty can't
 * be told to stop. Its callback interfaces keep their state on the stack, so they can be left by
 * a jump: from the callback when the output is full, or from a timer on the thread's CPU time.
 */
enum outcome {
    NOT_MANGLED,
    DEMANGLED,
    OUTPUT_FULL,
    TIMED_OUT
};

struct attempt {
    int options;
    sigjmp_buf escape;
    char text[TEXT_MAX];
    size_t length;
};

static __thread struct attempt *volatile running;

static void on_timeout(int signal_number)
{
    (void)signal_number;
    if (running)
        siglongjmp(running->escape, TIMED_OUT);
}

static void on_output(const char *text, size_t size, void *context)
{
    struct attempt *attempt = context;
    size_t taken = MIN(size, sizeof(attempt->text) - sizeof(ELLIPSIS) - attempt->length);

    memcpy(attempt->text + attempt->length, text, taken);
    attempt->length += taken;
    if (taken < size)
        siglongjmp(attempt->escape, OUTPUT_FULL);
}

static enum outcome run_demanglers(struct attempt *attempt, const char *name)
{
    switch (sigsetjmp(attempt->escape, 0)) {
    case OUTPUT_FULL:
        return OUTPUT_FULL;
    case TIMED_OUT:
        return TIMED_OUT;
    default:
        break;
    }
    running = attempt;
    /* Rust's older names are valid C++ names too, so Rust goes first. */
    attempt->length = 0;
    if (rust_demangle_callback(name, DMGL_NO_OPTS, on_output, attempt))
        return DEMANGLED;
    /* The recursion limit would refuse all names over 1,024 bytes; TEXT_MAX bounds the depth. */
    attempt->length = 0;
    return cplus_demangle_v3_callback(name, attempt->options | DMGL_NO_RECURSE_LIMIT, on_output,
                                      attempt)
               ? DEMANGLED
               : NOT_MANGLED;
}

static enum outcome run_with_timer(struct attempt *attempt, const char *name)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM};
    const struct itimerspec limit = {.it_value.tv_nsec = DEMANGLE_CPU_NS};
    const struct sigaction action = {.sa_handler = on_timeout, .sa_flags = SA_RESTART};
    enum outcome outcome = NOT_MANGLED;
    sigset_t alarm, before;
    timer_t timer;

    event._sigev_un._tid = gettid();
    if (sigaction(SIGVTALRM, &action, NULL) < 0 ||
        timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) < 0)
        return NOT_MANGLED;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGVTALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, &before);
    if (timer_settime(timer, 0, &limit, NULL) == 0)
        outcome = run_demanglers(attempt, name);
    running = NULL;
    timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return outcome;
}

/* Returns whether the attempt's text is then the name's, or as much of it as fits. */
static bool demangle(struct demangler *demangler, struct attempt *attempt, const char *name,
                     int options)
{
    attempt->options = options;
    attempt->length = 0;

    enum outcome outcome = run_with_timer(attempt, name);
    demangler->timeouts += outcome == TIMED_OUT;
    (void)snprintf(attempt->text + attempt->length, sizeof(ELLIPSIS), "%s",
                   outcome == OUTPUT_FULL ? ELLIPSIS : "");
    return outcome != TIMED_OUT && outcome != NOT_MANGLED && attempt->length > 0;
}

void name_demangle(struct demangler *demangler, char name[TEXT_MAX], char *signature)
{
    struct attempt bare, full;

    name_strip_suffixes(name);
    if (signature)
        signature[0] = '\0';
    if (demangler->timeouts >= MAX_TIMEOUTS || !name_is_mangled(name) ||
        !demangle(demangler, &bare, name, DMGL_NO_OPTS))
        return;
    if (signature && demangle(demangler, &full, name, DMGL_PARAMS | DMGL_RET_DROP)) {
        size_t same = 0;

        while (bare.text[same] && bare.text[same] == full.text[same])
            same++;
        (void)snprintf(signature, TEXT_MAX, "%s", full.text + same);
    }
    (void)snprintf(name, TEXT_MAX, "%s", bare.text);
}
