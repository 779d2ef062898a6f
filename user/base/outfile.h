/*
 * A file that the user asked for. It appears whole or not at all: data goes to a temporary file
 * that takes the name on commit. Pipes and devices are written in place, and "-" is standard
 * output. A link is followed only if root or the user owns it. Under sudo, the invoking user owns
 * the result. A recording that is being written is never replaced.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct outfile;

/* Fails now if the file can't be written. `mode` is a new file's, before the umask. */
int outfile_open(const char *path, mode_t mode, struct outfile **out, struct error *error);

/* Discards whatever wasn't committed. */
void outfile_free(struct outfile *file);
DEFINE_CLEANUP(struct outfile, outfile_free)

const char *outfile_path(const struct outfile *file);

/* Borrowed. Write errors need no checking, since the commit reports them. */
FILE *outfile_stream(const struct outfile *file);

/* Returns -EPIPE if the reader of a pipe has gone, which callers keep quiet about. */
int outfile_commit(struct outfile *file, struct error *error);

/* Fills it with the bytes of the recording at `source`, and commits it to the disk. */
int outfile_copy(struct outfile *file, const char *source, struct error *error);
