/* What one walk has read of tasks, for the reader to name. It lies in a census's scratch space. */
#pragma once

#include "python/objects.h"
#include "runtimes/tasks.h"

#define PYTHON_TASK_DEPTH 128
#define PYTHON_MAX_READINGS ((size_t)4 * CENSUS_PLACES)
#define PYTHON_MAX_NEWCOMERS ((size_t)1 << 18)
#define NO_READING UINT32_MAX

struct python_task_frame {
    uint64_t code;       /* the object's address */
    int32_t instruction; /* as in a python_frame */
};

/* The innermost part of a suspended greenlet's. */
struct python_c_stack {
    uint64_t address, size;
    uint64_t words[384];
};

struct python_reading {
    uint64_t address;
    double count; /* how many tasks it stands for; 0 if it was read only for awaiting another */
    bool is_ready, is_running, awaits_task, is_greenlet;
    bool has_zero_argument;      /* the first of a greenlet's innermost frame is the number 0 */
    bool lacks_start, lacks_end; /* of its frames */
    char name[PYTHON_SHORT_TEXT];
    uint32_t awaiter; /* an index, or NO_READING */
    uint64_t lead;    /* the object through which that was found */
    uint32_t depth;
    struct python_task_frame frames[PYTHON_TASK_DEPTH]; /* outermost first */
    struct python_c_stack c_stack;
};

struct python_readings {
    struct python_heap *heap;
    uint64_t random;
    bool has_tasks, is_partial;
    size_t count, unread;
    struct python_reading all[PYTHON_MAX_READINGS];
};

enum python_outcome {
    READ_NOTHING, /* no live task is there */
    READ_TORN,
    READ_WHOLE,
};
