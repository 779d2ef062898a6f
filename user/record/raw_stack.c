#include "record/raw_stack.h"

static bool starts_run(const struct raw_stack *stack, uint32_t index)
{
    const struct raw_frame *frame = &stack->frames[index];

    return frame->kind == RAW_NATIVE && frame->binary &&
           (!index || frame[-1].kind != RAW_NATIVE || frame[-1].binary != frame->binary);
}

void raw_stack_hold(const struct raw_stack *stack)
{
    if (stack->object.home)
        binary_ref(stack->object.home);
    for (uint32_t i = 0; i < stack->frame_count; i++) {
        if (stack->frames[i].kind == RAW_SCRIPT)
            script_function_ref(stack->frames[i].code);
        else if (starts_run(stack, i))
            binary_ref(stack->frames[i].binary);
    }
}

void raw_stack_release(const struct raw_stack *stack)
{
    binary_unref(stack->object.home);
    for (uint32_t i = 0; i < stack->frame_count; i++) {
        if (stack->frames[i].kind == RAW_SCRIPT)
            script_function_unref(stack->frames[i].code);
        else if (starts_run(stack, i))
            binary_unref(stack->frames[i].binary);
    }
}
