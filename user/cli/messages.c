#include "cli/cli.h"

#include "base/map.h"
#include "base/text.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>

#define REMEMBERED 256

static bool be_quiet;
static atomic_bool status_shown;

static const char *erase_status(void)
{
    return atomic_exchange(&status_shown, false) ? "\r\033[K" : "";
}

__attribute__((format(printf, 1, 0))) static void say(const char *format, va_list args)
{
    char raw[TEXT_MAX], clean[TEXT_MAX];

    (void)vsnprintf(raw, sizeof(raw), format, args);
    (void)fprintf(stderr, "%sdwell: %s\n", erase_status(),
                  text_clean(clean, sizeof(clean), raw, sizeof(raw)));
}

int cli_fail(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    say(format, args);
    va_end(args);
    return EXIT_FAILURE;
}

int cli_fail_with(const struct error *error, int code)
{
    return cli_fail("%s", error_text(error, code));
}

int cli_out_of_memory(void)
{
    return cli_fail_with(&(struct error){""}, ENOMEM);
}

int cli_usage(const char *command, const char *format, ...)
{
    char problem[1024];
    va_list args;

    va_start(args, format);
    (void)vsnprintf(problem, sizeof(problem), format, args);
    va_end(args);
    cli_fail("%s (see 'dwell %s%s--help')", problem, command, *command ? " " : "");
    return EXIT_USAGE;
}

/* Remembers the latest lines, from any thread. Returns whether this one is among them already. */
static bool was_said(const char *text)
{
    static _Atomic uint64_t said[REMEMBERED];
    static atomic_uint count;
    char clean[TEXT_MAX];

    text_clean(clean, sizeof(clean), text, TEXT_MAX);
    uint64_t hash = hash_bytes(clean, strlen(clean));
    for (size_t i = 0; i < REMEMBERED; i++)
        if (said[i] == hash)
            return true;
    said[count++ % REMEMBERED] = hash;
    return false;
}

void cli_warn(const char *format, ...)
{
    char text[TEXT_MAX];
    va_list args;

    va_start(args, format);
    (void)vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    (void)was_said(text);
    cli_fail("warning: %s", text);
}

void cli_warn_once(const char *text)
{
    if (!was_said(text))
        cli_warn("%s", text);
}

void cli_note_once(const char *text)
{
    if (!was_said(text))
        cli_note("%s", text);
}

static void warn_on_stderr(void *context, const char *text)
{
    (void)context;
    cli_warn("%s", text);
}

const struct warner cli_warner = {.warn = warn_on_stderr};

void cli_note(const char *format, ...)
{
    va_list args;

    if (be_quiet)
        return;
    va_start(args, format);
    say(format, args);
    va_end(args);
}

void cli_set_quiet(bool quiet)
{
    be_quiet = quiet;
}

bool cli_is_quiet(void)
{
    return be_quiet;
}

static bool is_terminal(int fd)
{
    const char *terminal = getenv("TERM");

    return isatty(fd) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void cli_status(const char *text)
{
    if (!text) {
        (void)fputs(erase_status(), stderr);
    } else if (!be_quiet && is_terminal(STDERR_FILENO)) {
        (void)fprintf(stderr, "\r%s\033[K", text);
        status_shown = true;
    }
}

__attribute__((format(printf, 2, 0))) static int print_libbpf(enum libbpf_print_level level,
                                                              const char *format, va_list args)
{
    return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, args);
}

void cli_route_libbpf(void)
{
    libbpf_set_print(secure_getenv("DWELL_DEBUG") ? print_libbpf : NULL);
}

bool cli_wants_colour(int fd)
{
    const char *no_colour = getenv("NO_COLOR");

    return is_terminal(fd) && !(no_colour && *no_colour);
}
