/* What the BPF programs put in the ring buffer. Times are on the recording's clock unless noted. */
#pragma once

#include "states.h"

#include <linux/types.h>

#define COMM_SIZE 16

enum record_type {
    RECORD_LEDGER,
    RECORD_SAMPLE,   /* a sample_record alone */
    RECORD_SNAPSHOT, /* a sample_record, and the stacks: see snapshot_record.h */
    RECORD_SWEPT,    /* a record_header alone: a sweep has sent all that it had */
    RECORD_NUDGE,    /* likewise: only there to wake the reader */
};

struct record_header {
    __u64 type;
    __s64 sent_ns; /* CLOCK_MONOTONIC */
};

/* One image of one process. */
struct process_key {
    __u64 start_time;
    __u32 pid;
    __u32 exec_id;
};

/* Every record says in full whose it is, so that losing one record never orphans another. */
struct identity {
    __u64 id; /* from 1; a new one after an exec. 0 for a waker outside the target */
    struct process_key process;
    __s64 known_ns; /* CLOCK_MONOTONIC: a moment at which the process ran this image */
    __s64 born_ns;
    __u32 tid;
    __u32 creator_tid; /* of the thread that made it, or its own before an exec; 0 if unseen */
    __u32 parent_pid;
    __u32 unused;
    char name[COMM_SIZE];
    char process_name[COMM_SIZE];
};

/* Running totals, from born_ns. */
struct totals {
    __s64 ns[STATE_COUNT];
    __s64 switches;
    __s64 lost_ns[STATE_COUNT]; /* the weight of samples that didn't fit in the ring */
};

struct ledger_record {
    struct record_header header;
    struct identity identity;
    struct totals totals;
    __s64 open_ns; /* more time in `state`, if above 0, that `totals` lacks */
    __u64 wait;    /* the number of the thread's present or latest wait */
    __u32 state;
    __u32 ended;
};

enum purpose {
    PURPOSE_SAMPLE,  /* without stacks: it has those of the wait's earlier record */
    PURPOSE_ONGOING, /* a wait so far; a PURPOSE_SAMPLE follows when it ends. Without stacks: lost
                      */
    PURPOSE_HOLD,    /* the stacks of a wait that is just beginning */
    PURPOSE_WAKER,   /* who is ending `sleeper`'s wait: the kernel stack, or with --wakers all */
};

/* A wait is time blocked, then time in the run queue, under one stack. CPU time is one part. */
#define SAMPLE_PARTS 2

struct sample_part {
    __s64 time_ns;
    __s64 weight_ns; /* 0 if this part isn't sampled */
    __u8 state;
    __u8 measured;
    __u16 level;     /* if it isn't measured, the tick was this many times doubled */
    __u32 length_us; /* likewise: how long a wait did last, rounded up */
};

enum queue_holder {
    HOLDER_UNKNOWN,
    HOLDER_TASK,
    HOLDER_IDLE, /* the CPU had nothing to run, and had to be woken */
};

/* Why a thread stayed in the run queue. */
struct queue_blame {
    struct identity task; /* HOLDER_TASK: what had the CPU */
    __u64 holder;
    __s64 throttled_ns; /* of the wait, by its cgroup's quota */
};

struct sample_record {
    struct record_header header;
    struct identity identity;
    struct sample_part parts[SAMPLE_PARTS];
    __u64 wait; /* 0 for time on a CPU */
    union {
        struct identity sleeper;  /* PURPOSE_WAKER */
        struct queue_blame queue; /* PURPOSE_SAMPLE, if a wait's second part is sampled */
    };
    __u32 purpose;
    __u32 open_part; /* PURPOSE_ONGOING: the part that is still growing */
};
