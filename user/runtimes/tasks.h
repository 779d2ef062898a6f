/*
 * What a runtime says of its tasks: threads of its own, which the kernel doesn't see. A task's time
 * on a thread comes from that thread's samples. The rest comes from censuses, each of which reads a
 * random subset of a process's tasks. docs/tasks.md has the reasons.
 */
#pragma once

#include "process/probe.h"
#include "runtimes/merged.h"

#define TASK_NAME_SIZE 96
#define TASK_LABELS_SIZE 256

/* A census aims to read this many tasks, and looks in no more places for them than the second. */
#define CENSUS_TASKS 32
#define CENSUS_PLACES 256
#define CENSUS_SCRATCH_SIZE ((size_t)12 << 20)
/* A task that changes while it is read is read again, this many times in all. */
#define CENSUS_ATTEMPTS 4

struct task {
    char name[TASK_NAME_SIZE];
    char labels[TASK_LABELS_SIZE]; /* as in a task_row */
    /* Borrowed, and may be NULL. For one on a thread, only the frames of the tasks that await it.
     */
    const struct merged_stack *stack;

    /* Of one that a census found. */
    const char *reason; /* the static name of a wait class; NULL if it is ready to run */
    double count;       /* how many tasks it stands for */

    /* Of one on a thread. */
    size_t outer_frames; /* the thread's frames that lie outside it */
    /*
     * Goes up by one if the thread's event loop has started other code since the last sample; 0
     * without a loop. A callback that is no task has only this, and no name.
     */
    uint32_t turn;
};

struct census {
    struct probe probe;
    void *scratch; /* CENSUS_SCRATCH_SIZE bytes for a hook to use */
    uint64_t random;
    bool is_over_budget; /* a hook should read no more than it must */
    bool is_still;       /* the process hasn't run since its last census */

    /* These can fail only for lack of memory. The stack lasts until the next call. */
    int (*add)(struct census *census, const struct task *task);
    const struct merged_stack *(*unwind)(struct census *census, const struct snapshot *made_up);
    void *context, *dispatch; /* for those two */

    /* What a hook reports, besides its tasks. */
    bool has_tasks;  /* even if all of them are running */
    bool is_partial; /* it read only some */
    int64_t unread;  /* tasks that were dropped */
};

/* Chooses `count` of `size` places, each with the same chance, and one from each stretch. */
struct draw {
    uint64_t size, count;
};

/* `hits` is the share of places that held a task lately, or 0 if that is unknown. */
struct draw draw_plan(uint64_t size, double hits);
uint64_t draw_place(const struct draw *draw, uint64_t index, uint64_t *random);

/* Brings `hits` up to date. */
void draw_learn(const struct draw *draw, size_t found, double *hits);

static inline double draw_weight(const struct draw *draw)
{
    return (double)draw->size / (double)draw->count;
}

uint64_t random_next(uint64_t *state);

/* Names that differ only in their numbers become one: "worker-12" is "worker-*". */
void task_set_name(struct task *task, const char *name);

/* A label that doesn't fit is left out. */
void task_add_label(char labels[TASK_LABELS_SIZE], const char *key, const char *value);
