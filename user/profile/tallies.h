/* Sums over the waits at each node of the tree, from which wait_table.c makes its rows. */
#pragma once

#include "base/map.h"
#include "profile/model.h"

#define LONGEST_KEPT 10

enum tally_kind {
    TALLY_LENGTH, /* by a bucket of lengths, 3% wide */
    TALLY_OBJECT, /* by frame */
    TALLY_CAUSE,  /* by the first and the last FRAME_HOLDER or FRAME_ENDING, and a function */
    TALLY_THREAD, /* if it may_be_idle(): by the waiter's tid, and that of its main holder
                   */
    TALLY_WAKER,  /* by the node under which --wakers put it */
};

struct tally_key {
    uint32_t node; /* the wait's state */
    uint16_t kind, never_ran;
    uint32_t by[3];
};

struct wait_tally {
    int64_t ns;
    int64_t longest_ns; /* of the waits, or for TALLY_THREAD the waiter's life in the window */
    double count;
    bool estimated;
};

struct long_wait {
    int64_t time_ns, length_ns;
    const char *thread, *process;
    uint32_t node, tid, pid;
    uint32_t object;   /* a frame, or PROFILE_NONE */
    uint32_t cause[3]; /* as a TALLY_CAUSE's */
    bool never_ran, unended;
};

struct long_waits {
    struct long_wait all[LONGEST_KEPT]; /* the longest first; unused ones have no length */
};

struct tallies {
    struct map sums;    /* by tally_key */
    struct map longest; /* by node */
};

void tallies_init(struct tallies *tallies);
void tallies_free(struct tallies *tallies); /* leaves them empty and usable */

/* These return 0 or -ENOMEM. A `length_ns` of 0 is unknown. */
int tally_time(struct tallies *tallies, struct tally_key key, int64_t ns);
int tally_thread(struct tallies *tallies, struct tally_key key, int64_t ns, int64_t life_ns);
int tally_length(struct tallies *tallies, struct tally_key key, int64_t ns, int64_t length_ns,
                 bool measured);
int tally_long_wait(struct tallies *tallies, const struct long_wait *wait);
