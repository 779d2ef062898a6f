/* A script's file and lines. V8 counts lines only when it is asked to, so they come from the
 * source. */
#pragma once

#include "runtimes/stamped.h"
#include "v8/heap.h"

struct v8_script {
    struct stamped stamped;
    char *file;
    int32_t line_offset;
    bool has_lines;
    ARRAY(uint32_t) line_ends;
};

/* NULL if it can't be read. */
struct v8_script *v8_script_read(struct v8_heap *heap, uint64_t address);
void v8_script_free(void *self);

/* The line, from 1, of a place in the source; 0 if it is unknown. */
uint32_t v8_script_line(const struct v8_script *script, int64_t position);
