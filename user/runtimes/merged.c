#include "runtimes/merged.h"

#include <errno.h>

static int refill(struct merged_stack *out, size_t most_frames, bool complete)
{
    *out = (struct merged_stack){.frames = out->frames, .complete = complete};
    out->frames.len = 0;
    return array_reserve(&out->frames, most_frames);
}

int merged_stack_of(const struct native_stack *native, struct merged_stack *out)
{
    return merged_stack_replace(native, NULL, 0, out);
}

int merged_stack_replace(const struct native_stack *native, const struct merged_frame *frames,
                         size_t count, struct merged_stack *out)
{
    size_t next = 0;

    if (refill(out, native->frames.len + count, native->complete) < 0)
        return -ENOMEM;
    for (uint32_t i = 0; i < native->frames.len; i++) {
        if (next == count || frames[next].place != i)
            out->frames.items[out->frames.len++] =
                (struct merged_frame){.place = i, .native = &native->frames.items[i]};
        for (; next < count && frames[next].place == i; next++)
            if (frames[next].native || frames[next].code || frames[next].marker)
                out->frames.items[out->frames.len++] = frames[next];
    }
    return 0;
}

/* Frames beyond where one runtime was cut short would seem to have called it. */
static uint32_t last_place(const struct merged_stack *stack)
{
    return stack->complete || !stack->frames.len ? UINT32_MAX
                                                 : stack->frames.items[stack->frames.len - 1].place;
}

int merged_stacks_join(const struct merged_stack *a, const struct merged_stack *b,
                       struct merged_stack *out)
{
    const struct merged_frame *left = a->frames.items, *right = b->frames.items;
    uint32_t last = MIN(last_place(a), last_place(b));

    if (refill(out, a->frames.len + b->frames.len, a->complete && b->complete) < 0)
        return -ENOMEM;
    out->holds_gil = a->holds_gil || b->holds_gil;
    for (size_t i = 0, j = 0; i < a->frames.len || j < b->frames.len;) {
        bool level = i < a->frames.len && j < b->frames.len && left[i].place == right[j].place;
        bool kept_by_both = level && left[i].native && right[j].native;
        bool takes_left =
            level ? !left[i].native || (kept_by_both && !right[j].name && !right[j].has_alias)
                  : j == b->frames.len || (i < a->frames.len && left[i].place < right[j].place);
        const struct merged_frame *frame = takes_left ? &left[i] : &right[j];

        i += takes_left || kept_by_both;
        j += !takes_left || kept_by_both;
        if (frame->place <= last && (!frame->native || kept_by_both))
            out->frames.items[out->frames.len++] = *frame;
    }
    return 0;
}
