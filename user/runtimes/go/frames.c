#include "go/frames.h"

#include <string.h>

#define RETURN_ADDRESS_SIZE 8

static bool is_named(const struct go_table *table, const struct go_function *function,
                     const char *name)
{
    char found[32];

    go_table_name(table, function->name, found, sizeof(found));
    return strcmp(found, name) == 0;
}

static bool read_offsets(const struct go_table *table, const struct go_function *function,
                         uint64_t pc, struct rule *rule)
{
    int32_t size = go_table_value(table, function->frame_sizes, pc - function->start);

    if (size < 0 || size > INT32_MAX - RETURN_ADDRESS_SIZE)
        return false;
    rule->kind = RULE_OFFSETS;
    rule->cfa_register = DWREG_SP;
    rule->cfa_offset = size + RETURN_ADDRESS_SIZE;
    for (int i = 0; i < RULE_SLOTS; i++)
        rule->slots[i] = SLOT_UNKNOWN;
    rule->slots[SLOT_PC] = -RETURN_ADDRESS_SIZE;
    return true;
}

bool go_frames_rule(const void *table, uint64_t pc, unsigned position, struct rule *rule,
                    uint64_t *function_start)
{
    struct go_function function;

    if (go_table_find(table, pc - (position != AT_INSTRUCTION), &function) <= 0)
        return false;
    /* The runtime stops at its signal handler, though the kernel's frame lies under it. */
    if ((function.flags & GO_FLAG_TOP_FRAME) && !is_named(table, &function, "runtime.sigtramp")) {
        rule->kind = RULE_LAST;
    } else if (function.flags & GO_FLAG_WRITES_SP) {
        /* mcall leaves the goroutine for good, and begins the scheduler's stack afresh. */
        bool begins = position == AFTER_CALL && is_named(table, &function, "runtime.mcall");
        rule->kind = begins ? RULE_LAST : RULE_OTHER_STACK;
    } else if (!read_offsets(table, &function, pc, rule)) {
        return false;
    }
    *function_start = function.start;
    return true;
}
