/*
 * Reads a recording, which may be someone else's, damaged, or still being written. It changes no
 * file and creates none. A reader sees one commit for as long as it is open.
 *
 * Rows that it passes on have clean text, known enums, ids small enough to index an array, and
 * times within the recording. An id may still refer to a row that is missing.
 */
#pragma once

#include "base/error.h"
#include "store/rows.h"

/* No time in a row is above this, which is over four years. */
#define STORE_TIME_MAX (INT64_C(1) << 57)

struct store_reader;

/* The meta table. What is missing is 0 or "". */
struct store_info {
    int64_t duration_ns, started_unix_ns, paused_ns, own_cpu_ns, bpf_cpu_ns, widest_tick_ns;
    int64_t frequency_hz, cpus, finished, thinned, wakers;
    char target[256], host[256], kernel[256], hook[256];
    struct origin origin;
};

/* Returns -ENODATA for an empty file, and -EBADMSG for one that is not a readable recording. */
int store_reader_open(const char *path, struct store_reader **out, struct error *error);

void store_reader_free(struct store_reader *reader);
DEFINE_CLEANUP(struct store_reader, store_reader_free)

const struct store_info *store_reader_info(const struct store_reader *reader);

/* Names what was recorded as only a module and an offset. */
struct function_namer {
    /* May change the row, to text that lasts until its next call. Returns 0 or -ENOMEM. */
    int (*name)(void *context, const char *build_id, struct function_row *row);
    void *context;
};

/* Unnamed functions go through `namer`, unless it is NULL. Their modules must be read too. */
void store_reader_use_namer(struct store_reader *reader, const struct function_namer *namer);

/*
 * Tables are read in this order, and those with a NULL function are skipped. A row and its text
 * last for the call. A function returns 0, or a negative errno to stop the reading.
 */
struct store_visitor {
    int (*loss)(void *context, const struct loss_row *row);
    int (*note)(void *context, const char *text);
    int (*process)(void *context, const struct process_row *row);
    int (*thread)(void *context, const struct thread_row *row);
    int (*module)(void *context, const struct module_row *row);
    int (*function)(void *context, const struct function_row *row);
    int (*stack)(void *context, const struct stack_row *row);
    int (*cause)(void *context, const struct cause_row *row);
    int (*task)(void *context, const struct task_row *row);
    int (*ledger)(void *context, const struct ledger_row *row);
    int (*sample)(void *context, const struct sample_row *row);
    int (*census)(void *context, const struct census_row *row);
    int (*ongoing)(void *context, const struct ongoing_row *row);
};

/*
 * How far a recording has been read; it starts zeroed, and can be used with a later reader.
 * Modules, stacks, causes, ledger slices, samples and censuses are passed on once. Other rows can
 * change, so they are passed on each time.
 */
struct store_cursor {
    int64_t module, stack, cause, ledger, sample, census;
    int64_t bad_rows; /* skipped for their values */
    bool cut_short;   /* some table could not be read to its end */
};

/* Damage is no failure: it shows in the cursor. Returns -ENOMEM or what a visitor returned. */
int store_read(struct store_reader *reader, struct store_cursor *cursor,
               const struct store_visitor *visitor, void *context);
