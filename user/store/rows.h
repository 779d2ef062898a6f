/*
 * What a recording holds, a struct a table; docs/recording.md describes the file. Ids count from 1,
 * and 0 means none. Times are on the recording's clock, which starts at 0 and stops while paused.
 */
#pragma once

#include "base/causes.h"
#include "base/markers.h"
#include "base/origin.h"
#include "states.h"

#include <stdbool.h>
#include <stdint.h>

#define STORE_APPLICATION_ID 0x6477656c /* "dwel" */
#define STORE_VERSION 1
#define STORE_ENDING ".dwell"
#define STORE_DEFAULT_PATH "profile" STORE_ENDING

/* Recordings store the numbers in these enums. */
enum function_kind {
    FUNCTION_NATIVE = 0,
    FUNCTION_KERNEL = 1,
    FUNCTION_SCRIPT = 2, /* of an interpreted or JIT-compiled language */
    FUNCTION_MARKER = 3, /* named in base/markers.h */
};

enum function_flag {
    FUNCTION_UNNAMED = 1 << 0, /* its name is only a module and an offset */
    FUNCTION_INLINED = 1 << 1,
    FUNCTION_BUILTIN = 1 << 2,  /* native code, under the name that a language calls it by */
    FUNCTION_FOLLOWED = 1 << 3, /* generated code whose callers were found without a guess */
};

enum sample_flag {
    /* The weight is the wait's own length, from time_ns on. Otherwise it is a statistical one. */
    SAMPLE_MEASURED = 1 << 0,
    SAMPLE_HOLDS_GIL = 1 << 1,
};

/*
 * A sample that was taken in a task has the task's id in its flags' top bits. Those below are 0
 * unless an event loop's turns can be told apart. Then they change from one turn to the next.
 */
#define SAMPLE_TASK_SHIFT 12
#define SAMPLE_TURN_SHIFT 8
#define SAMPLE_TURNS 15U /* also their mask */

/*
 * One image of a process: an exec starts a new row, and new rows for its threads. Here and in a
 * thread, `name` is the kernel's, and `title` is what a language's runtime adds, or "".
 */
struct process_row {
    uint32_t id, pid;
    const char *name, *command, *cgroup, *title;
    const char *container; /* as its runtime names it, or "" */
    uint32_t parent_pid;   /* 0 if it is out of sight */
};

struct thread_row {
    uint32_t id, process, tid;
    const char *name, *title;
    uint32_t creator_tid; /* what made it, or its own tid before an exec; 0 if that wasn't seen */
};

struct module_row {
    uint32_t id;
    const char *path;
    const char *build_id; /* in hex, or "" */
    const char *remedy;   /* for its unnamed functions, or "" */
};

struct function_row {
    uint32_t id;
    enum function_kind kind;
    uint32_t flags, module;
    const char *name;
    const char *file; /* in full, as the program has it; or "" */
    uint32_t first_line;
    const char *language;    /* the id of the one that names it, or "" */
    const char *signature;   /* a C++ function's parameters, or "" */
    const char *unit;        /* the source of a static function that has no first_line, or "" */
    int64_t calls, total_ns; /* only in an origin that has no HOLDS_PATHS */
};

/*
 * A node of the one tree that holds all stacks; its parent, the caller, has a lower id. The frames
 * for a wait's state and for a process or thread are not stored.
 */
struct stack_row {
    uint32_t id, parent, function;
    uint32_t line; /* being executed, or 0 */
};

/* What some waits were on, and what ended them. */
struct cause_row {
    uint32_t id;
    enum object_kind kind;
    enum wait_ending ending;
    const char *object;   /* "" if there is none, or if it is one of too many of its kind */
    const char *outsider; /* the name of an ENDING_OUTSIDER, or "" */
};

/* Rows are in time order within a thread, but for those of lost time. */
struct sample_row {
    uint32_t thread;
    enum thread_state state;
    int64_t time_ns, weight_ns;
    uint32_t flags;
    uint32_t stack;        /* 0 for a stack without frames */
    uint32_t waker;        /* a stack whose first frame is MARKER_WOKEN_BY, or 0 */
    uint32_t waker_thread; /* for ENDING_THREAD, or 0 */
    uint32_t cause;
    uint32_t length_us; /* how long a wait that isn't measured did last, or 0 */
};

/*
 * Exact time over a slice of a thread's life, which ends at start_ns plus the four states. A
 * thread's slices follow each other without gaps. One is about a second long, or else all but
 * its first and last second is a single wait.
 */
struct ledger_row {
    uint32_t thread;
    int64_t start_ns;
    int64_t ns[STATE_COUNT];
    int64_t switches;
};

/*
 * A wait that was still going on at the last commit, so that a sleeper costs no writes. It stands
 * for a measured sample from wait_ns, and a ledger slice from ledger_ns, both up to the recording's
 * duration. A finished recording has none.
 */
struct ongoing_row {
    uint32_t thread;
    enum thread_state state;
    int64_t wait_ns, ledger_ns;
    uint32_t flags, stack, cause;
};

/* Tasks of one process that are alike in all of this. */
struct task_row {
    uint32_t id, process;
    /* In a thread's sample, the task's frames are those past `base`, and go under `awaiters`. */
    uint32_t base, awaiters;
    const char *name;
    const char *labels; /* "key=value&key=value", with %25, %26 and %3D inside them; or "" */
};

/* Time that tasks spent on no thread, within a span: about a second, unless it was thinned. */
struct census_row {
    uint32_t task, stack;
    enum thread_state state; /* STATE_RUNQUEUE if they were ready, or else STATE_SLEEP */
    int64_t time_ns, span_ns, weight_ns;
    int64_t reads;      /* how many readings of a task it rests on */
    const char *reason; /* a wait class, or "" */
};

/* Keys of the meta table. */
#define META_DURATION "duration_ns"
#define META_STARTED "started_unix_ns"
#define META_PAUSED "paused_ns"
#define META_FREQUENCY "frequency_hz"
#define META_FINISHED "finished" /* 1 once dwell has closed the recording */
#define META_TARGET "target"     /* in words: "pid 1234", "the whole system" */
#define META_HOST "host"
#define META_KERNEL "kernel"
#define META_CPUS "cpus"
#define META_HOOK "hook"
#define META_WAKERS "wakers" /* 1 if they were recorded */
#define META_WRITER "dwell_version"
#define META_OWN_CPU "own_cpu_ns"         /* dwell's userspace threads */
#define META_BPF_CPU "bpf_cpu_ns"         /* taking snapshots in the kernel */
#define META_WIDEST_TICK "widest_tick_ns" /* the longest tick that was sampled at */
#define META_THINNED "thinned"            /* how many times */
/* A struct origin. */
#define META_IMPORTED "imported_from"
#define META_MEASURE "measure"
#define META_UNIT "unit"
#define META_HOLDS "holds"

/* A way to lose data, and how often it happened. Only those above 0 have rows. */
struct loss_row {
    const char *name;
    int64_t count;
    const char *meaning; /* words that follow the count in a sentence */
};

/* The loss whose count is of samples; their time is under MARKER_LOST. */
#define LOSS_SAMPLES "samples"
#define LOSS_TASKS "tasks"
