/*
 * What the files that build a profile share. A source is one recording, with tables that turn its
 * ids into the profile's indexes. Functions that return an int return 0 or -ENOMEM.
 */
#pragma once

#include "base/strtab.h"
#include "profile/activities.h"
#include "profile/coverage.h"
#include "profile/waits.h"
#include "store/reader.h"

#include <regex.h>

/* Sampled and ledger time each stop here, so that no sum of them overflows. */
#define TOTAL_TIME_MAX (INT64_MAX / 2)

struct source_process {
    const char *name, *comm, *command, *cgroup; /* NULL if the row is missing */
    uint32_t pid;
    uint32_t index; /* in the profile, plus 1; 0 until a thread needs it */
};

struct source_thread {
    bool known, kept;
    bool ran;         /* in this recording's part of the window */
    uint32_t index;   /* in the profile, plus 1; 0 until it is first kept */
    uint32_t root;    /* the node that its stacks hang from, or PROFILE_NONE until it is needed */
    uint32_t cuts[2]; /* its slices that the window cuts, as indexes plus 1 */
    uint64_t rules;
    /* What was counted of a wait while it was going on, and must not be counted again. */
    int64_t counted_until_ns, counted_ns[STATE_COUNT];
};

struct source_function {
    const char *name, *file; /* NULL if the row is missing */
    const char *signature, *unit;
    const char *language; /* the id of a FUNCTION_SCRIPT's, or "" */
    enum function_kind kind;
    uint32_t module, first_line;
    uint32_t frame; /* without a line, or PROFILE_NONE until it is needed */
    bool unnamed, builtin;
    bool kept_script;         /* it is of a language that the view keeps */
    bool generated, plumbing; /* it is in no file; it only enters or leaves an interrupt */
    uint8_t stop;             /* of a MARKER_TRUNCATED */
    runtime_set runtimes;
    struct wait_signs wait;
    struct activity_marks marks;
};

struct source_stack {
    /* Its node under the first root that it was seen with; other roots go through `placed`. */
    uint32_t root, node;
    uint32_t leaves[STATE_COUNT]; /* that node's child for each state, or 0 */
    struct stack_traits traits;
    struct wait_signs wait;
    uint32_t shown;           /* itself, less any interrupt plumbing that it ends in */
    uint32_t first;           /* its outermost stack */
    int64_t ns[SIDES_OF_CPU]; /* sampled since the last source_weigh_frames */
    struct activity_marks marks;
    uint32_t parent, function, line;
};

/* A ledger slice that the window cuts, and the measured waits that lie in it. */
struct cut_slice {
    struct ledger_row row;
    int64_t measured_ns[STATE_COUNT], measured_inside_ns[STATE_COUNT];
};

struct source {
    struct profile *profile;
    struct store_info info;
    struct store_cursor cursor;
    int64_t offset_ns;      /* of its start, on the profile's clock */
    int64_t from_ns, to_ns; /* the window, on its own clock */
    const char *host;

    ARRAY(struct source_process) processes;
    ARRAY(struct source_thread) threads;
    ARRAY(uint32_t) modules; /* indexes plus 1 */
    ARRAY(struct source_function) functions;
    ARRAY(struct source_stack) stacks; /* the first is the empty stack */
    struct source_stack lost;          /* stands in for missing ones */
    bool renamed;                      /* a function has changed since its stacks were read */
    struct map placed;                 /* a root and a stack to their node */
    ARRAY(struct cut_slice) cuts;
};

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

    regex_t comm;
    bool has_comm;
    struct activities *activities;
    struct wait_rules waits;

    /* A first pass, which only finds the threads that ran. */
    bool probing;
    bool out_of_order;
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

/* view.c */
int view_compile_comm(const struct view *view, regex_t *regex, struct error *error);

/* profile.c */
int profile_new(const struct view *view, struct profile **out, struct error *error);
const char *profile_format(struct profile *profile, const char *format, ...) PRINTF_LIKE(2);
void profile_clear_times(struct profile *profile);
void profile_add_up(struct profile *profile);
int profile_drop_unused_threads(struct profile *profile);

/* source.c */
struct source *source_new(struct profile *profile);
void source_free(struct source *source);
DEFINE_CLEANUP(struct source, source_free)
int source_read(struct source *source, struct store_reader *reader);

/* threads.c */
int source_take_process(void *context, const struct process_row *row);
int source_take_thread(void *context, const struct thread_row *row);
/* NULL if the view leaves it out, or if it is missing, which counts as a bad row. */
struct source_thread *source_thread(struct source *source, uint32_t id);
bool source_hides(const struct source *source, const struct source_thread *thread);

/* ledger.c */
int source_take_ledger(void *context, const struct ledger_row *row);
int source_take_ongoing_ledger(struct source *source, const struct ongoing_row *row);
void source_note_wait(struct source *source, const struct source_thread *thread,
                      const struct sample_row *row);
int source_settle_cuts(struct source *source);

/* stacks.c */
int source_take_module(void *context, const struct module_row *row);
int source_take_function(void *context, const struct function_row *row);
int source_take_stack(void *context, const struct stack_row *row);
void source_judge_stacks(struct source *source);
void source_weigh_frames(struct source *source);

/* frames.c; those that return an index return PROFILE_NONE without memory. */
uint32_t frame_named(struct profile *profile, enum frame_kind kind, const char *name);
uint32_t frame_of_function(struct profile *profile, const struct source_function *function,
                           uint32_t line);
const char *function_label(const struct source_function *function, uint32_t line, char *out,
                           size_t size);
int frames_label(struct profile *profile);

/* tree.c; the node that has a sample's time, or PROFILE_NONE without memory. */
uint32_t tree_place(struct source *source, struct source_thread *thread, struct source_stack *stack,
                    enum thread_state state);
uint32_t tree_place_waker(struct source *source, uint32_t wait, uint32_t waker);

/* loss_review.c */
int quality_add_loss(struct profile *profile, const struct loss_row *row);
void losses_count_samples(struct profile *profile);
void losses_review(struct review *review);

/* quality.c */
int quality_review(struct profile *profile);

/* mismatch.c; returns -ESRCH. `everything` is the same recordings with no filter. */
int explain_mismatch(const struct view *view, const struct profile *everything,
                     struct error *error);
