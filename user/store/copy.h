/* Copies recordings that follow each other without a gap into one. */
#pragma once

#include "store/reader.h"
#include "store/writer.h"

/*
 * Finishes `to`. A recording that is still being written is copied as of its last commit. `namer`
 * may be NULL.
 */
int store_copy(const char *const *paths, size_t count, const struct function_namer *namer,
               struct store_writer *to, struct error *error);

/* The same, at a quarter of their sampling rate; see thinner.h. They must all have the same rate.
 */
int store_copy_thinned(const char *const *paths, size_t count, struct store_writer *to,
                       struct error *error);
