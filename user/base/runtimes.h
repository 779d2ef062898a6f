/*
 * The language runtimes that change what a stack can show: what to tell a user about each, and what
 * its waits mean. Reports know a runtime by the frames of its own code.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum runtime_frames {
    FRAMES_READ,     /* its programs' functions are in the stacks */
    FRAMES_FROM_MAP, /* they are, as generated code, and only its perf map or jitdump names them */
    FRAMES_UNREAD,   /* the stacks show only the interpreter */
};

/*
 * The functions that say why a thread is on a futex, as lists for profile/patterns.h that are
 * matched against a frame's label. Of several in a stack the outermost counts, unless the program's
 * own code runs under it.
 */
struct runtime_waits {
    const char *lock, *condition, *join, *timer;
    bool on_conditions; /* it builds them all from the C library's conditions and semaphores */
    bool bare_is_lock;  /* a futex directly under its program's frames is a lock */
};

/* Lists end with NULL, and any text may be NULL. */
struct runtime {
    const char *files[7];     /* shell patterns for the base names of its binaries */
    const char *functions[4]; /* how names start in its code, for where it is linked in */
    enum runtime_frames frames;
    const char *warning;        /* unless FRAMES_READ: what is missing, and any remedy */
    const char *own_stop;       /* why unwinding stops under its own code */
    const char *generated_stop; /* why it stops in, or skips, the code that it generates */
    bool stops_lose_nothing;    /* its programs' frames are all there even then */
    struct runtime_waits waits;
};

/* A bit for each row of the table. Of several, the first counts. */
typedef uint16_t runtime_set;

#define RUNTIME_MAX 16

/* Those that a frame belongs to. `path` may be a process's name. */
runtime_set runtimes_of_file(const char *path);
runtime_set runtimes_of_function(const char *name);

/* The one that Python frames come from. */
runtime_set runtimes_of_python(void);

/* Those of a set whose programs' functions appear in this way. */
runtime_set runtimes_with_frames(runtime_set set, enum runtime_frames frames);

/* The first of a set. For an empty one, or a bit past the table's end, a row that says nothing. */
const struct runtime *runtime_first(runtime_set set);
