/* Decodes a code object's line table, in each of the three formats that CPython has had. */
#pragma once

#include "base/array.h"

#include <stdint.h>

struct python_line {
    uint32_t offset; /* in bytes; the line lasts until the next entry's */
    uint32_t line;   /* 0 for instructions that have none */
};

/* A zeroed one is empty; array_free() frees it. */
typedef ARRAY(struct python_line) python_lines;

/* A damaged table gives the lines before the damage. Returns 0 or -ENOMEM. */
int python_lines_decode(python_lines *lines, uint32_t minor, uint32_t first_line,
                        const uint8_t *table, size_t size);

/* The line of the instruction at `offset`, or 0. */
uint32_t python_lines_find(const python_lines *lines, uint32_t offset);
