/* asyncio's tasks and greenlets: their names, their stacks and why they wait. */
#pragma once

#include "python/asyncio.h"
#include "python/greenlets.h"
#include "runtimes/stamped.h"

#define PYTHON_TASK_HINTS 4

/* For one process. */
struct python_tasks {
    struct memory *memory; /* borrowed */
    struct python_heap heap;
    int64_t types_due_ns, search_due_ns;
    struct python_asyncio asyncio;
    struct python_greenlets greenlets;
    struct stamped_cache codes;
    struct merged_stack stack;

    /* Where on the C stack a running task's address has been found, from its first frame. */
    uint32_t hints[PYTHON_TASK_HINTS], hint_count;
    int64_t scan_due_ns;
};

/* Borrows the process. */
void python_tasks_init(struct python_tasks *tasks, const struct python_process *process,
                       struct memory *memory);
void python_tasks_free(struct python_tasks *tasks);

/* As the hooks. */
int python_tasks_list(struct python_tasks *tasks, struct census *census);
int python_tasks_running(struct python_tasks *tasks, struct census *census,
                         const struct snapshot *snapshot, const struct native_stack *native,
                         const struct merged_stack *stack, struct task *out);
