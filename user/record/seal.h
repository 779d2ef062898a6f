/* The last step of a recording that is kept: its file alone holds all of it, and is on the disk. */
#pragma once

#include "base/place.h"
#include "store/writer.h"

/*
 * Frees `store`, which writes to the file at `place`; `*fd` is that file, open for writing. If a
 * reader has kept the last commits in the log, the reader is left with the old file, and a whole,
 * locked copy takes its name and `*fd`. After a failure the file and its log are as they were.
 */
int seal_recording(struct store_writer *store, const struct place *place, int *fd,
                   const char *label, struct error *error);
