/*
 * A function of an interpreted or JIT-compiled language, as its runtime named it. Functions are
 * counted references and never change, so any thread may hold and read one.
 */
#pragma once

#include "base/array.h"
#include "runtimes/runtime.h"

#include <stdatomic.h>

struct script_line {
    uint32_t offset; /* of an instruction; the line lasts until the next entry's */
    uint32_t line;   /* 0 for instructions that have none */
};

/* In order of offset. A zeroed one is empty; array_free() frees it. */
typedef ARRAY(struct script_line) script_lines;

/* It and its texts come from malloc(), and it starts with one reference. */
struct script_function {
    atomic_uint references;
    const struct language *language;
    uint64_t id;       /* within a language, equal ids mean equal names */
    char *name, *file; /* UTF-8 */
    uint32_t first_line;
    bool is_shim;    /* the runtime's own, which its tracebacks leave out too */
    bool is_builtin; /* it stands for a function in native code */
    bool is_coroutine;
    script_lines lines;
};

/*
 * Copies the texts, cleaned, and makes the id from them and `first_line`. It has no table of lines.
 * NULL without memory.
 */
struct script_function *script_function_new(const struct language *language, const char *name,
                                            const char *file, uint32_t first_line);

struct script_function *script_function_ref(struct script_function *function);
void script_function_unref(struct script_function *function); /* accepts NULL */

/* The bytes of memory that it takes. */
size_t script_function_size(const struct script_function *function);

/* The line of the instruction at `offset`, or 0. Before its start, that is the first line. */
uint32_t script_function_line(const struct script_function *function, int32_t offset);
