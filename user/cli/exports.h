/*
 * The outputs that -f and -o ask for. Functions return an exit status, having printed any error.
 */
#pragma once

#include "base/outfile.h"
#include "cli/arguments.h"

struct export_output {
    const char *path;
    const struct format *format;
    struct outfile *file;
};

/* Start with only the first two set. */
struct exports {
    const struct arguments *given;
    const struct function_namer *namer; /* may be NULL */
    ARRAY(struct export_output) outputs;
    struct profile *tasks; /* for the summary, or NULL */
    bool unreadable;       /* the recordings were, and that has been said */
};

void exports_free(struct exports *exports);

/* "-" is standard output. */
int exports_add(struct exports *exports, const char *path);

/* Picks each output's format and opens it, so that a mistake shows before any work. */
int exports_open(struct exports *exports);

/*
 * Reads the recordings and writes the outputs. With `summarise`, the text summary also goes to
 * standard error, unless -q was given.
 */
int exports_write(struct exports *exports, const char *const *recordings, size_t count,
                  bool summarise);
