/* What every thread was doing at the end of a brief recording. */
#pragma once

#include "base/map.h"
#include "export/export.h"
#include "records.h"
#include "wait_object.h"

/* A thread or process that holds a lock. */
struct lock_owner {
    uint32_t pid, tid; /* the first is 0 if it is unknown, and the second for a whole process */
};

struct dump_thread {
    const struct profile_thread *thread;
    const struct profile_process *process;
    const struct profile_sample *sample; /* its last; NULL if it has none */
    struct lock_owner owner;             /* of what it waits for */
    struct dump_thread *waits_for;       /* the only thread that could release that, or NULL */
    uint32_t urgency;                    /* the least come first */
    uint32_t deadlock;                   /* the number of the cycle that it is in, from 1; or 0 */
};

/* Starts zeroed. */
struct dump {
    struct map objects; /* by tid: what its latest wait is on */
    const struct profile *profile;
    ARRAY(struct dump_thread) threads; /* those that are shown as one are together */
    uint32_t deadlocks;
};

void dump_free(struct dump *dump);

/* A struct wait_observer's function. `context` is the dump. */
int dump_observe(void *context, const struct identity *identity, const struct wait_object *object);

/*
 * Takes one recording with no view and under the user's, both with timelines, and borrows the
 * second. It reads the processes, so call it soon. Returns 0 or -ENOMEM.
 */
int dump_fill(struct dump *dump, const struct profile *whole, const struct profile *shown);

/* How many threads from this one on have its stack, object and owner. */
size_t dump_group_size(const struct dump *dump, const struct dump_thread *first);

/* The thread of that id, or the first of that process if `tid` is 0; NULL if it is not there. */
struct dump_thread *dump_find(const struct dump *dump, struct lock_owner owner);
