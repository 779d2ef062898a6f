/* Finds the asyncio task or the greenlet that a sample was taken in, and its event loop's turn. */
#pragma once

#include "python/tasks.h"

#define PYTHON_TASK_HINTS 4

/* For one process. */
struct python_running {
    struct python_tasks *tasks; /* borrowed */
    struct map threads;

    /* Where on the C stack a running task's address has been found, from its first frame. */
    uint32_t hints[PYTHON_TASK_HINTS], hint_count;
    int64_t scan_due_ns;
    bool has_copies; /* it has been found there several times over, so a lone address is stale */

    /* The last task that was read, which later samples of the same turn are in too. */
    uint32_t known_tid;
    struct task known;
    struct merged_stack awaiters; /* owns a reference to each frame's code */
};

struct python_sample {
    const struct snapshot *snapshot;
    const struct native_stack *native;
    const struct merged_stack *stack;
    uint32_t switches; /* as in a python_stack */
};

void python_running_init(struct python_running *running, struct python_tasks *tasks);
void python_running_free(struct python_running *running);

/* As the hook. */
int python_running_task(struct python_running *running, struct census *census,
                        const struct python_sample *sample, struct task *out);
