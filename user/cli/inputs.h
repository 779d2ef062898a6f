/*
 * The recordings that `report` and `diff` read: other profilers' files become temporary ones, and
 * --symbols adds names.
 * Functions return an exit status, having printed any error.
 */
#pragma once

#include "cli/arguments.h"
#include "record/destination.h"
#include "store/reader.h"

/* Starts zeroed. */
struct inputs {
    ARRAY(const char *) paths;          /* a recording, or a folder of them, for each name */
    const struct function_namer *namer; /* for the view; NULL if there is nowhere to look */

    /* Private. */
    ARRAY(struct destination *) temporaries;
    struct archive *archive;
    struct function_namer late_namer;
    size_t unnamed, named;
};

void inputs_free(struct inputs *inputs);

int inputs_open(struct inputs *inputs, const struct arguments *given, const char *const *names,
                size_t count);

/* Says what the search for symbols came to. Call it once the recordings have been read. */
void inputs_review(const struct inputs *inputs, const struct arguments *given);

/* Writes the first as a recording of its own, with the names that can be found. */
int inputs_save(struct inputs *inputs, const char *path);
