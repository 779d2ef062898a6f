/*
 * Code without CFI is unwound by following it, without running it, from the program counter to a
 * return, and noting what happens to the registers on the way. Code that never returns is followed
 * from its prologue to the program counter instead. Each function returns 0 or -ENOMEM.
 */
#pragma once

#include "unwind/arm64_code.h"
#include "unwind/rule.h"

/* Both fill in a zeroed rule, if they can. */
int follow_to_return(struct instruction_reader *code, uint64_t pc, enum position position,
                     struct rule *rule);
int follow_from_prologue(struct instruction_reader *code, uint64_t pc, enum position position,
                         struct rule *rule);

int follow_reach(struct instruction_reader *code, uint64_t start, struct reach *out);
