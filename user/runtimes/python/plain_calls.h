/*
 * Up to 3.11, the interpreter passes through C for calls that later versions make inside their
 * evaluation loop: those of a function or a method, and the resuming of a generator by `for`,
 * `await` or `yield from`. This finds the functions on those paths, with or without symbols.
 */
#pragma once

#include "python/code_graph.h"

#define PYTHON_LAST_WITH_PLAIN_CALLS 11

/* Appends the starts of the functions, in order. Returns 0 or -ENOMEM. */
int python_plain_calls_find(struct code_graph *graph, python_addresses *out);
