#pragma once

#include "runtimes/runtime.h"

extern const struct language php_language;
extern const struct process_hooks php_process_hooks;
