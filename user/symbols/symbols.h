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
#include "symbols/resolution.h"

#include <stdbool.h>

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

/*
 * Names the variable that lies `distance` past where the binary's code is mapped from `code_offset`
 * on, as "name" or "name+0x28"; or "". Borrowed until the next call. NULL without memory.
 */
const char *symbols_name_variable(struct symbols *symbols, struct binary *binary,
                                  uint64_t code_offset, uint64_t distance);

/* Drops the tables of binaries that haven't been needed lately. Call about once a second. */
void symbols_expire(struct symbols *symbols);
