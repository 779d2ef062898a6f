/* Follows a growing recording, and adds up its latest piece and the whole of it by thread. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"
#include "profile/sites.h"

struct thread_times {
    int64_t ledger_ns[STATE_COUNT];
    int64_t activity_ns[ACTIVITY_MAX];
    int64_t sampled_wait_ns;
};

struct thread_stack {
    uint32_t thread, node;
    /* Of a wait: frames as in its chain's first profile_link, or PROFILE_NONE. */
    uint32_t object, cause, function;
};

struct period {
    int64_t duration_ns;
    int64_t complete_ns, truncated_ns, lost_ns;
    struct map threads; /* a thread's index to its struct thread_times */
    struct map stacks;  /* a struct thread_stack to its time */
};

struct tally {
    /* Names the threads and nodes. Its stacks have no root frames, and keep their kernel frames. */
    struct profile *profile;
    struct call_site *sites; /* of its nodes */
    struct period latest, whole;
    struct map unended; /* what `whole` holds of waits that are going on */
};

/* Of the view's modes only MODE_GIL has an effect here. tally_free() accepts a zeroed tally. */
int tally_init(struct tally *tally, const char *path, const struct view *view, struct error *error);
void tally_free(struct tally *tally);

/* Reads what is new. Returns 1 if that covers any time, and 0 if `latest` stays as it was. */
int tally_advance(struct tally *tally, struct error *error);
