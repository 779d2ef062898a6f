/* Recognises a binary that holds CPython, whatever it is called. */
#pragma once

#include "base/error.h"
#include "process/processes.h"
#include "python/landmarks.h"
#include "python/records.h"

struct python_interpreter;

/*
 * `*out` is NULL if the binary isn't CPython, and also, after a warning, if it is one that dwell
 * can't read. Returns 0 or -ENOMEM.
 */
int python_interpreter_new(struct binary *binary, const struct warner *warner,
                           struct python_interpreter **out);
void python_interpreter_free(struct python_interpreter *interpreter);

/* What BPF needs for a process that has this mapping of it. False if that isn't its code. */
bool python_interpreter_describe(const struct python_interpreter *interpreter,
                                 const struct mapping *mapping, struct python_process *out);

/* Loaded on first use, which takes milliseconds. NULL without memory. */
const struct python_landmarks *python_interpreter_landmarks(struct python_interpreter *interpreter,
                                                            const struct warner *warner);
