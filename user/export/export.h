/* The output formats. Each is one file with one function, and one row in formats.c. */
#pragma once

#include "profile/profile.h"

enum export_sort {
    SORT_DEFAULT,
    SORT_SELF, /* on-CPU and off-CPU together */
    SORT_TOTAL,
    SORT_CPU,
    SORT_CPU_TOTAL,
    SORT_OFF_CPU,
    SORT_OFF_CPU_TOTAL,
    SORT_NAME,
};

/* Zeroes are the defaults. */
struct export_options {
    enum export_sort sort;
    size_t limit; /* rows in each text table */
    bool split_paths,
        merge_paths;    /* with neither, pstats splits what a viewer would draw wrongly */
    bool merge_threads; /* pprof: samples don't say which thread or pid they are of */
    bool colour;
    bool warnings_follow;        /* on the same screen, so the summary needn't list them */
    unsigned width;              /* of the terminal, or 0 to cut no name */
    size_t size_limit;           /* bytes above which a timeline is coarsened */
    const struct profile *tasks; /* the same view with view.tasks, for the summary; or NULL */
    const struct warner *notes;  /* for hints about the output; may be NULL */
    const struct warner *warnings;
};

/* Returns 0 or a negative errno. Write errors stay in the stream, for the caller to find. */
typedef int export_function(const struct profile *profile, const struct export_options *options,
                            FILE *out, struct error *error);

struct format {
    const char *name;
    const char *endings[2]; /* the second may be NULL */
    export_function *write;
    bool explains;   /* it says why waits lasted, which view.stacks_only leaves out */
    bool timeline;   /* it needs view.timeline */
    bool call_sites; /* it needs view.call_sites, which no other format can use */
    bool binary;     /* it is not for a terminal */
    const char *summary;

    /* For other profilers' files. */
    export_function *write_imported; /* or NULL to use `write` */
    bool needs_ledger, needs_paths, needs_time;
};

/* Ends with a row whose name is NULL. */
extern const struct format formats[];

/* NULL if there is none. The longest ending wins. */
const struct format *format_named(const char *name);
const struct format *format_for_path(const char *path);

/* Writes the profile in the format. Returns -ENOTSUP if that needs what its origin lacks. */
int format_write(const struct format *format, const struct profile *profile,
                 const struct export_options *options, FILE *out, struct error *error);

export_function export_text, export_json, export_collapsed, export_pstats, export_speedscope;
