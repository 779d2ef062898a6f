/* dwell report: summarises or exports recordings. */
#include "base/text.h"
#include "cli/cli.h"
#include "cli/exports.h"
#include "cli/inputs.h"
#include "cli/output.h"

#include <errno.h>
#include <sys/stat.h>

static int check_output(const struct arguments *arguments, const char *path,
                        const char *const *names, size_t count)
{
    struct stat status;

    for (size_t i = 0; i < count; i++)
        if (output_is_file(path, names[i]))
            return cli_fail("can't write %s: it is the recording", path);
    if (!text_ends_with(path, STORE_ENDING))
        return 0;
    if (count > 1 || (stat(names[0], &status) == 0 && S_ISDIR(status.st_mode)))
        return cli_usage("report", "can't write %s: a recording is made from just one file", path);
    if (arguments->last_given[GROUP_VIEW])
        cli_warn("%s holds everything, whatever the view", path);
    return 0;
}

static int open_exports(struct exports *exports, const char *const *names, size_t count)
{
    const struct arguments *arguments = exports->given;
    int status = arguments->outputs.texts.len ? 0 : exports_add(exports, "-");

    array_each (path, &arguments->outputs.texts) {
        status = status ?: check_output(arguments, *path, names, count);
        if (!status && !text_ends_with(*path, STORE_ENDING))
            status = exports_add(exports, *path);
    }
    return status ?: exports_open(exports);
}

int command_report(const struct arguments *arguments)
{
    static const char *const fallback[] = {STORE_DEFAULT_PATH};
    const char *const *names =
        arguments->word_count ? (const char *const *)arguments->words : fallback;
    size_t count = arguments->word_count ?: 1;
    CLEANUP(exports_free) struct exports exports = {.given = arguments};
    CLEANUP(inputs_free) struct inputs inputs = {0};
    int status = open_exports(&exports, names, count);

    if (!status && names == fallback && access(STORE_DEFAULT_PATH, F_OK) < 0 && errno == ENOENT)
        return cli_fail("there is no " STORE_DEFAULT_PATH " here; name a recording, or make one "
                        "with 'sudo dwell record'");
    status = status ?: inputs_open(&inputs, arguments, names, count);
    array_each (path, &arguments->outputs.texts)
        if (!status && text_ends_with(*path, STORE_ENDING))
            status = inputs_save(&inputs, *path);
    exports.namer = inputs.namer;
    status = status ?: exports_write(&exports, inputs.paths.items, count, false);
    inputs_review(&inputs, arguments);
    return status;
}
