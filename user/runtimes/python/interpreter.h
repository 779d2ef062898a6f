/* Recognises a binary that holds CPython, whatever it is called. */
#pragma once

#include "base/error.h"
#include "process/processes.h"
#include "python/landmarks.h"
#include "python/records.h"
#include "runtimes/candidate.h"

/* Every version has this, and a program that merely calls one doesn't define it. */
#define PYTHON_DEFINING_SYMBOL "PyEval_EvalCode"

struct python_interpreter;

/*
 * `*out` is NULL if the binary isn't CPython, and also, after a warning, if it is one that dwell
 * can't read. Returns 0 or -ENOMEM.
 */
int python_interpreter_new(const struct candidate *candidate, void **out);
void python_interpreter_free(void *program);

/* What BPF needs for a process that has loaded it with this bias. */
struct python_process python_interpreter_describe(const struct python_interpreter *interpreter,
                                                  uint64_t bias);
const struct binary *python_interpreter_binary(const struct python_interpreter *interpreter);

/* Loaded on first use, which takes milliseconds. NULL without memory. */
const struct python_landmarks *python_interpreter_landmarks(struct python_interpreter *interpreter,
                                                            const struct warner *warner);
