/*
 * Makes profiles, which model.h describes. Each line here uses only those below it:
 *
 *   load.c, follow.c            choose what to read, and when
 *   plan.c                      finds the recordings, and places the window
 *   profile.c                   a profile's life
 *   source.c                    reads one recording's rows
 *   samples.c                   counts its samples
 *   explain.c, critical.c       find the causes of a wait, and the critical path
 *   cause_frames.c, blame.c     name a cause, and follow one moment to it
 *   history.c, tallies.c        keep samples by thread and lock, and sums by wait
 *   sums.c, quality.c           add up and review what has been read
 *   ledger.c, stacks.c, tree.c  turn rows into times and nodes
 *   threads.c, frames.c         and into threads and frames
 *   tables.h, loader.h          what those keep, of one recording and of all
 *   model.h, view.h
 */
#pragma once

#include "profile/model.h"

/* Finds bad patterns, an empty window and options that clash, before any work. Returns -EINVAL. */
int view_check(const struct view *view, struct error *error);

/*
 * Reads recordings, and folders of them. Returns -ESRCH, with a message that lists what they do
 * hold, if the view's filters or window match nothing, and -ERANGE if it can't have that window.
 */
int profile_load(const char *const *paths, size_t count, const struct view *view,
                 struct profile **out, struct error *error);

void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile, profile_free)

/* Opens one growing recording, ignoring the view's window. It is empty until profile_advance. */
int profile_follow(const char *path, const struct view *view, struct profile **out,
                   struct error *error);

enum profile_step {
    PROFILE_ADD,     /* times are totals so far, and never go down */
    PROFILE_REPLACE, /* times, samples and the window are only what is new; the rest have 0 */
};

/*
 * Reads only what has been committed since the last call. Waits still going on are counted as they
 * pass, and not again when they end. Indexes keep their meaning, though arrays grow and may move,
 * and names and labels may change.
 */
int profile_advance(struct profile *profile, enum profile_step step, struct error *error);

/* An empty profile, for load.c and follow.c to fill. */
int profile_new(const struct view *view, struct profile **out, struct error *error);
