#pragma once

#include "runtimes/runtime.h"

extern const struct language ruby_language;
extern const struct process_hooks ruby_process_hooks;
