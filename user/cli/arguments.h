/* What the user typed, parsed. Each field is set by a row of the table in options.c. */
#pragma once

#include "cli/parse.h"
#include "export/export.h"

/* The headings of --help, in order. */
enum option_group {
    GROUP_TARGET,
    GROUP_CAPTURE,
    GROUP_FOLDER,
    GROUP_INPUT,
    GROUP_COMPARISON,
    GROUP_OUTPUT,
    GROUP_VIEW,
    GROUP_HTTP,
    GROUP_COUNT,
};

/* A number, a size in bytes or a time in nanoseconds. */
struct typed_amount {
    int64_t value;
    const char *text; /* NULL if the option was not given and has no default */
};

struct text_list {
    ARRAY(const char *) texts;
};

/* Texts are borrowed from argv. */
struct arguments {
    const char *command; /* dwell's own, for usage errors */
    char **words;        /* what is left: recordings, or the COMMAND. Ends with NULL */
    size_t word_count;
    bool after_dashes;                   /* `words` followed "--" */
    const char *last_given[GROUP_COUNT]; /* the name of an option in the group, or NULL */
    bool help, quiet;

    struct id_list pids, tids; /* the target, or for a command that has none, the view's */
    struct text_list cgroups;
    bool no_children, as_root;

    struct typed_amount frequency, buffer_size, duration, max_size;
    bool paused, realtime_stats;

    struct text_list symbols;
    const char *measure;

    struct text_list outputs;
    const char *format;
    struct typed_amount limit;
    struct export_options export;

    struct text_list activities;
    const char *from, *to;
    struct view view; /* borrows from the lists above */

    struct typed_amount refreshes;
    bool plain, since_start;

    struct typed_amount threshold, fail_over;
    bool normalise;
    const char *before, *after; /* windows */

    const char *dir, *listen, *token_file;
    struct typed_amount keep, rotate, max_series;
    bool no_auth, per_thread, per_cgroup;
};
