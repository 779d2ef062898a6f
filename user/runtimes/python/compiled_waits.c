#include "python/compiled_waits.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>

#define SWITCH_FRAME_WORDS 32
#define LIBRARY_SIZE ((uint64_t)1 << 20)
#define MAX_FAILURES 64

static const struct {
    const char *file, *reason;
} modules[] = {
    {"_gevent_cqueue.", "channel"},
    {"_gevent_c_semaphore.", "lock"},
    {"_gevent_cevent.", "condition"},
    {"_gevent_cgreenlet.", "task"},
};

/* Returns whether the frames lead from greenlet's library to the evaluation loop. */
static bool read_reason(const struct compiled_waits *waits,
                        const struct python_landmarks *landmarks, const struct merged_stack *stack,
                        const char **reason)
{
    const char *outermost = *reason;

    array_each (frame, &stack->frames) {
        const struct native_frame *native = frame->native;

        if (!native || !native->binary || native->callers_skipped)
            return false;

        const char *file = text_basename(native->binary->path);
        if (frame < stack->frames.items + 2 && !text_starts_with(file, "_greenlet."))
            return false;
        if (native->binary == python_interpreter_binary(waits->interpreter) &&
            python_landmark_at(landmarks, native->address)->role == ROLE_EVAL) {
            *reason = outermost;
            return true;
        }
        for (size_t i = 0; i < COUNT_OF(modules); i++)
            if (text_starts_with(file, modules[i].file))
                outermost = modules[i].reason;
    }
    return false;
}

/* As if that word ended the switch's frame. Returns 1 if it did, 0 if not, or -ENOMEM. */
static int unwind_from(const struct compiled_waits *waits, struct census *census,
                       const struct python_c_stack *stack, size_t word, const char **reason)
{
    struct snapshot snapshot = {
        .taken_ns = monotonic_ns(),
        .user = USER_64BIT,
        .regs = {[DWREG_SP] = stack->address + (word + 1) * WORD,
                 [DWREG_PC] = stack->words[word] - 1,
                 [DWREG_FP] = word ? stack->words[word - 1] : 0},
        .stacks = {{stack->address, stack->size, (const uint8_t *)stack->words, NULL}},
    };
    const struct python_landmarks *landmarks =
        python_interpreter_landmarks(waits->interpreter, waits->warner);
    const struct merged_stack *frames = landmarks ? census->unwind(census, &snapshot) : NULL;

    return frames ? read_reason(waits, landmarks, frames, reason) : -ENOMEM;
}

/* A greenlet saves only its stack pointer, so the first return address is found by trial. */
int compiled_waits_explain(struct compiled_waits *waits, struct census *census, uint64_t library,
                           const struct python_c_stack *stack, const char **reason)
{
    int result = 0;

    if (stack->size < SWITCH_FRAME_WORDS * WORD || waits->failures >= MAX_FAILURES)
        return 0;
    if (waits->return_word)
        return unwind_from(waits, census, stack, waits->return_word - 1, reason) < 0 ? -ENOMEM : 0;
    for (uint32_t word = 0; result == 0 && word < SWITCH_FRAME_WORDS; word++) {
        if (library - stack->words[word] < LIBRARY_SIZE)
            result = unwind_from(waits, census, stack, word, reason);
        waits->return_word = result > 0 ? word + 1 : 0;
    }
    waits->failures += result == 0;
    return MIN(result, 0);
}
