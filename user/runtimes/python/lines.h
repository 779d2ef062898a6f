/* Decodes a code object's line table, in each of the three formats that CPython has had. */
#pragma once

#include "runtimes/function.h"

/* Offsets are in bytes. A damaged table gives the lines before the damage. Returns 0 or -ENOMEM. */
int python_lines_decode(script_lines *lines, uint32_t minor, uint32_t first_line,
                        const uint8_t *table, size_t size);
