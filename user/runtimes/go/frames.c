#include "go/frames.h"

#include "base/macros.h"
#include "go/arch.h"
#include "unwind/machine.h"

#include <string.h>

static const struct go_special {
    const char *name;
    enum go_tag tag;
    bool interrupts; /* a signal's handler made it seem to have been called */
    bool goes_on;    /* the runtime stops there, though the kernel's frame lies under it */
    bool is_like_c;  /* it saves a link register where C does, which no table of Go's says */
} specials[] = {
    {"runtime.mcall", .tag = GO_LEAVES},
    {"runtime.morestack", .tag = GO_LEAVES},
    {"gogo", .tag = GO_RESUMES},
    {"runtime.cgocallback", .tag = GO_CALLBACK},
    {"runtime.execute", .tag = GO_SCHEDULES},
    {"runtime.coroswitch_m", .tag = GO_SCHEDULES},
    {"runtime.asyncPreempt", .interrupts = true},
    {"runtime.sigpanic", .interrupts = true},
    {"runtime.sigpanic0", .interrupts = true},
    {"runtime.sigtramp", .goes_on = true},
    {"crosscall2", .is_like_c = HAS_LINK_REGISTER},
    {0},
};

bool go_frames_rule(const void *table, uint64_t pc, unsigned position, struct rule *rule,
                    uint64_t *function_start)
{
    const struct go_special *special = specials;
    struct go_function function;
    char name[32];

    if (go_table_find(table, pc - (position != AT_INSTRUCTION), &function) <= 0)
        return false;
    go_table_name(table, function.name, name, sizeof(name));
    while (special->name && strcmp(special->name, name) != 0)
        special++;

    /* A function may end with a call that never returns. */
    int32_t size =
        go_table_value(table, function.frame_sizes, pc - function.start - (position == AFTER_CALL));
    if ((function.flags & GO_FLAG_TOP_FRAME) && !special->goes_on) {
        rule->kind = RULE_LAST;
    } else if (special->is_like_c) {
        struct rule rules[CODE_RULES] = {0};

        if (machine_read_rules(((const struct go_table *)table)->file, pc, position, rules) < 0)
            return false;
        *rule = rules[0];
    } else if (size >= 0 && size < GO_LARGEST_FRAME) {
        go_arch_frame(size, rule);
        rule->kind = function.flags & GO_FLAG_WRITES_SP ? RULE_OTHER_STACK : RULE_OFFSETS;
    } else {
        return false;
    }
    rule->tag = special->tag;
    rule->interrupts = special->interrupts;
    rule->pushed_link = HAS_LINK_REGISTER && special->interrupts;
    *function_start = function.start;
    return true;
}
