/*
 * What a language's runtime may tell the pipeline, and the table of runtimes. Any stage may include
 * this file, and knows a runtime only by its row. docs/architecture.md says how to add one.
 */
#pragma once

#include "states.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The stages' own types, which hooks pass through. */
struct answer;
struct candidate;
struct census;
struct elf_file;
struct elf_sections;
struct image;
struct merged_stack;
struct native_stack;
struct rule;
struct services;
struct snapshot;
struct step;
struct task;

/* What a runtime says of a frame's caller. The unwinder asks again after one that it can't believe.
 */
enum step_result {
    STEP_NOT_MINE,
    STEP_CALLER,    /* the runtime vouches for it */
    STEP_IF_CALL,   /* to be believed if it follows a call */
    STEP_IF_CALLED, /* and this if the call is of the frame's own function */
    STEP_NEXT,      /* nothing this time, but ask again */
    STEP_LAST,      /* there is none */
    STEP_LOST,      /* it can't be found, and must not be guessed */
};

/* A process image in which a runtime's binary is mapped. All is borrowed for the call. */
struct host {
    const struct image *image;
    uint32_t pid;
    void *program; /* from `recognise`; it outlasts the host */
    uint64_t bias; /* what to add to the binary's own addresses */
};

/*
 * For a runtime whose frames are found in a running process. It has a `state` for the recorder, a
 * `program` for each binary that holds it, and a `guest` for each image that maps such a binary.
 * residents.c keeps those, and drops a guest that has gone unused for a minute.
 *
 * The reader thread calls the hooks, so they read a target only through process/memory.h and
 * process/elf_file.h. Those that return an int can fail with -ENOMEM. Only `recognise` and `enter`
 * are needed: free() stands in for `close`, `forget` or `leave`, and without `open` the state is
 * the struct services.
 */
struct process_hooks {
    int (*open)(const struct services *services, void **state); /* borrows the services */
    void (*close)(void *state);
    /* Drops what no snapshot taken after `time_ns` can need. Called about once a second. */
    void (*expire)(void *state, int64_t time_ns);

    const char *export; /* part of the name of a dynamic symbol that `recognise` looks for */
    int (*recognise)(const struct candidate *candidate, void **program); /* NULL for most */
    void (*forget)(void *program);

    int (*enter)(void *state, const struct host *host, void **guest);
    void (*leave)(void *guest);

    /* The runtime's row in bpf/runtimes/walker_table.h, or 0. */
    unsigned walker;
    /* The walker's struct NAME_process. Asked again, now and then, while it is NULL. */
    const void *(*walker_settings)(void *guest);
    int (*receive)(void *state, const void *note, size_t size);

    /* Finds the caller of a frame that has no unwind rules, or that may be on another stack. */
    enum step_result (*step)(void *guest, struct step *step);
    /* Whether what the steps relied on still holds. If not, the stack is unwound once more. */
    bool (*confirm)(void *guest, const struct snapshot *snapshot);

    /*
     * Puts the language's frames among the native ones. Returns 1 after refilling `out`, which may
     * borrow from the runtime until the next snapshot; or 0 to leave the stack as it is.
     */
    int (*merge)(void *guest, const struct snapshot *snapshot, const struct native_stack *native,
                 struct merged_stack *out);

    /*
     * For a runtime with tasks; see runtimes/tasks.h. The first adds some of those that are on no
     * thread. The second follows `merge`, and returns 1 after filling a zeroed task if the thread
     * was running one, or an event loop whose turn it can tell.
     */
    int (*list_tasks)(void *guest, struct census *census);
    int (*running_task)(void *guest, struct census *census, const struct snapshot *snapshot,
                        const struct native_stack *native, const struct merged_stack *stack,
                        struct task *out);

    /* These write what users would call it, or leave `out` empty. `name` is the kernel's. */
    void (*process_title)(const char *name, const char *arguments, char *out, size_t size);
    /* Asked just after the snapshot has been unwound. */
    void (*thread_title)(void *guest, const struct snapshot *snapshot, char *out, size_t size);
};

/*
 * For a runtime whose compiler leaves tables of its own in a file. The unwinder and the symbols'
 * confined child each open them, so the hooks keep no other state, and only read the file.
 */
struct file_hooks {
    const char *what; /* for a warning that they are damaged */
    /* `*out` borrows the file, is freed with free(), and is NULL for most. Returns 0 or -ENOMEM. */
    int (*open)(const struct elf_file *file, const struct elf_sections *sections, void **out);
    /* One unwinding step: fills a zeroed rule if the code is its own. `position` is an enum
     * position. */
    bool (*rule)(const void *tables, uint64_t pc, unsigned position, struct rule *rule,
                 uint64_t *function_start);
    /* Names, lines and inlined calls. Returns 1, 0 if the code isn't its own, or -EBADMSG. */
    int (*describe)(const void *tables, uint64_t address, struct answer *answer);
};

/* Ways in which a language's frames fall short. A recording counts the stacks with each. */
enum script_fault {
    FAULT_TORN,    /* a pointer didn't lead to a frame, so the stack is truncated */
    FAULT_UNNAMED, /* a frame's names were lost */
    FAULT_MISSED,  /* its code was running, but there are no frames of it */
    FAULT_COUNT,
};

/* A language whose functions are frames of a kind of their own. */
struct language {
    const char *id;   /* as recordings and formats have it, in lower case */
    const char *name; /* as sentences have it */
    /* The end of a source file's path, without the folders of libraries. May be NULL. */
    const char *(*short_file)(const char *path);
    /* Whether a function comes with the language, so that a wait is better known by its caller. */
    bool (*is_standard)(const char *name, const char *path);
    struct {
        const char *name, *one, *several; /* the last two follow a count */
    } losses[FAULT_COUNT];
};

/* clang-format off */
#define LANGUAGE(id_, name_) .id = id_, .name = name_, .losses = {                                \
    [FAULT_TORN] = {id_ "_torn",                                                                  \
        name_ " stack is truncated at a pointer that led to no frame",                            \
        name_ " stacks are truncated at a pointer that led to no frame"},                         \
    [FAULT_UNNAMED] = {id_ "_unnamed",                                                            \
        name_ " stack has a frame whose name couldn't be read or kept",                           \
        name_ " stacks have a frame whose name couldn't be read or kept"},                        \
    [FAULT_MISSED] = {id_ "_missed",                                                              \
        "stack lacks its " name_ " frames, as when the interpreter had only just started",        \
        "stacks lack their " name_ " frames, as when the interpreter had only just started"}}
/* clang-format on */

#define IN_STATE(state) (1U << (state))
#define RUNNABLE (IN_STATE(STATE_CPU) | IN_STATE(STATE_RUNQUEUE))
#define BLOCKED (IN_STATE(STATE_SLEEP) | IN_STATE(STATE_UNINTERRUPTIBLE))
#define ANY_STATE (RUNNABLE | BLOCKED)

/*
 * A sample counts if it meets every part that isn't NULL; profile/patterns.h describes the lists.
 * Rules for helper threads take only RUNNABLE time, since a parked helper is not at work.
 */
struct activity_rule {
    const char *activity;
    unsigned states;
    const char *frames;     /* one of these is in its stack */
    const char *and_frames; /* and so is one of these */
    const char *unless;     /* none of these is */
    const char *threads;    /* its thread has one of these names */
};

/*
 * The functions that say why a thread is on a futex, as lists for profile/patterns.h that are
 * matched against a frame's label. Of several in a stack the outermost counts, unless the program's
 * own code runs under it.
 */
struct runtime_waits {
    const char *lock, *condition, *join, *timer;
    bool on_conditions; /* it builds them all from the C library's conditions and semaphores */
    bool waits_in_poll; /* any of them may be in poll() instead, to watch for signals too */
    bool bare_is_lock;  /* a futex directly under its program's frames is a lock */
};

/* Lists for profile/patterns.h, matched against a frame's label. */
struct runtime_tasks {
    const char *library;   /* what a task waits through: the place of its wait is further out */
    const char *callbacks; /* an event loop's functions: a language's code under one holds it up */
};

enum runtime_frames {
    FRAMES_READ,     /* its programs' functions are in the stacks */
    FRAMES_FROM_MAP, /* they are, as generated code, and only its perf map or jitdump names them */
    FRAMES_UNREAD,   /* the stacks show only the interpreter */
};

#define UNREAD(name)                                                                             \
    .frames = FRAMES_UNREAD, .warning = "dwell can't read " name                                 \
                                        "'s frames, so its stacks show the interpreter and not " \
                                        "the program's own functions"

/* Lists end with a zeroed item, and any pointer may be NULL. */
struct runtime {
    const struct language *language;
    const struct process_hooks *process;
    const struct file_hooks *file;

    /* The rest is for reports, which know a runtime by its language or by its own code's frames. */
    const struct activity_rule *activities;
    const char *files[7];     /* shell patterns for the base names of its binaries */
    const char *functions[4]; /* how names start in its code, for where it is linked in */
    /* Whether a compiled function is of its standard library, or of a dependency. May be NULL. */
    bool (*is_library)(const char *name, const char *file);
    enum runtime_frames frames;
    const char *warning;        /* unless FRAMES_READ: what is missing, and any remedy */
    const char *own_stop;       /* why unwinding stops under its own code */
    const char *generated_stop; /* why it stops in, or skips, the code that it generates */
    const char *skip_cause;     /* why it skips frames where it can read them */
    bool stops_lose_nothing;    /* its programs' frames are all there even then */
    struct runtime_waits waits;
    struct runtime_tasks tasks;
};

/* A bit for each row of the table. Of several, the first counts. */
typedef uint32_t runtime_set;

#define RUNTIME_MAX 32

/* Those that a frame belongs to. `path` may be a process's name. */
runtime_set runtimes_of_file(const char *path);
runtime_set runtimes_of_function(const char *name);

/* Those of a set whose programs' functions appear in this way. */
runtime_set runtimes_with_frames(runtime_set set, enum runtime_frames frames);

/* The first of a set. For an empty one, or a bit past the table's end, a row that says nothing. */
const struct runtime *runtime_first(runtime_set set);

/* The one whose language has this id, or none. */
runtime_set runtimes_of_language(const char *id);

/* The table, which ends with NULL. */
extern const struct runtime *const runtime_table[];

/* By DWELL_NO_RUNTIMES in the environment: no process is followed, and no walker is loaded. */
bool runtimes_are_off(void);

/* The tables that some runtime has in one file. A zeroed one has none; free() frees `tables`. */
struct own_tables {
    const struct file_hooks *hooks;
    void *tables;
};

/* Returns 0 or -ENOMEM. */
int own_tables_open(struct own_tables *own, const struct elf_file *file,
                    const struct elf_sections *sections);
