/* Languages' functions in one recording, and the counts of stacks whose frames of one fell short.
 */
#pragma once

#include "base/map.h"
#include "runtimes/function.h"
#include "store/writer.h"

struct script_names {
    struct store_writer *store; /* borrowed */
    struct map functions;       /* by language and id */
    int64_t faults[RUNTIME_MAX][FAULT_COUNT];
};

void script_names_begin(struct script_names *names, struct store_writer *store);
void script_names_free(struct script_names *names); /* accepts a zeroed one */

uint32_t script_names_function(struct script_names *names, const struct script_function *code);

/* Call for each stack. */
void script_names_count(struct script_names *names, const runtime_set faults[FAULT_COUNT]);

/* Writes the counts. Call before each commit. */
void script_names_review(struct script_names *names);
