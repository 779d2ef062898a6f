/*
 * Follows one moment of a wait to its cause: to the thread that held it up, to what that thread
 * was doing at the same moment, and if it was waiting too, on from there. docs/causes.md has the
 * rules.
 */
#pragma once

#include "profile/history.h"

#define MAX_BLAME_STEPS 16

struct blame_step {
    uint32_t wait;   /* the event that this step explains */
    uint32_t ended;  /* the event whose cause's row has the ending: `wait`, or a fellow waiter's */
    uint32_t thread; /* the holder's id, for ENDING_THREAD */
    uint32_t doing;  /* the holder's event, or NO_EVENT if that is unknown */
    uint8_t ending;
    bool estimated;
    int64_t start_ns, end_ns;
};

struct blame {
    struct blame_step steps[MAX_BLAME_STEPS];
    size_t count;
    int64_t until_ns; /* all moments up to this one have the same steps */
};

/* What the holders of short waits were seen doing, over all the waits of each kind. */
struct pools {
    struct map by_key;
    ARRAY(struct marks) all;
};

/* Fills zeroed pools from an indexed history. Returns 0 or -ENOMEM. */
int pools_fill(struct pools *pools, struct source *source);
void pools_free(struct pools *pools);

void blame_moment(struct source *source, const struct pools *pools, uint32_t wait,
                  int64_t moment_ns, struct blame *out);
