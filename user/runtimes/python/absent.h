/* Reads code objects that BPF couldn't: it may not wait for a page that isn't resident. */
#pragma once

#include "process/memory.h"
#include "python/code.h"
#include "python/records.h"

/*
 * `*out` is NULL if the process has gone, or has no code object at `address` now. The code's id has
 * PYTHON_CODE_ABSENT set. Returns 0 or -ENOMEM.
 */
int python_absent_read(struct memory *memory, const struct python_process *process,
                       uint64_t address, struct script_function **out);
