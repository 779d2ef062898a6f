/*
 * Rules from Go's own table. Unlike .debug_frame, it survives stripping, and says where a stack
 * ends and where code switches stacks.
 */
#pragma once

#include "go/table.h"
#include "unwind/rule.h"

/* The tags of those rules. */
enum go_tag {
    GO_PLAIN,
    GO_LEAVES,    /* it leaves the goroutine's stack, and never returns to it */
    GO_RESUMES,   /* it enters one, and never returns */
    GO_CALLBACK,  /* C calls Go through it */
    GO_SCHEDULES, /* it gives the thread another goroutine */
};

/* The `rule` of file_hooks, for a go_table. */
bool go_frames_rule(const void *table, uint64_t pc, unsigned position, struct rule *rule,
                    uint64_t *function_start);
