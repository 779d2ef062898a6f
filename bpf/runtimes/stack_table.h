/*
 * The runtimes that run code on stacks of their own. Each defines NAME_choose_stacks(), which may
 * change the parts of memory that a snapshot copies.
 */
#pragma once

#include "go/stacks.h"
#include "ruby/stacks.h"

#define OWN_STACKS(ROW) ROW(go) ROW(ruby)
