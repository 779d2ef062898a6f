/* Chooses which of a folder's older files to thin, so that they needn't be deleted. */
#pragma once

#include "monitor/folder.h"

struct thinning_bounds {
    int64_t start_bytes;  /* nothing is thinned while the folder is smaller */
    int64_t urgent_bytes; /* from here on, even a few files are */
    int64_t most_bytes;   /* that it may hold while a thinned copy is being written */
    int64_t keep_ns;
};

/* Thins one run of files at most, which takes a moment. */
int thinning_step(struct folder *folder, const struct thinning_bounds *bounds, struct error *error);
