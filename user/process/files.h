/*
 * The files that processes have mapped, and the roots that they were found in. A file is at first
 * only what the kernel said about it; opening it finds that very file and makes a binary of it.
 * Files and roots are freed by sweeps: each one that is still needed must be marked before each.
 */
#pragma once

#include "base/error.h"
#include "capture/sideband.h"
#include "process/binary.h"
#include "process/file_search.h"

#include <stdbool.h>

struct files;
struct file;

int files_new(const struct warner *warner, struct files **out);
void files_free(struct files *files);

/* The file that a SIDEBAND_MMAP event names, or NULL without memory. Opens nothing. */
struct file *files_get(struct files *files, const struct sideband_event *event);

/* The root directory of a task, or NULL if it can't be reached. */
struct root *files_root(struct files *files, uint32_t task);

/* A new descriptor of a root, or of dwell's own if that is NULL; -1 on failure. */
int files_root_fd(const struct files *files, const struct root *root);

/* Gives the file a binary, with no descriptor if it can't be found. The one failure is -ENOMEM. */
int files_open(struct files *files, struct file *file, const struct file_hints *hints);

/*
 * The ELF file that starts at `base` in an open archive, as a file of its own; NULL without memory.
 * It has no binary if it couldn't be opened.
 */
struct file *files_get_member(struct files *files, const struct file *archive, uint64_t base);

/* Whether files_open() has anything left to try. */
bool file_needs_opening(const struct file *file);

/* Borrowed. NULL before files_open(), and for shared memory that holds code but no ELF file. */
struct binary *file_binary(const struct file *file);

/* Keeps a file, which may be NULL, and a root that it is used in, through the next sweep. */
void files_mark(struct file *file, struct root *root);

/*
 * Frees what wasn't marked. Returns whether any file now needs opening again, because its
 * descriptor would keep alive a root that nobody uses it in.
 */
bool files_sweep(struct files *files);
