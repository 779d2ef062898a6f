/*
 * The comparison of two profiles: one call tree that holds both, matched by name, and its
 * functions and paths ranked by how they changed. docs/diff.md gives the method.
 */
#pragma once

#include "base/strtab.h"
#include "profile/profile.h"

enum diff_side {
    BEFORE,
    AFTER,
    SIDE_COUNT,
};

enum diff_kind {
    DIFF_CPU,
    DIFF_BLOCKED,
    DIFF_QUEUED, /* never significant, since it depends on what else the machine was doing */
    DIFF_KIND_COUNT,
};

struct diff_options {
    const char *names[SIDE_COUNT];
    bool normalise;   /* scale AFTER to BEFORE's duration */
    double threshold; /* the percentage by which runs are taken to differ anyway */
};

/* Sums over samples. */
struct diff_time {
    double ns[SIDE_COUNT];
    double variance;      /* of the change, by chance */
    double dependent_ns;  /* of both sides, that of waits that another thread may have ended */
    double foreign_ns;    /* the part of the change that is in foreign nodes */
    uint64_t fingerprint; /* equal for sums of the same samples */
};

struct diff_frame {
    enum frame_kind kind;
    const char *label;
    bool in_library;
};

/* Node 0 is the root, and a parent's index is below its children's. */
struct diff_node {
    uint32_t parent, frame, depth;
    /* The node that its own time counts for: the innermost outside the kernel, or a wait's site. */
    uint32_t owner;
    bool trailing; /* it is, or is under, a wait's state */
    bool foreign;  /* it is, or is under, an interrupt or a preemption: the machine's doing */
    struct diff_time self[DIFF_KIND_COUNT], total[DIFF_KIND_COUNT];
};

/* In the order in which they are listed. */
enum diff_role {
    ROLE_CAUSE,  /* no row above it accounts for its change */
    ROLE_DETAIL, /* its own time changed, under a cause */
    ROLE_RELAY,  /* it only passes on the change of a cause above or below it */
};

struct diff_row {
    uint32_t node;    /* a path's last, or a function's deepest */
    uint32_t callers; /* of a function, how many have just the same samples, and share its row */
    enum diff_kind kind;
    bool self; /* it is without callees */
    struct diff_time time;
    double noise_ns; /* a change must be larger to be significant */
    bool significant;
    enum diff_role role; /* of a function */
};

struct diff_rows {
    ARRAY(struct diff_row) rows; /* the significant ones first, but for relays, which come last */
};

struct diff {
    struct diff_options options;
    const struct profile *profiles[SIDE_COUNT];
    double scale[SIDE_COUNT]; /* that times have been multiplied by */
    ARRAY(struct diff_frame) frames;
    ARRAY(struct diff_node) nodes;
    struct diff_rows functions, paths;
    double deviations;      /* standard ones that chance may reach, given so many comparisons */
    const char *remarks[4]; /* on the comparison itself */
    size_t remark_count;

    struct strtab labels; /* private */
};

/* A recording's duration; or for a file that has none, its total. */
double diff_length(const struct diff *diff, enum diff_side side);

/* Exact time from the ledger, or the total of a file that has none; scaled. */
double diff_ledger_ns(const struct diff *diff, enum diff_side side, enum diff_kind kind);

enum diff_kind diff_kind_of(enum thread_state state);
const char *diff_kind_name(enum diff_kind kind);
/* That, or what another profiler's files measure. */
const char *diff_measure(const struct diff *diff, enum diff_kind kind);

/* How likely a user is to go and look at a frame, from 0 to DIFF_INTEREST_MAX. */
int diff_interest(const struct diff *diff, uint32_t frame);
#define DIFF_INTEREST_MAX 5

static inline double diff_change(const struct diff_time *time)
{
    return time->ns[AFTER] - time->ns[BEFORE];
}

static inline void diff_time_add(struct diff_time *sum, const struct diff_time *part)
{
    sum->ns[BEFORE] += part->ns[BEFORE];
    sum->ns[AFTER] += part->ns[AFTER];
    sum->variance += part->variance;
    sum->dependent_ns += part->dependent_ns;
    sum->foreign_ns += part->foreign_ns;
    sum->fingerprint += part->fingerprint;
}
