/* Takes a text apart into lines, whichever way they end, without changing it. */
#pragma once

#include "base/array.h"
#include "import/formats.h"

/* Recognising a format looks no further than this. */
#define LINES_TO_RECOGNISE 1000

/* Start with only `rest` set. */
struct line_reader {
    struct import_bytes rest;
    int64_t number; /* of the last line, from 1 */
    ARRAY(char) copy;
    bool out_of_memory;
};

void line_reader_free(struct line_reader *lines);

/* A copy that lasts until the next call, without white space at its end; NULL after the last. */
char *line_reader_next(struct line_reader *lines);
