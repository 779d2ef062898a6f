/* Go in a running process. */
#pragma once

#include "runtimes/runtime.h"

extern const struct process_hooks go_process_hooks;
