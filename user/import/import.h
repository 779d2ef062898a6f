/*
 * Turns another profiler's file into a recording, so that no later stage knows those formats. The
 * recording's origin says what the file held, and views show no more than that. Files are
 * untrusted.
 *
 *   import.c      reads the file, and offers it to each format
 *   FORMAT.c      one for each; formats.h lists them
 *   builder.c     the rows that they all write, and the limits
 */
#pragma once

#include "store/writer.h"

#define IMPORT_SIZE_MAX (INT64_C(1) << 30) /* also once it is unpacked */
#define IMPORT_STANDARD_INPUT "standard input"

/* Whether the path is a file or a pipe that holds no recording, so that only this could read it. */
bool import_is_needed(const char *path);

/*
 * Reads `fd` to its end, and finishes `to`. `name` is for messages. `measure` is the event or the
 * sample type to read, or NULL for the file's usual one.
 */
int import_file(int fd, const char *name, const char *measure, struct store_writer *to,
                struct error *error);
