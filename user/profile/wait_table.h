/* A profile's waits, grouped by where in the program they were, and the longest single ones. */
#pragma once

#include "profile/sites.h"
#include "profile/tallies.h"

#define SITE_CHAIN_LENGTH 6
#define WAIT_PARTS 3

/* Frames, innermost first, and then PROFILE_NONE. */
struct site_chain {
    uint32_t frames[SITE_CHAIN_LENGTH];
};

struct wait_site {
    struct site_chain chain; /* the program's own functions */
    uint32_t call;    /* the library's function that the first of them called, or PROFILE_NONE */
    uint32_t process; /* its node, or PROFILE_ROOT */
    uint8_t runnable, wait_class;
    uint16_t never_ran;
};

/* Frames. `first` is what the wait came down to at once, and `last` where `function` was found. */
struct wait_cause {
    uint32_t first, last, function; /* the function may be PROFILE_NONE */
    bool among_others;              /* other threads were in that function too */
};

struct wait_part {
    int64_t ns; /* 0 if it is unused */
    union {
        uint32_t object;
        struct wait_cause cause;
        struct {
            uint32_t frame;
            struct site_chain chain;
        } waker;
    };
};

struct wait_group {
    struct wait_site site;
    int64_t ns;
    /* By the count of waits, not by their time. The lengths are right to 3%, or 0 if unknown. */
    double count;
    int64_t median_ns, p99_ns, longest_ns;
    bool estimated; /* some are short waits, of which only a sample was seen */
    bool idle;      /* as far as one can tell, these threads are waiting for work */
    struct wait_part objects[WAIT_PARTS], causes[WAIT_PARTS],
        wakers[WAIT_PARTS]; /* largest first */
};

struct listed_wait {
    struct long_wait wait;
    struct wait_site site;
    bool idle;
};

/* In both lists, idle threads come last, and otherwise the most time first. */
struct wait_table {
    ARRAY(struct wait_group) groups;
    ARRAY(struct listed_wait) longest;
};

/* Fills a zeroed table, which is empty with view.stacks_only. Returns 0 or -ENOMEM. */
int wait_table_make(const struct profile *profile, const struct call_site *sites,
                    struct wait_table *table);
void wait_table_free(struct wait_table *table);

/* Its class, "runqueue", or "several" where the view has merged different ones. */
const char *wait_site_class(const struct wait_site *site);
