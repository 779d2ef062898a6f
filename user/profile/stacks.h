/* Takes in a recording's modules, functions and stacks, and judges each stack once. */
#pragma once

#include "profile/tables.h"

int source_take_module(void *context, const struct module_row *row);
int source_take_function(void *context, const struct function_row *row);
int source_take_stack(void *context, const struct stack_row *row);
void source_judge_stacks(struct source *source);
void source_weigh_frames(struct source *source);
