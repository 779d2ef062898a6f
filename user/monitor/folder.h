/*
 * A monitor's folder: it names the recordings, and deletes the oldest to stay within bounds.
 *
 * A name ends in a checksum of its own time stamp and of the file's inode and birth time. So a
 * later run knows a monitor's files with no list that a crash or a full disk could spoil, and a
 * copy, a renamed file or a user's file of a like name never passes for one.
 */
#pragma once

#include "base/array.h"
#include "store/writer.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct folder_file {
    char name[48];
    int64_t bytes; /* with SQLite's files beside it */
    /* Its last write. Ages count on CLOCK_BOOTTIME, so that setting the date deletes nothing. */
    int64_t written_unix_ns, written_boot_ns;
    int64_t start_ns; /* from folder_begin_newest(); -1 for an earlier run's file */

    /* From folder_describe(). */
    bool is_described;
    int64_t started_unix_ns, duration_ns;
    int64_t thinned; /* how many times; FOLDER_NOT_TO_THIN if it can't be */
};

#define FOLDER_NOT_TO_THIN INT64_MAX

struct folder;

/* Makes the folder if need be, and holds it against other monitors until it is freed. */
int folder_open(const char *path, struct folder **out, struct error *error);
void folder_free(struct folder *folder);
DEFINE_CLEANUP(struct folder, folder_free)

/* Its absolute path. */
const char *folder_location(const struct folder *folder);

/* Oldest first. A file lasts until the folder next changes. */
size_t folder_count(const struct folder *folder);
const struct folder_file *folder_file(const struct folder *folder, size_t index);
void folder_path(const struct folder *folder, const struct folder_file *file, char out[PATH_MAX]);

/* How many other recordings it held when it was opened. */
size_t folder_strangers(const struct folder *folder);

int64_t folder_bytes(const struct folder *folder);

/* What is free on its filesystem; INT64_MAX if that is unknown. */
int64_t folder_room(const struct folder *folder);

/* Makes an empty file, which becomes the newest. */
int folder_add(struct folder *folder, int64_t unix_ns, struct error *error);

/* Notes where the newest file starts, once the one before it is closed and has its final size. */
void folder_begin_newest(struct folder *folder, int64_t start_ns);

/* Brings the newest file's size up to date. False if it has been deleted or replaced. */
bool folder_measure_newest(struct folder *folder);

/* Frees the store that was writing to the file at `path`, and seals that, which may rename it. */
int folder_seal(struct folder *folder, const char *path, struct store_writer *store,
                struct error *error);

void folder_delete_newest(struct folder *folder);

/* Reads what a closed file says of itself, once. */
const struct folder_file *folder_describe(struct folder *folder, size_t index);

/*
 * Replaces closed files that follow each other with one that is thinned. After a failure they stay,
 * and are not to be thinned.
 */
int folder_thin(struct folder *folder, size_t first, size_t count, struct error *error);

struct folder_bounds {
    int64_t age_ns, bytes;
    bool spare_newest;
};

/* Deletes files last written longer ago than the age, then the oldest until the rest fit. */
int folder_prune(struct folder *folder, const struct folder_bounds *bounds, struct error *error);

struct folder_deletions {
    size_t too_old, for_room;
};

/* What pruning has deleted so far. */
struct folder_deletions folder_deletions(const struct folder *folder);
