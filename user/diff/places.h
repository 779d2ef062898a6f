/* Finds which file of one profile is which of the other, though each may be in its own checkout. */
#pragma once

#include "base/strtab.h"
#include "diff/comparison.h"

/* Every path is interned in `texts`. */
struct places {
    struct strtab *texts;
    struct map sides[SIDE_COUNT];
};

struct places places_in(struct strtab *texts);
void places_free(struct places *places);

/*
 * For a library's file, `package_path` is the end of its path that is the same wherever it is
 * installed; otherwise it is NULL. Both functions return 0 or -ENOMEM.
 */
int places_add(struct places *places, enum diff_side side, const char *path,
               const char *package_path);
int places_pair(struct places *places);

/* The same file's path on the other side, or NULL. */
const char *places_partner(const struct places *places, enum diff_side side, const char *path);
