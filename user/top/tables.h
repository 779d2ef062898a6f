/* Turns a tally into the sorted rows that the user has asked to see. */
#pragma once

#include "export/export.h"
#include "top/tally.h"

#define FILTER_MAX 128

enum thread_sort {
    THREADS_BY_CPU,
    THREADS_BY_RUNQUEUE,
    THREADS_BY_SLEEP,
    THREADS_BY_UNINTERRUPTIBLE,
    THREADS_BY_OFF_CPU,
    THREADS_BY_NAME,
    THREADS_BY_ID,
    THREAD_SORT_COUNT,
};

enum focus_kind {
    FOCUS_NONE,
    FOCUS_THREAD,   /* a thread_line's id */
    FOCUS_FUNCTION, /* a function_line's frame */
};

struct choices {
    enum view_mode mode;
    bool since_start, by_process, hide_idle, no_kernel;
    enum thread_sort thread_sort;
    enum export_sort function_sort;
    /* Parts of names, in either case. The threads' filter narrows the functions' times too. */
    char thread_filter[FILTER_MAX], function_filter[FILTER_MAX];
    enum focus_kind focus; /* whose stacks to list */
    uint32_t focus_id;
};

/* Of the frames that some time is shared among, the one with the most. None if `ns` is 0. */
struct leader {
    uint32_t frame;
    int64_t ns;
};

/* What some waits were mostly on, and mostly held up by. */
struct reasons {
    struct leader object;
    struct leader cause;  /* the holder's function; or without one, the holder or the ending */
    struct leader holder; /* of that function's part */
};

struct thread_line {
    uint32_t id;     /* the index of the thread or, by process, of its process */
    uint32_t number; /* the tid or the pid */
    const char *name, *process;
    struct thread_times times;
    struct leader heaviest; /* by own time */
    struct leader object;   /* of that function's waits */
};

enum side {
    ON_CPU,
    OFF_CPU,
    SIDE_COUNT,
};

struct function_line {
    uint32_t frame; /* PROFILE_NONE for time whose frames are all hidden */
    const char *label;
    bool kernel;
    int64_t self_ns[SIDE_COUNT], total_ns[SIDE_COUNT];
    double share;      /* its own of all on-CPU time, plus that of all off-CPU time */
    size_t last_stack; /* private */
};

struct stack_line {
    uint32_t node; /* one of those that look the same */
    int64_t ns;
    struct reasons reasons;
};

/* Blocked time of one class in one of the program's functions. */
struct wait_line {
    uint32_t frame; /* or PROFILE_NONE */
    enum wait_class wait_class;
    int64_t ns;
    struct reasons reasons;
};

struct tables {
    const struct period *period;
    struct thread_times sum; /* of the rows of `threads` */
    ARRAY(struct thread_line) threads;
    ARRAY(struct function_line) functions;
    ARRAY(struct wait_line) waits;   /* heaviest first */
    ARRAY(struct stack_line) stacks; /* of the focus, heaviest first */
    int64_t stacks_ns;
};

/* Fills zeroed or earlier tables, which borrow from the tally. Returns 0 or -ENOMEM. */
int tables_fill(struct tables *tables, const struct tally *tally, const struct choices *choices);
void tables_free(struct tables *tables);
