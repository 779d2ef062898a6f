/*
 * The temporary recording behind the live view. It is kept in two halves, so that it can stay
 * within a size by dropping the older one.
 */
#pragma once

#include "record/destination.h"
#include "record/recorder.h"

#define SPOOL_SMALLEST_SIZE (128 << 10)

/* Starts zeroed, but for max_bytes. */
struct spool {
    int64_t max_bytes;
    struct destination *older, *newer;
    int64_t turns; /* how often a new half was begun */
};

/* Makes the first half, for the recorder to start in. */
int spool_open(struct spool *spool, struct error *error);

/* Removes the files. The recorder must have let go of them. */
void spool_free(struct spool *spool);

/* Has the recorder go on in a new half if this one is full. Returns whether it did, or an errno. */
int spool_turn(struct spool *spool, struct recorder *recorder, struct error *error);

/*
 * Writes both halves as one finished recording at `path`, whole or not at all, with mode 0600.
 * Returns -EEXIST if the file exists, unless `replace` is set.
 */
int spool_save(const struct spool *spool, const char *path, bool replace, struct error *error);
