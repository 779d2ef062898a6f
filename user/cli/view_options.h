/* The VIEW options, for any command that shows a profile. */
#pragma once

#include "cli/exports.h"
#include "cli/parse.h"
#include "export/export.h"

/* Starts zeroed. `view` borrows from it and from the arguments. */
struct view_options {
    struct view view;
    struct export_options export; /* --sort, --limit, --split-paths and --merge-paths */
    struct id_list pids, tids;
    ARRAY(const char *) activities;
    ARRAY(struct option) table;
};

void view_options_free(struct view_options *options);

/* As exports_long_options. --pid, --tid, --format and --output give 'p', 't', 'f' and 'o'. */
const struct option *view_options_table(struct view_options *options, const struct option *own);

/* Takes a value from EXPORTS_FIRST_OPTION up, 'p' or 't'. Both return an exit status. */
int view_options_take(struct view_options *options, const char *command, int option,
                      const char *argument);
int view_options_check(const struct view_options *options, const char *command);
