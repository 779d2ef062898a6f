/* Finds the recordings to read, and places them and the view's window on one clock. */
#pragma once

#include "profile/model.h"
#include "store/reader.h"

struct recording {
    const char *path;
    const char *host; /* interned */
    bool in_folder;   /* it may vanish, or be unreadable, without spoiling the rest */
    int64_t started_unix_ns, duration_ns;
    /* The tids in which a critical path enters it and goes on into the next; 0 if unknown. */
    uint32_t path_first_tid, path_last_tid;
};

/* Starts zeroed. */
struct plan {
    ARRAY(struct recording) recordings; /* by their start; not all of those outside the window */
    int64_t from_ns, to_ns;             /* to_ns is INT64_MAX for the end, which may yet move */

    /* Private. */
    ARRAY(struct dated_file) dated;
    bool paused;
};

void plan_free(struct plan *plan);

/* Sets the profile's start. */
int plan_make(struct profile *profile, const char *const *paths, size_t count, struct plan *plan,
              struct error *error);

/* Leaves *reader NULL for a file in a folder that is passed over. */
int plan_open(struct profile *profile, const struct recording *recording,
              struct store_reader **reader, struct error *error);
