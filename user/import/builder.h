/* What every format uses to write its recording. The first failure sticks, as in a store. */
#pragma once

#include "base/strtab.h"
#include "store/writer.h"

/* A weight that one row may have. */
#define BUILDER_WEIGHT_MAX 0x1p56

struct builder {
    const char *name, *measure; /* as import_file() has them */
    struct store_writer *store;
    struct error *error;
    int failure;

    /* The format sets these. */
    struct origin origin;
    int64_t tick; /* about what one sample weighs; 0 if that is unknown, or nothing was sampled */

    struct strtab threads; /* their ids in the file and their names, by row less 1 */
    struct map processes;  /* a pid to its row */
    int64_t frames, samples, end_ns;
    int64_t skipped, first_skipped;
};

void builder_free(struct builder *builder);

/* Says what is wrong with the file, after its name. Returns the failure. */
int builder_fail(struct builder *builder, const char *format, ...) PRINTF_LIKE(2);
int builder_out_of_memory(struct builder *builder);

/* Notes what is measured, and returns what a weight in `unit` must be multiplied by. */
double builder_measure(struct builder *builder, const char *measure, const char *unit);

/* Counts a line or a sample that can't be read. `number` counts from 1. */
void builder_skip(struct builder *builder, int64_t number);

/* These return ids. With a NULL name, the one thread of a file that tells none apart. */
uint32_t builder_thread(struct builder *builder, uint32_t pid, uint32_t tid, const char *name);
uint32_t builder_module(struct builder *builder, const char *path, const char *build_id);
uint32_t builder_call(struct builder *builder, uint32_t caller, uint32_t function, uint32_t line);

/* A name that ends in "_[k]" is the kernel's, and loses that, in place. */
uint32_t builder_function(struct builder *builder, char *name, struct function_row row);

void builder_add(struct builder *builder, uint32_t thread, uint32_t stack, int64_t time_ns,
                 int64_t weight);

/* `thing` is what builder_skip() counted, such as "line". */
int builder_finish(struct builder *builder, const char *thing);
