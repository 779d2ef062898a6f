/* Says what the native frames of a Python program are to its Python code. One thread uses it. */
#pragma once

#include "python/merge.h"

struct python_callables;

int python_callables_new(struct python_callables **out);
void python_callables_free(struct python_callables *callables);

/*
 * Sets `notes` and `has_plain_calls`, for an interpreter of version 3.`minor`. The notes last until
 * the next call. Each file is read when it is first met. Returns 0 or -ENOMEM.
 */
int python_callables_note(struct python_callables *callables, uint32_t minor,
                          struct merge_input *input);

/* Forgets the files that haven't been met lately. Call about once a second. */
void python_callables_expire(struct python_callables *callables);
