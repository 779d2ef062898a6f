/*
 * Writes a recording. Rows become visible, and survive a crash, at each commit. Text is cleaned on
 * its way in. One thread uses a writer.
 *
 * The first failure sticks: later calls do nothing and return id 0, and the next commit reports it.
 */
#pragma once

#include "base/error.h"
#include "store/rows.h"

enum store_stage {
    STORE_UNFINISHED,
    STORE_ENDS_IN_LOG, /* finished, but a reader of an older commit keeps the rest out of the file
                        */
    STORE_WHOLE,
};

struct store_writer;

/* `path` is an empty file that the caller made; `label` names it in errors. */
int store_writer_new(const char *path, const char *label, struct store_writer **out,
                     struct error *error);

/* Drops what wasn't committed. */
void store_writer_free(struct store_writer *writer);
DEFINE_CLEANUP(struct store_writer, store_writer_free)

void store_set_number(struct store_writer *writer, const char *key, int64_t value);
void store_set_text(struct store_writer *writer, const char *key, const char *value);
void store_set_origin(struct store_writer *writer, const struct origin *origin);
void store_set_loss(struct store_writer *writer, const struct loss_row *row);

/* A warning that belongs with the data. Repeats are dropped. */
void store_add_note(struct store_writer *writer, const char *text);

/* With id 0 these add a row, otherwise they replace it. They return its id. */
uint32_t store_put_process(struct store_writer *writer, const struct process_row *row);
uint32_t store_put_thread(struct store_writer *writer, const struct thread_row *row);

/* These ignore the row's id, and return that of the equal row, adding it if there is none. */
uint32_t store_intern_module(struct store_writer *writer, const struct module_row *row);
uint32_t store_intern_function(struct store_writer *writer, const struct function_row *row);
uint32_t store_intern_stack(struct store_writer *writer, const struct stack_row *row);
uint32_t store_intern_cause(struct store_writer *writer, const struct cause_row *row);
uint32_t store_intern_task(struct store_writer *writer, const struct task_row *row);

/* If it remembers more stacks than this. Their ids stay good, but an equal one gets a new row. */
void store_forget_stacks(struct store_writer *writer, size_t most);

/*
 * For code whose name may turn up later: adds a function that is never shared, or with an id,
 * replaces it. Several rows may then be equal, and readers treat them as one.
 */
uint32_t store_put_function(struct store_writer *writer, const struct function_row *row);

void store_add_sample(struct store_writer *writer, const struct sample_row *row);
void store_add_census(struct store_writer *writer, const struct census_row *row);
void store_add_ledger(struct store_writer *writer, const struct ledger_row *row);

/* A thread has one ongoing wait at most. */
void store_set_ongoing(struct store_writer *writer, const struct ongoing_row *row);
void store_clear_ongoing(struct store_writer *writer, uint32_t thread);

int store_commit(struct store_writer *writer, int64_t duration_ns, struct error *error);

/* Commits, marks the recording as finished, and moves what it can of the log into the file. */
int store_finish(struct store_writer *writer, int64_t duration_ns, struct error *error);

enum store_stage store_stage(const struct store_writer *writer);

/* Copies a finished recording, page for page, into the empty file at `path`, which is then whole.
 */
int store_clone(struct store_writer *writer, const char *path);
