/* The runtimes that run code on stacks of their own. Each defines NAME_stack_top(). */
#pragma once

#include "go/x86_64_stack.h"

#define OWN_STACKS(ROW) ROW(go)
