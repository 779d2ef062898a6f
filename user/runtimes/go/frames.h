/*
 * Rules from Go's own table. Unlike .debug_frame, it survives stripping, and says where a stack
 * ends and where code switches stacks.
 */
#pragma once

#include "go/table.h"
#include "unwind/rule.h"

/* The `rule` of file_hooks, for a go_table. */
bool go_frames_rule(const void *table, uint64_t pc, unsigned position, struct rule *rule,
                    uint64_t *function_start);
