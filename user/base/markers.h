/* The names of frames that stand for no code. Recordings store them. */
#pragma once

/* First frames. */
#define MARKER_TRUNCATED "[truncated]"
#define MARKER_LOST "[lost]"
#define MARKER_WOKEN_BY "[woken by " /* and a name and "]"; starts a waker's stack */
/* Where frame pointers led past callers that keep none. */
#define MARKER_SKIPPED "[skipped frames]"
/* Above a language's frame that native code called. Only views that sum up such code show it. */
#define MARKER_NATIVE "<native>"
/* A runtime's collector, and its global lock. */
#define MARKER_GC "<GC>"
#define MARKER_GIL_WAIT "<GIL wait>"
/* The module of all generated code, and the name of what its runtime hasn't listed. */
#define MARKER_JIT "[JIT code]"
/* Ends the name of the stub through which a function in another file is called. */
#define STUB_ENDING "@plt"

/* Why a stack is under MARKER_TRUNCATED. A recording has it in this byte of that marker's flags. */
#define FUNCTION_STOP_SHIFT 8

enum stop_cause {
    STOP_UNKNOWN = 0,
    STOP_NO_TABLES = 1,  /* in a file's code that has no unwind rules */
    STOP_NO_CALLER = 2,  /* the rules led to none, as on a stack that was switched to */
    STOP_GENERATED = 3,  /* in code that is in no file */
    STOP_UNREADABLE = 4, /* in a file that couldn't be opened */
    STOP_32_BIT = 5,
    STOP_TOO_DEEP = 6,
    STOP_UNMAPPED = 7, /* at an address where no code was known */
    STOP_UNCOPIED = 8, /* the rules point at stack that the snapshot lacks */
    /* The native stack was whole, and the language's wasn't. */
    STOP_SCRIPT_TOO_DEEP = 9,
    STOP_SCRIPT_TORN = 10,
};

#define STOP_CAUSE_COUNT (STOP_SCRIPT_TORN + 1)
