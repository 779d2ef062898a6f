/*
 * The profile: one or more recordings seen through a view. It is all that exporters know. They
 * read its fields and change nothing. Things refer to each other by index. Text is never NULL, is
 * valid UTF-8 without control characters, and lasts as long as the profile.
 *
 * There are two kinds of time. `ledger_ns` is exact, and always has all four states. All other
 * times are sums of the weights of the samples that the view's mode keeps, never rescaled. No sum
 * of them overflows.
 */
#pragma once

#include "base/array.h"
#include "base/causes.h"
#include "base/markers.h"
#include "base/origin.h"
#include "profile/view.h"
#include "runtimes/runtime.h"
#include "states.h"

#define PROFILE_NONE UINT32_MAX
#define PROFILE_ROOT 0 /* the node above every stack; it has no frame and no time of its own */
#define ACTIVITY_MAX 32

/* Stands in where the view leaves a sample no frame at all. */
#define PROFILE_NO_FRAMES "[no frames]"
/* Stands in for time on a critical path in which none of its thread's samples fell. */
#define PROFILE_UNSAMPLED "[too short to sample]"
/* Stands in for the host of a recording that names none. */
#define PROFILE_UNKNOWN_HOST "[unknown host]"
/* Stands for a run of frames that are no language's. */
#define PROFILE_NATIVE "<native>"

enum frame_kind {
    FRAME_NATIVE,
    FRAME_KERNEL,
    FRAME_SCRIPT, /* of an interpreted or JIT-compiled language */
    FRAME_MARKER, /* [truncated], [lost], [no frames], <GC>, <GIL wait>, <native> */
    FRAME_STATE,  /* [sleep], [uninterruptible], [runqueue] */
    FRAME_WAKER,  /* [woken by NAME] */
    FRAME_OBJECT, /* [on NAME] */
    FRAME_HOLDER, /* [held up by THREAD], or [waiting for THREAD] if that is no contention */
    FRAME_ENDING, /* [timer], [disk], [throttled], [unknown cause] and the like */
    FRAME_HOST,   /* the root frames of --by; this one is a host or a cgroup */
    FRAME_PROCESS,
    FRAME_THREAD,
};

enum cpu_side {
    SIDE_ON_CPU,
    SIDE_OFF_CPU,
    SIDES_OF_CPU,
};

/* Why a thread was blocked, from its stack. */
enum wait_class {
    WAIT_NONE, /* it was running or runnable */
    WAIT_LOCK,
    WAIT_CONDITION,
    WAIT_JOIN,
    WAIT_DISK,
    WAIT_NETWORK,
    WAIT_PIPE,
    WAIT_POLL,
    WAIT_TIMER,
    WAIT_CHILD,
    WAIT_PAGE_FAULT,
    WAIT_RECLAIM,
    WAIT_MEMORY_LIMIT,
    WAIT_IO_LIMIT,
    WAIT_OTHER,
    WAIT_CHANNEL, /* this and the next are only for tasks */
    WAIT_TASK,
    WAIT_CLASS_COUNT,
};

/*
 * A function, or with --lines one line of it. Different functions of one kind have different
 * labels. Frames share one if they are the same function in several modules or builds.
 */
struct profile_frame {
    enum frame_kind kind;
    const char *label; /* what to show: "f (a.py:3)", "memcpy"; kernel frames are unmarked */
    const char *brief; /* the name, and only what tells it from other functions of that name */
    const char *name;  /* the bare name */
    const char *signature, *place; /* as in a struct function_identity */
    const char *file;              /* in full, or "" */
    const char *short_file;        /* without the prefix of its language's libraries */
    const char *language;          /* the id of a FRAME_SCRIPT's, or "" */
    uint32_t first_line;
    uint32_t line;           /* 0 without --lines or view.call_sites */
    uint32_t module;         /* or PROFILE_NONE */
    bool unnamed;            /* its name is a module and an offset */
    int64_t calls, total_ns; /* only where the origin has no call paths to work that out from */
    bool inlined;            /* into its caller; only with view.call_sites */
};

struct profile_module {
    const char *path, *build_id, *remedy;
    runtime_set runtimes;            /* those whose code it holds */
    double unnamed_ns[SIDES_OF_CPU]; /* as in a stack_coverage */
};

/*
 * A node of the call tree. A path is: the root frames, the stack, a wait's state and, with
 * --wakers, [woken by NAME] and the waker's stack. With --causes it goes on instead with a
 * FRAME_OBJECT, if there is one, and a FRAME_ENDING or a FRAME_HOLDER. Under a thread of the
 * recording comes its stack, and if it was waiting too, its state and so on again. A parent's index
 * is below its children's.
 */
struct profile_node {
    uint32_t parent, frame; /* PROFILE_NONE in the root */
    uint32_t depth;         /* frames in its path; 0 in the root */
    /* PROFILE_NONE at the end; in no fixed order. */
    uint32_t first_child, next_sibling;
    uint8_t state;      /* of its own time: STATE_CPU unless it is, or is under, a state frame */
    bool in_waker;      /* it is, or is under, a frame_follows_wait(): it is no callee */
    uint8_t wait_class; /* of its own time; also WAIT_NONE if the view has merged several */
    bool has_class;     /* private */
    int64_t self_ns, self_samples;
    int64_t idle_ns; /* of self_ns, that of threads that never ran in their recording's window */
    int64_t total_ns[STATE_COUNT], total_samples; /* with its descendants */
};

/* Where recordings were made. Its times are the sums of its threads', and it may have none. */
struct profile_host {
    const char *name;
    size_t threads;
    int64_t ledger_ns[STATE_COUNT], switches;
    int64_t sampled_ns[STATE_COUNT];
    int64_t wait_ns[WAIT_CLASS_COUNT];
};

/* Here and in a thread, `name` is the one to show: the title if there is one, or else `comm`. */
struct profile_process {
    uint32_t pid;
    const char *name, *command, *cgroup, *host;
    const char *comm; /* the kernel's name for it */
    uint32_t host_index;
    const char *cgroup_title; /* its unit, container or pod, as an operator knows it */
    uint32_t parent_pid;      /* 0 if it is unknown */
};

struct profile_thread {
    uint32_t process, tid;
    const char *name, *comm;
    int64_t start_ns, end_ns; /* of its ledger within the window */
    int64_t ledger_ns[STATE_COUNT], switches;
    int64_t sampled_ns[STATE_COUNT];
    int64_t wait_ns[WAIT_CLASS_COUNT];
    int64_t activity_ns[ACTIVITY_MAX];
};

/*
 * A measured wait lasted from time_ns for weight_ns. Any other sample was taken at time_ns, and
 * its weight may overlap its neighbours' or pass the window's end.
 */
struct profile_sample {
    int64_t time_ns, weight_ns;
    uint32_t thread;
    uint32_t node;         /* whose self_ns has the weight; never the root */
    uint32_t waker;        /* a FRAME_WAKER frame, even without --wakers; or PROFILE_NONE */
    uint32_t waker_thread; /* or PROFILE_NONE, as when the view leaves that thread out */
    uint32_t activities;   /* a bit for each index */
    /* The rest of these are for waits, with or without --causes, and not with view.stacks_only. */
    uint32_t object;     /* a FRAME_OBJECT frame, or PROFILE_NONE */
    uint32_t ended_by;   /* a FRAME_HOLDER or FRAME_ENDING frame, or PROFILE_NONE */
    uint32_t first_link; /* see profile_chain() */
    uint8_t links;
    uint32_t labels; /* of its task: an index into `task_labels` plus 1, or 0 */
    uint8_t state, wait_class;
    bool measured;
    bool ongoing;   /* its wait had not ended when a growing recording was read */
    bool continues; /* --causes has split a wait, and this is not its first piece */
};

/*
 * A step in the chain that explains the most of one wait. The first is about that wait, and each
 * next one about the wait that the last step's thread was itself in.
 */
struct profile_link {
    int64_t start_ns,
        end_ns;        /* of the wait that it is about, as far as that overlaps those before */
    uint32_t object;   /* a FRAME_OBJECT frame, or PROFILE_NONE */
    uint32_t cause;    /* a FRAME_HOLDER or FRAME_ENDING frame */
    uint32_t thread;   /* the holder, if the view keeps it; or PROFILE_NONE */
    uint32_t function; /* the holder's own innermost frame, or PROFILE_NONE if unknown */
    float share;       /* of the first wait, that the whole chain explains */
    uint8_t state;     /* the holder's, if `function` is known */
    bool estimated;    /* `function` is from other, similar waits */
};

/* A piece of a thread's ledger, which ends at start_ns plus the four states. */
struct profile_slice {
    uint32_t thread;
    int64_t start_ns, ns[STATE_COUNT];
};

/* Code that held up an event loop. */
struct profile_stall {
    uint32_t node;     /* of a blocking call, or the deepest that a long computation stayed under */
    int64_t ns, count; /* the count leaves out waits that were too short to be measured */
    int64_t longest_ns, uncounted_ns;
    bool may_be_many; /* a computation that could be short calls, with the loop running between */
};

/* Activities may overlap each other. */
struct profile_activity {
    const char *name;
    int64_t ns;
};

struct profile_span {
    int64_t start_ns, end_ns;
};

/* A way that data was lost, counted over whole recordings. */
struct profile_loss {
    const char *name, *meaning;
    int64_t count;
    const char *warning; /* its remark, if that is a warning; or NULL */
};

/* A sentence on how far to trust the profile. */
struct profile_remark {
    const char *text;
    bool warning; /* it would change a conclusion */
};

/* The sampled time on one side of the CPU, and how good its stacks are. */
struct stack_coverage {
    int64_t ns, complete_ns, lost_ns;
    double frame_ns, unnamed_ns; /* each frame's time added up, and that of those without names */
};

/* These go on from enum stop_cause. Their stacks reach the thread's start, but can't be trusted. */
enum {
    GAP_SKIPPED = STOP_CAUSE_COUNT, /* it holds MARKER_SKIPPED */
    GAP_GUESSED,                    /* frame pointers led through code that nothing describes */
    GAP_COUNT,
};

struct gap_total {
    int64_t samples, ns;
};

struct process_quality {
    const char *name, *host; /* NULL if it has no samples */
    uint32_t pid;
    struct stack_coverage sides[SIDES_OF_CPU];
};

struct profile_quality {
    struct stack_coverage sides[SIDES_OF_CPU];
    ARRAY(struct process_quality) processes; /* not in step with the profile's */
    int64_t samples, complete_samples, truncated_samples, lost_samples;
    int64_t complete_ns, truncated_ns, lost_ns;
    struct gap_total gaps[GAP_COUNT]; /* the truncated ones, by their reason */
    double named_share;               /* of frames, weighted by time; 1 if there are none */
    bool ledger_estimated;            /* the window cuts ledger slices */
    bool unfinished;
    /* Of the sampled waits, unless view.stacks_only. */
    int64_t waited_ns, unknown_cause_ns, estimated_cause_ns, unended_ns;
    ARRAY(struct profile_loss) losses;
    ARRAY(struct profile_remark) remarks; /* in words; these last until the next advance */
};

struct profile {
    struct view view;

    /* Times count from the first recording's start, which was at started_unix_ns. */
    int64_t started_unix_ns;
    int64_t start_ns, end_ns;         /* the window */
    ARRAY(struct profile_span) spans; /* the recorded parts of the window, in order */
    int64_t duration_ns;              /* their sum */

    /* If it is imported, there is no ledger, all weight is under STATE_CPU, and its unit may
     * differ. */
    struct origin origin;
    int64_t tick; /* then, about what one sample weighs; 0 if unknown */

    size_t recordings; /* that were read */
    int64_t frequency_hz, cpus, paused_ns, own_cpu_ns, bpf_cpu_ns;
    const char *target;
    const char *host, *kernel; /* of the last of them */
    bool has_wakers, has_causes;
    bool by_host; /* the view asks for it, or they are of several hosts: name the host with a pid */

    ARRAY(struct profile_module) modules;
    ARRAY(struct profile_frame) frames; /* a few may be in no node */
    ARRAY(struct profile_node) nodes;
    uint32_t max_depth;
    ARRAY(struct profile_host) hosts;
    ARRAY(struct profile_process) processes;
    ARRAY(struct profile_thread) threads;      /* those that the view keeps */
    ARRAY(struct profile_activity) activities; /* built-in ones first, even with no time */

    /* Over all threads. Sampled time by state is the root's total_ns. */
    int64_t ledger_ns[STATE_COUNT], switches;
    int64_t wait_ns[WAIT_CLASS_COUNT];

    /* Only with view.timeline. Threads are interleaved, and each is in time order. */
    ARRAY(struct profile_sample) samples;
    /* What earlier readings counted as `ongoing`, now that its cause is known. It is in no sum. */
    ARRAY(struct profile_sample) revisions;
    ARRAY(struct profile_link) links;
    ARRAY(struct profile_slice) slices;

    bool has_tasks;                  /* in the recordings, whatever the view */
    ARRAY(const char *) task_labels; /* each "key=value&key=value", as in a task_row */
    ARRAY(struct profile_stall) stalls;

    struct profile_quality quality;

    struct profile_loader *loader; /* private */
};

const char *wait_class_name(enum wait_class wait_class);
const char *gap_name(unsigned gap);

static inline const char *state_name(enum thread_state state)
{
    static const char *const names[STATE_COUNT] = {"cpu", "runqueue", "sleep", "uninterruptible"};

    return names[state];
}

/* With view.tasks, a "thread" is the tasks of one name in one process, and states are theirs. */
static inline const char *view_state_name(const struct view *view, enum thread_state state)
{
    static const char *const names[STATE_COUNT] = {"running", "ready", "suspended", "blocked"};

    return view->tasks ? names[state] : state_name(state);
}

static inline enum cpu_side cpu_side_of(enum thread_state state)
{
    return state == STATE_CPU ? SIDE_ON_CPU : SIDE_OFF_CPU;
}

static inline double named_share(const struct stack_coverage *coverage)
{
    return coverage->frame_ns > 0 ? 1 - coverage->unnamed_ns / coverage->frame_ns : 1;
}

static inline int64_t off_cpu_ns(const int64_t ns[STATE_COUNT])
{
    return ns[STATE_RUNQUEUE] + ns[STATE_SLEEP] + ns[STATE_UNINTERRUPTIBLE];
}

static inline int64_t wall_ns(const int64_t ns[STATE_COUNT])
{
    return ns[STATE_CPU] + off_cpu_ns(ns);
}

static inline bool frame_is_root(const struct profile_frame *frame)
{
    return frame->kind == FRAME_HOST || frame->kind == FRAME_PROCESS || frame->kind == FRAME_THREAD;
}

/* Whether the frame starts to say why the wait above it lasted. */
static inline bool frame_follows_wait(const struct profile_frame *frame)
{
    return frame->kind >= FRAME_WAKER && frame->kind <= FRAME_ENDING;
}

/* A wait's chain of causes, `sample->links` long. Pieces of one wait share theirs. */
static inline const struct profile_link *profile_chain(const struct profile *profile,
                                                       const struct profile_sample *sample)
{
    return sample->links ? &profile->links.items[sample->first_link] : NULL;
}
