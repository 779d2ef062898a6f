/*
 * Each thread's place in the recording being written: turns the running totals and samples that
 * BPF sends into rows, cut to the stretch of the clock that this recording covers. A record may be
 * given again after accounts_begin(), and only what is new to the next recording is written.
 * Functions that return an int fail only with -ENOMEM.
 */
#pragma once

#include "records.h"
#include "store/writer.h"

struct accounts;

/* A stack that the namer has put in the recording. */
struct named_stack {
    bool present;
    uint32_t id, sample_flags;
    enum object_kind object_kind;
    const char *object;      /* its name, if it has a kind */
    enum wait_ending ending; /* a waker's: ENDING_THREAD for any thread */
};

/* The name of a thread outside dwell's PID namespace. */
#define UNSEEN_TASK "a task out of sight"

/* Since accounts_begin(). */
struct account_counters {
    int64_t lost_samples, lost_ledgers;
    int64_t widest_tick_ns; /* the heaviest sample that was taken over budget */
};

struct accounts *accounts_new(void); /* NULL without memory */
void accounts_free(struct accounts *accounts);

/* The recording, which is borrowed, has its time 0 at `start_ns` on the clock. */
void accounts_begin(struct accounts *accounts, struct store_writer *store, int64_t start_ns);

/* Ledgers are about to be read as of `time_ns`. If `closing`, the recording ends there. */
void accounts_sweep(struct accounts *accounts, int64_t time_ns, bool closing);

/* After that sweep. With `last`, no recording will follow this one. */
void accounts_settle(struct accounts *accounts, bool last);

int accounts_add_process(struct accounts *accounts, const struct identity *identity,
                         const char *command, const char *cgroup, const char *title);
int accounts_title_thread(struct accounts *accounts, const struct identity *identity,
                          const char *title);
int accounts_add_ledger(struct accounts *accounts, const struct ledger_record *record);
int accounts_add_sample(struct accounts *accounts, const struct sample_record *record,
                        const struct named_stack *stack);

const struct account_counters *accounts_counters(const struct accounts *accounts);

/* 0 for a process that has no threads left. */
uint32_t accounts_process_row(struct accounts *accounts, const struct process_key *key);
