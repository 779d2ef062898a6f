/*
 * A source is one recording, with tables that turn its ids into the profile's indexes. Functions
 * that take one and return an int return 0 or -ENOMEM.
 */
#pragma once

#include "profile/activities.h"
#include "profile/coverage.h"
#include "profile/waits.h"
#include "store/reader.h"

struct source_process {
    const char *name, *comm, *command, *cgroup, *cgroup_title; /* NULL if the row is missing */
    uint32_t pid, parent_pid;
    uint32_t index; /* in the profile, plus 1; 0 until a thread needs it */
};

/* How a thread is named as another's holder. */
enum holder_naming {
    HOLDER_SIBLING,
    HOLDER_STRANGER, /* in another process */
    HOLDER_NAMESAKE, /* in another process of the same name */
    HOLDER_NAMINGS,
};

struct source_thread {
    bool known, kept;
    bool chosen;      /* by the view's filters; with --critical-path, others are kept too */
    bool ran;         /* in this recording's part of the window */
    uint32_t index;   /* in the profile, plus 1; 0 until it is first kept */
    uint32_t root;    /* the node that its stacks hang from, or PROFILE_NONE until it is needed */
    uint32_t cuts[2]; /* its slices that the window cuts, as indexes plus 1 */
    uint64_t rules;
    /* These are known of every thread, since any may be a cause. */
    const char *name, *comm;
    uint32_t process, tid, creator_tid;
    uint32_t holder_frames[2][HOLDER_NAMINGS]; /* plus 1; by whether it is contention */
    int64_t born_ns, ended_ns;                 /* by its ledger; both 0 without one */
    /* What was counted of a wait while it was going on, and must not be counted again. */
    int64_t counted_until_ns, counted_ns[STATE_COUNT];
};

struct source_task {
    struct source_thread lane; /* only with view.tasks */
    uint32_t base, awaiters, labels;
};

/* A thread's latest samples that may all be of one turn of an event loop. */
struct source_run {
    uint64_t turn;
    int64_t cpu_ns;
    uint32_t samples, kept, halvings;
    uint32_t nodes[16]; /* of samples that are spread evenly over it */
};

struct source_function {
    const char *name, *file; /* NULL if the row is missing */
    const char *signature, *unit;
    const char *language; /* the id of a FUNCTION_SCRIPT's, or "" */
    enum function_kind kind;
    uint32_t module, first_line;
    uint32_t frame; /* without a line, or PROFILE_NONE until it is needed */
    bool unnamed, inlined, builtin, followed;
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
    uint32_t own;             /* the frame that people know it by, plus 1; 0 until it is needed */
    int64_t ns[SIDES_OF_CPU]; /* sampled since the last source_weigh_frames */
    struct activity_marks marks;
    uint32_t parent, function, line;
};

struct source_cause {
    const char *object, *outsider; /* NULL if the row is missing */
    enum object_kind kind;
    enum wait_ending ending;
    /* Plus 1; 0 until they are needed. An object's depends on the wait's class. */
    uint32_t object_frame, object_class, outsider_frames[2];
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
    /* The tids that a critical path ends and begins in. If the first is 0, the view chooses. */
    uint32_t path_last_tid, path_first_tid;

    ARRAY(struct source_process) processes;
    ARRAY(struct source_thread) threads;
    ARRAY(uint32_t) modules; /* indexes plus 1 */
    ARRAY(struct source_function) functions;
    ARRAY(struct source_stack) stacks; /* the first is the empty stack */
    struct source_stack lost;          /* stands in for missing ones */
    bool renamed;                      /* a function has changed since its stacks were read */
    struct map placed;                 /* a root and a stack to their node */
    ARRAY(struct cut_slice) cuts;
    ARRAY(struct source_cause) causes;
    struct history *history; /* NULL if the view needs none */
    ARRAY(struct source_task) tasks;
    ARRAY(struct source_run) runs; /* by thread */
    ARRAY(uint32_t) callbacks;     /* by stack; see stalls.c */
};
