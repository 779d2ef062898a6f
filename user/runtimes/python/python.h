/*
 * Python stacks: finds the interpreter in each recorded process, tells the walker how to read it,
 * and merges the frames that come back with the native ones.
 */
#pragma once

#include "runtimes/runtime.h"

extern const struct process_hooks python_process_hooks;
