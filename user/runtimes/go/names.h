/* Names, lines and inlined calls from Go's own table. */
#pragma once

#include "go/table.h"
#include "symbols/answer.h"

/* The `describe` of file_hooks, for a go_table. */
int go_names_describe(const void *table, uint64_t address, struct answer *answer);
