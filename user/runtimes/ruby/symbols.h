/* Finds Ruby's table of names, which no build exports, in a process that has made it. */
#pragma once

#include "process/memory.h"
#include "ruby/records.h"

/*
 * Searches the binary's data at `start`. If it is there, fills in `symbols` and the two serial
 * numbers, given the layout. That also shows that arrays and strings are as the layout says.
 */
bool ruby_symbols_find(struct memory *memory, uint64_t start, uint64_t size,
                       struct ruby_process *process);
