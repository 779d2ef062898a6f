/*
 * Names code after it was recorded, by its module's build-id: from files that the user has kept,
 * and from the servers in DEBUGINFOD_URLS. Nothing is searched or started until it is first asked.
 */
#pragma once

#include "base/error.h"
#include "symbols/resolution.h"

struct archive;

/* Each place is a file, or a folder to search in depth. They are borrowed. */
int archive_new(const char *const *places, size_t count, const struct warner *warner,
                struct archive **out, struct error *error);
void archive_free(struct archive *archive);

/*
 * The function at an address of the module with this build-id, in hex. *out is NULL if it has no
 * name, and otherwise lasts until the next call. The one failure is -ENOMEM.
 */
int archive_find(struct archive *archive, const char *build_id, uint64_t address,
                 const struct symbol **out);
