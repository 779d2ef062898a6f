/*
 * Names for user addresses. Loading them can be slow, so this runs apart from the ring's reader, on
 * one thread at a time. Files are parsed in a child process without privileges:
 *
 *   in dwell         symbols.c asks, and supply.c opens files
 *   between them     exchange.h; sandbox.c starts and confines the child
 *   in the child     parser.c, and module.c and jit.c with all that they use
 *   in a third       debuginfod.c fetches files
 */
#pragma once

#include "base/error.h"
#include "process/binary.h"

#include <stdbool.h>

#define SYMBOLS_MAX_INLINES 64

struct symbol {
    const char *name;          /* demangled, or "[libfoo.so+0x1a2b0]" */
    const char *file;          /* of the function's source, or "" */
    const char *signature;     /* a C++ function's parameters, as in "(int) const"; or "" */
    const char *unit;          /* of a static function with no first_line, as in "a.c"; or "" */
    uint32_t first_line, line; /* 0 if unknown */
    bool inlined;
};

/* All its text is borrowed until the next call on the symbolizer. */
struct resolution {
    struct symbol symbols[SYMBOLS_MAX_INLINES]; /* outermost first */
    size_t count;                               /* 1 at least */
    bool named;
    /* The same address may have another answer later, as in JIT code: don't keep this one. */
    bool changeable;
    const char *module; /* the binary's path, or what stands for one */
    const char *remedy; /* if not named: what the user can do about it; or "" */
};

struct symbols_options {
    struct warner warner;
};

struct symbols;

/*
 * Starts the children, if they aren't running. Call it before any thread starts or any privilege
 * is given up; failing that, symbols_new() does. They end with dwell, if not stopped before.
 */
int symbols_start(struct error *error);
void symbols_stop(void);

int symbols_new(const struct symbols_options *options, struct symbols **out);
void symbols_free(struct symbols *symbols);

/*
 * The arguments are a native_frame's, and the time of its snapshot; `binary` may be NULL. A bad
 * file costs its names and one warning; the one failure is -ENOMEM.
 */
int symbols_resolve(struct symbols *symbols, struct binary *binary, uint64_t address,
                    uint64_t function_start, int64_t taken_ns, struct resolution *out);

/* A hint that symbols_resolve() will soon get these arguments. Asking for many at once is faster.
 */
void symbols_foresee(struct symbols *symbols, struct binary *binary, uint64_t address,
                     uint64_t function_start, int64_t taken_ns);

/* Drops the tables of binaries that haven't been needed lately. Call about once a second. */
void symbols_expire(struct symbols *symbols);
