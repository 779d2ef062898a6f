#include "cli/inputs.h"

#include "base/outfile.h"
#include "base/place.h"
#include "cli/cli.h"
#include "import/import.h"
#include "store/copy.h"
#include "symbols/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

static const int stopping_signals[] = {SIGHUP, SIGINT, SIGTERM};
static const struct inputs *with_temporaries; /* changed only while those signals are blocked */

/* A large file takes long enough to convert that people give up on it. */
static void remove_temporaries(int number)
{
    static const char *const companions[] = PLACE_COMPANIONS;
    char path[PATH_MAX + sizeof("-journal")];

    for (size_t i = 0; with_temporaries && i < with_temporaries->temporaries.len; i++) {
        const struct destination *temporary = with_temporaries->temporaries.items[i];
        char *end = stpcpy(path, temporary ? destination_path(temporary) : "");

        unlink(path);
        for (size_t j = 0; temporary && j < COUNT_OF(companions); j++) {
            stpcpy(end, companions[j]);
            unlink(path);
        }
    }
    (void)raise(number);
}

static void restore_signals(const sigset_t *mask)
{
    sigprocmask(SIG_SETMASK, mask, NULL);
}

/* Returns the mask as it was. */
static sigset_t hold_signals(void)
{
    sigset_t held, before;

    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(stopping_signals); i++)
        sigaddset(&held, stopping_signals[i]);
    sigprocmask(SIG_BLOCK, &held, &before);
    return before;
}

static void guard_temporaries(const struct inputs *inputs)
{
    struct sigaction action = {.sa_handler = remove_temporaries, .sa_flags = SA_RESETHAND}, old;

    with_temporaries = inputs;
    for (size_t i = 0; i < COUNT_OF(stopping_signals); i++)
        if (sigaction(stopping_signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(stopping_signals[i], &action, NULL);
}

void inputs_free(struct inputs *inputs)
{
    CLEANUP(restore_signals) __attribute__((unused)) sigset_t mask = hold_signals();

    with_temporaries = NULL;
    archive_free(inputs->archive);
    array_each (temporary, &inputs->temporaries)
        destination_free(*temporary);
    array_free(&inputs->temporaries);
    array_free(&inputs->paths);
}

/* The recording has "[MODULE+0xSTART]". */
static int name_function(void *context, const char *build_id, struct function_row *row)
{
    struct inputs *inputs = context;
    const char *plus = strrchr(row->name, '+');
    const struct symbol *symbol = NULL;
    char *end = NULL;
    uint64_t start = plus ? strtoull(plus + 1, &end, 16) : 0;

    if (!start || strcmp(end, "]") != 0)
        return 0;
    inputs->unnamed++;
    int result = archive_find(inputs->archive, build_id, start, &symbol);
    if (!symbol)
        return result;
    inputs->named++;
    row->flags &= ~(uint32_t)FUNCTION_UNNAMED;
    row->name = symbol->name;
    row->file = symbol->file;
    row->first_line = symbol->first_line;
    row->signature = symbol->signature;
    row->unit = symbol->unit;
    return 0;
}

static int open_archive(struct inputs *inputs, const struct text_list *places, struct error *error)
{
    const char *servers = secure_getenv("DEBUGINFOD_URLS");

    if (!places->texts.len && !(servers && *servers))
        return 0;
    inputs->late_namer = (struct function_namer){name_function, inputs};
    inputs->namer = &inputs->late_namer;
    return archive_new(places->texts.items, places->texts.len, &cli_warner, &inputs->archive,
                       error);
}

static int add_temporary(struct inputs *inputs, struct destination **out, struct error *error)
{
    CLEANUP(restore_signals) __attribute__((unused)) sigset_t mask = hold_signals();
    struct destination **slot = array_push(&inputs->temporaries);
    int result = slot ? destination_new(NULL, slot, error) : -ENOMEM;

    if (result < 0)
        return result;
    guard_temporaries(inputs);
    *out = *slot;
    return destination_create(*out, error);
}

/* Opening a named pipe would wait for good if nothing is to write to it. */
static int open_input(const char *name)
{
    if (strcmp(name, "-") == 0)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);

    CLEANUP(close_p) int fd = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 || fcntl(fd, F_SETFL, 0) < 0 ? -1 : take_fd(&fd);
}

static int add_input(struct inputs *inputs, const char *name, const char *measure,
                     struct error *error)
{
    bool is_stream = strcmp(name, "-") == 0;
    const char *label = is_stream ? IMPORT_STANDARD_INPUT : name;
    struct destination *converted = NULL;

    if (!is_stream && !import_is_needed(name)) {
        if (measure && access(name, F_OK) == 0)
            return error_set(
                error, EINVAL,
                "--measure is for other profilers' files, and %s is dwell's; try --mode", name);
        return array_add(&inputs->paths, name);
    }
    if (is_stream && isatty(STDIN_FILENO))
        return error_set(error, EINVAL,
                         "standard input is a terminal; pipe a profile in, or name one");

    CLEANUP(close_p) int fd = open_input(name);
    if (fd < 0)
        return error_system(error, errno, "can't read %s", label);
    int result = add_temporary(inputs, &converted, error)
                     ?: import_file(fd, label, measure, destination_store(converted), error);
    if (result < 0)
        return result;
    destination_close(converted);
    return array_add(&inputs->paths, destination_path(converted));
}

int inputs_open(struct inputs *inputs, const struct arguments *given, const char *const *names,
                size_t count)
{
    struct error error = {""};
    int result = open_archive(inputs, &given->symbols, &error);

    for (size_t i = 0; i < count && result == 0; i++)
        result = add_input(inputs, names[i], given->measure, &error);
    return result < 0 ? cli_fail_with(&error, result) : 0;
}

void inputs_review(const struct inputs *inputs, const struct arguments *given)
{
    if (given->symbols.texts.len && inputs->unnamed && !inputs->named)
        cli_warn("--symbols named nothing: no file there has symbols and the build-id of a module "
                 "with unnamed functions");
}

/* SQLite opens files by name, which only an outfile does safely in other users' folders. */
int inputs_save(struct inputs *inputs, const char *path)
{
    CLEANUP(outfile_free_p) struct outfile *file = NULL;
    struct destination *scratch = NULL;
    struct error error = {""};
    int result = outfile_open(path, 0600, &file, &error) ?: add_temporary(inputs, &scratch, &error);

    if (result == 0)
        result =
            store_copy(inputs->paths.items, 1, inputs->namer, destination_store(scratch), &error);
    if (result == 0) {
        destination_close(scratch);
        result = outfile_copy(file, destination_path(scratch), &error);
    }
    return result < 0 ? cli_fail_with(&error, result) : 0;
}
