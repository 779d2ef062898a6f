/* What the reader passes to the scribe. Entries lie end to end in a batch, aligned to 8. */
#pragma once

#include "base/array.h"
#include "capture/capture.h"
#include "record/raw_stack.h"
#include "runtimes/tasks.h"
#include "store/writer.h"

enum entry_kind {
    ENTRY_NOTE,
    ENTRY_PROCESS,
    ENTRY_THREAD,
    ENTRY_LEDGER,
    ENTRY_SAMPLE,
    ENTRY_TASK,
    ENTRY_SWEEP,
    ENTRY_COMMIT,
};

struct entry {
    uint32_t kind, size;
};

struct note_entry {
    struct entry entry;
    char text[];
};

struct process_entry {
    struct entry entry;
    struct identity identity;
    char texts[]; /* the command line, the cgroup and the title */
};

struct thread_entry {
    struct entry entry;
    struct identity identity;
    char title[];
};

struct ledger_entry {
    struct entry entry;
    struct ledger_record record;
};

/* A raw_stack follows, which the entry holds, unless it has none. */
struct sample_entry {
    struct entry entry;
    struct sample_record record;
};

/*
 * A task that a census found, or else the one that the next sample was taken in. A raw_stack
 * follows, which the entry holds.
 */
struct task_entry {
    struct entry entry;
    struct process_key process;
    struct task task;       /* its `stack` is NULL */
    int64_t from_ns, to_ns; /* the time that the census stands for */
    uint32_t reads;         /* how many censuses that is; 0 for a sample's task */
    uint32_t unread;        /* tasks that were dropped; then there is no task in the entry */
};

struct sweep_entry {
    struct entry entry;
    int64_t time_ns;
    bool closing;
};

/* Follows a sweep's last record. */
struct commit_entry {
    struct entry entry;
    struct capture_counters counters;
    int64_t paused_ns;
    struct store_writer *next; /* after a closing sweep: the recording to go on in, if any */
};

struct batch {
    ARRAY(uint8_t) bytes;
};

/* A zeroed entry of `size` bytes, valid until the batch next grows; NULL without memory. */
void *batch_add(struct batch *batch, enum entry_kind kind, size_t size);

/* The entry after `entry` (NULL to start), or NULL. */
const struct entry *batch_next(const struct batch *batch, const struct entry *entry);

/* Appends a copy, which holds its stack anew. Fails only with -ENOMEM. */
int batch_copy(struct batch *batch, const struct entry *entry);

/* Moves the entries of `from` to the end of `to`. Fails only with -ENOMEM. */
int batch_move(struct batch *to, struct batch *from);

/* Both release the entries' stacks. */
void batch_clear(struct batch *batch);
void batch_free(struct batch *batch);

/* NULL unless it is a task, or a sample with a stack. */
const struct raw_stack *entry_stack(const struct entry *entry);
