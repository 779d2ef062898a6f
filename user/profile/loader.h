/* What a profile keeps from one recording to the next while it is being built. */
#pragma once

#include "base/regex.h"
#include "base/strtab.h"
#include "profile/activities.h"
#include "profile/coverage.h"
#include "profile/tallies.h"
#include "profile/waits.h"

/* Sampled and ledger time each stop here, so that no sum of them overflows. */
#define TOTAL_TIME_MAX (INT64_MAX / 2)

/* Beside each of the profile's threads. */
struct thread_extra {
    bool ran;
    int64_t last_sample_ns;
};

struct profile_loader {
    struct strtab texts;
    struct map frames, children, modules, hosts, processes, threads; /* to indexes */
    struct map signatures; /* the first that was seen for a function's name, place and line */
    struct map builds;     /* a build-id to the first path that had it */
    size_t labelled;       /* how many frames there were when they last got labels */
    struct map losses, notes;
    struct map host_ends; /* how far each host's recordings have reached */
    ARRAY(struct thread_extra) extras;
    ARRAY(uint32_t) path; /* scratch */
    uint32_t state_frames[STATE_COUNT];
    uint32_t ending_frames[ENDING_COUNT]; /* plus 1; 0 until they are needed */
    struct tallies tallies;

    struct regex *comm, *cgroup; /* or NULL */
    struct activities *activities;
    struct wait_rules waits;
    struct patterns callbacks;      /* of event loops */
    struct map task_labels, stalls; /* to indexes plus 1 */

    /* A first pass, which only finds the threads that ran. */
    bool probing;
    bool out_of_order, has_thinned;
    bool lost_a_file;  /* from a folder, between listing it and reading it */
    bool may_lack_end; /* the window reaches what an unfinished recording has yet to tell */
    int64_t sampled_ns, ledger_ns;

    /* For the remarks. */
    ARRAY(struct profile_remark) notes_in_order;
    struct strtab remarks; /* their text, made anew at each review */
    struct coverage coverage;
    double lost_anywhere_ns; /* also outside the view */
    int64_t rows_anywhere;   /* of samples, likewise */
    int64_t lost_rows, widest_tick_ns, bad_rows, overflowed_rows;
    double variance[STATE_COUNT]; /* of the sampled time */
    bool cut_short, has_script;   /* in a language that the view keeps */
    struct error last_skipped;    /* why a file in a folder was left out */

    /* When following. */
    char *path_followed;
    struct source *followed;
};

/* Interns the text. NULL without memory. */
const char *profile_format(struct profile *profile, const char *format, ...) PRINTF_LIKE(2);
