/* Reads a thread's Python frames for a snapshot. */
#pragma once

#include "dwell.h"
#include "python/records.h"

#define PYTHON_NO_STACK (-1)

/*
 * These return PYTHON_NO_STACK, or a slot that holds the frames until python_release().
 * python_walk_other is for sleepable programs.
 */
__hidden int python_walk_current(struct ledger *ledger);
__hidden int python_walk_other(struct task_struct *task, struct ledger *ledger);

/* NULL for PYTHON_NO_STACK. */
__hidden struct python_stack *python_stack_in(int slot);
__hidden void python_release(int slot);
