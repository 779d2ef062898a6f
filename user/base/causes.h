/* What a wait was on, and what ended it. Recordings store these numbers. */
#pragma once

/* Linux gives clients their ports from here up, unless it is told otherwise. */
#define FIRST_PASSING_PORT 32768

enum object_kind {
    OBJECT_NONE = 0,
    OBJECT_FILE = 1,
    OBJECT_FILE_LOCK = 2,
    OBJECT_MAPPED_FILE = 3, /* of a page fault */
    OBJECT_SOCKET = 4,
    OBJECT_LISTENER = 5,
    OBJECT_PIPE = 6,
    OBJECT_FUTEX = 7, /* its name is a symbol or an address; the stack says what it stands for */
    OBJECT_CHILD = 8,
    OBJECT_OTHER = 9, /* such as an epoll set */
};

#define OBJECT_KIND_COUNT (OBJECT_OTHER + 1)

/* For time in the run queue, the two kinds of thread are what had the CPU. */
enum wait_ending {
    ENDING_UNKNOWN = 0,
    ENDING_THREAD = 1,   /* of the recording */
    ENDING_OUTSIDER = 2, /* any other thread */
    ENDING_TIMER = 3,
    ENDING_DISK = 4,
    ENDING_NETWORK = 5,
    ENDING_INTERRUPT = 6, /* any other */
    ENDING_THROTTLED = 7,
    ENDING_IDLE_CPU = 8,
    ENDING_UNFINISHED = 9, /* the recording ended first */
    ENDING_ALARM = 10,     /* a timer's signal, which only interrupts a wait */
};

#define ENDING_COUNT (ENDING_ALARM + 1)
