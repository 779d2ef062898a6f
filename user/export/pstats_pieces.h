/*
 * pstats holds callers and callees but no tree, so a viewer has to guess what lies below a function
 * with two callers. This cuts a function into pieces, by call path, where the guess would mislead.
 */
#pragma once

#include "base/strtab.h"
#include "profile/profile.h"

#define PSTATS_ROOT_NAME "[all]"

/* A zeroed one is empty. */
struct pstats_pieces {
    ARRAY(uint32_t) of_node;   /* an index of `marks` plus 1, or 0 if the function stays whole */
    ARRAY(const char *) marks; /* what follows each piece's name: " [via main]" */
    struct strtab texts;
};

/* `functions` gives each node a number below `count`; only the root has 0. Returns 0 or -ENOMEM. */
int pstats_pieces_find(const struct profile *profile, const uint32_t *functions, size_t count,
                       struct pstats_pieces *pieces);
void pstats_pieces_free(struct pstats_pieces *pieces);
