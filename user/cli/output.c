#include "cli/output.h"

#include "base/text.h"
#include "cli/cli.h"

#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

const struct format *output_format(const char *path, const char *given, bool alone)
{
    const struct format *format = format_for_path(path);
    struct stat status;

    if (given && (!format || alone))
        return format_named(given);
    if (!format && (output_fd(path) >= 0 || text_starts_with(path, "/dev/") ||
                    (stat(path, &status) == 0 && !S_ISREG(status.st_mode))))
        return format_named("text");
    return format;
}

int output_fd(const char *path)
{
    return strcmp(path, "-") == 0 ? STDOUT_FILENO : -1;
}

static void print_note(void *context, const char *text)
{
    (void)context;
    cli_note_once(text);
}

static void print_warning(void *context, const char *text)
{
    (void)context;
    cli_warn_once(text);
}

struct export_options output_options(const struct export_options *given, int fd)
{
    static const struct warner notes = {.warn = print_note}, warnings = {.warn = print_warning};
    struct export_options options = *given;
    struct winsize size;

    options.notes = &notes;
    options.warnings = &warnings;
    options.warnings_follow =
        fd == STDERR_FILENO || (fd >= 0 && isatty(fd) && isatty(STDERR_FILENO));
    options.colour = fd >= 0 && cli_wants_colour(fd);
    if (fd >= 0 && ioctl(fd, TIOCGWINSZ, &size) == 0)
        options.width = size.ws_col;
    return options;
}

bool output_is_file(const char *path, const char *file)
{
    struct stat left, right;

    return stat(path, &left) == 0 && stat(file, &right) == 0 && S_ISREG(left.st_mode) &&
           left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

void output_survive_failures(void)
{
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
}
