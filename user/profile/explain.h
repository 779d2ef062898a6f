/*
 * Explains one wait, by following several of its moments to their causes. The tallies, the wait's
 * main chain, and with --causes its pieces in the tree, all come from the same moments.
 */
#pragma once

#include "profile/blame.h"

/* A part of a wait that has one leaf in the tree. */
struct wait_piece {
    uint32_t node;
    int64_t ns;
};

/* Starts zeroed, and belongs to one reading of one recording. */
struct explainer {
    struct pools pools;
    double density; /* moments to follow, for the root of a wait's length in ticks */
    ARRAY(struct wait_piece) pieces; /* of the last wait, in order; none without --causes */
};

/* Both return 0 or -ENOMEM. The history must be indexed. */
int explainer_start(struct explainer *explainer, struct source *source);
/* `sample` is the part of the event at `index` that counts, at its state's node. Fills in its
 * causes. */
int explain_wait(struct explainer *explainer, struct source *source, uint32_t index,
                 struct profile_sample *sample, bool never_ran);

void explainer_free(struct explainer *explainer);
