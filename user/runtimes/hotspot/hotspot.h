/* The hooks through which the recorder reads a JVM. */
#pragma once

#include "runtimes/runtime.h"

extern const struct process_hooks hotspot_process_hooks;
