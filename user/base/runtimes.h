/*
 * The language runtimes that change what a stack can show, and what to tell a user about each. The
 * recorder and the reports both know a runtime by the frames of its own code.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum runtime_frames {
    FRAMES_READ,     /* its programs' functions are in the stacks */
    FRAMES_FROM_MAP, /* they are, as generated code, and only its perf map or jitdump names them */
    FRAMES_UNREAD,   /* the stacks show only the interpreter */
};

/* Lists end with NULL, and any text may be NULL. */
struct runtime {
    const char *files[7];     /* shell patterns for the base names of its binaries */
    const char *functions[4]; /* how names start in its code, for where it is linked in */
    enum runtime_frames frames;
    const char *warning;        /* unless FRAMES_READ: what is missing, and any remedy */
    const char *map_at_exit;    /* the option with which it writes its map only as it ends */
    const char *own_stop;       /* why unwinding stops under its own code */
    const char *generated_stop; /* why it stops in, or skips, the code that it generates */
    bool stops_lose_nothing;    /* its programs' frames are all there even then */
    bool locks_on_conditions;   /* it builds its locks and sleeps from the C library's conditions */
};

/* A bit for each row of the table. Of several, the first counts. */
typedef uint16_t runtime_set;

#define RUNTIME_MAX 16

/* Those that a frame belongs to. `path` may be a process's name. */
runtime_set runtimes_of_file(const char *path);
runtime_set runtimes_of_function(const char *name);

/* The one that Python frames come from. */
runtime_set runtimes_of_python(void);

/* Those for which a command line holds `map_at_exit`. */
runtime_set runtimes_mapped_at_exit(const char *command);

/* Those of a set that aren't FRAMES_READ. */
runtime_set runtimes_unread(runtime_set set);

/* The first of a set. For an empty one, a row that says nothing. */
const struct runtime *runtime_first(runtime_set set);
