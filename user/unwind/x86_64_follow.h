/*
 * Code without CFI is unwound by following it, without running it, from the program counter to a
 * return, and noting what happens to the registers on the way. Code that never returns is followed
 * from its prologue to the program counter instead.
 */
#pragma once

#include "unwind/rule.h"
#include "unwind/x86_64_code.h"

/*
 * Both improve on `rule`, which starts zeroed, if they can. They return 0 or -ENOMEM. Unless it
 * `keeps_step`, the stack may be aligned in any way at a call, and the rule is only a guess.
 */
int follow_to_return(struct code *code, uint64_t pc, enum position position, bool keeps_step,
                     struct rule *rule, bool *can_halt);
int follow_from_prologue(struct code *code, uint64_t pc, enum position position, struct rule *rule);

int follow_reach(struct code *code, uint64_t start, struct reach *out);
