/*
 * What dwell keeps of a Python code object. Codes are counted references and never change, so any
 * thread may hold and read one.
 */
#pragma once

#include "python/lines.h"

#include <stdatomic.h>
#include <stdbool.h>

struct python_code {
    atomic_uint references;
    uint64_t id;       /* equal ids mean equal names */
    char *name, *file; /* UTF-8 */
    uint32_t first_line;
    bool is_shim;    /* the interpreter's own, which tracebacks leave out too */
    bool is_builtin; /* it stands for a function written in C */
    python_lines lines;
};

/*
 * A str's characters, which are whole code points of `width` bytes each, as UTF-8 that the caller
 * frees. NULL without memory, or if no str has that width.
 */
char *python_text_decode(const uint8_t *data, size_t size, size_t width);

/* From a python_code_record and what follows it. Returns 0, -EBADMSG or -ENOMEM. */
int python_code_new(const void *record, size_t size, struct python_code **out);

struct python_code *python_code_ref(struct python_code *code);
void python_code_unref(struct python_code *code); /* accepts NULL */

/* The bytes of memory that it takes. */
size_t python_code_size(const struct python_code *code);

/* The line of a python_frame's instruction, or 0 if it has none. */
uint32_t python_code_line(const struct python_code *code, int32_t instruction);
