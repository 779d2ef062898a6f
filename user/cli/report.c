/* dwell report: summarises or exports recordings. */
#include "cli/cli.h"
#include "cli/exports.h"
#include "store/rows.h"

#include <errno.h>

int command_report(const struct arguments *arguments)
{
    static const char *const fallback[] = {STORE_DEFAULT_PATH};
    CLEANUP(exports_free) struct exports exports = {.given = arguments};
    int status = arguments->outputs.texts.len ? 0 : exports_add(&exports, "-");

    array_each (path, &arguments->outputs.texts)
        status = status ?: exports_add(&exports, *path);
    status = status ?: exports_open(&exports);
    if (status)
        return status;
    if (arguments->word_count)
        return exports_write(&exports, (const char *const *)arguments->words, arguments->word_count,
                             false);
    if (access(STORE_DEFAULT_PATH, F_OK) < 0 && errno == ENOENT)
        return cli_fail("there is no " STORE_DEFAULT_PATH " here; name a recording, or make one "
                        "with 'sudo dwell record'");
    return exports_write(&exports, fallback, 1, false);
}
