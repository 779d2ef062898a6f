/*
 * Fetches debug files from the servers in DEBUGINFOD_URLS, if that is set, within time limits. A
 * child does it, the fetcher, which has no capabilities and reads nothing of what it fetches.
 */
#pragma once

#include "base/error.h"
#include "symbols/object.h"

/* How fetching has gone so far. A zeroed one is ready. */
struct debuginfod {
    int64_t spent_ns;
    bool off, warned;
};

/* Where large files may be written for a while. */
static inline const char *scratch_folder(void)
{
    const char *folder = secure_getenv("TMPDIR");

    return folder && folder[0] ? folder : "/var/tmp";
}

/* Starts the fetcher, as base/child.h says, if there are servers. */
int debuginfod_start(int nice);
void debuginfod_stop(void);

/* A descriptor, or -ENOENT. Warns of any failure but that the servers lack the file. */
int debuginfod_fetch(struct debuginfod *servers, const struct build_id *id,
                     const struct warner *warner);
