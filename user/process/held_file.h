/* A mapped file's contents, held open as a binary, and whether they are still what was mapped. */
#pragma once

#include "process/binary.h"

#include <stdbool.h>
#include <sys/stat.h>

/* A zeroed one holds nothing. */
struct held_file {
    struct binary *binary; /* without a descriptor, if the file couldn't be opened */
    struct stat status;    /* when it was opened */
    bool is_copy;
    int original_fd; /* if the binary reads a copy */
};

/*
 * Holds `fd` in a new binary, in place of what was held. It takes `fd` even if it fails. A small,
 * new file is copied, if `*copies_size` leaves room, and added to that.
 */
int held_file_open(struct held_file *held, enum binary_kind kind, const char *path, int fd,
                   uint64_t base, off_t *copies_size);

/* Holds the same as another. */
void held_file_share(struct held_file *held, const struct held_file *other);
void held_file_release(struct held_file *held);

bool held_file_is_open(const struct held_file *held);
bool held_file_was_overwritten(const struct held_file *held);
