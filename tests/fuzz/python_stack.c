/*
 * Native and Python frames that need not agree, since a target can write to both. The first byte
 * holds flags; each four after it are a frame of either kind.
 */
#include "fuzz.h"

#include "python/merge.h"

#include <string.h>

#define MOST 256
#define STACK_BOTTOM 0x7fffffff8000 /* so that the low 32 bits wrap */

static struct binary interpreter, library;
static struct script_function codes[MOST], builtin = {.name = "sorted"};
static struct python_landmark functions[] = {
    {0, 3, ROLE_EVAL, "eval"},
    {3, 4, ROLE_COLLECTOR, "collect"},
    {4, 5, ROLE_TAKE_GIL, "take_gil"},
    {5, 6, ROLE_COMPILER, "compile"},
};
static const struct python_landmarks landmarks = {.functions = {functions, COUNT_OF(functions), 0}};

static uint64_t stack_address(uint8_t byte)
{
    return byte ? STACK_BOTTOM + byte * 256 : 0;
}

/* Every Python frame is there, in order, and no native frame is there twice. */
static void check(const struct merge_input *input, const struct merged_stack *out)
{
    const struct native_frame *last = NULL;
    size_t depth = 0;

    array_each (frame, &out->frames) {
        REQUIRE(!!frame->native + !!frame->code + !!frame->marker == 1);
        if (frame->native) {
            REQUIRE(!last || frame->native > last);
            last = frame->native;
        } else if (frame->code ? frame->code != &builtin
                               : !strcmp(frame->marker, MARKER_UNNAMED_PYTHON)) {
            REQUIRE(depth < input->depth && frame->code == input->frames[depth++].code);
        }
    }
    REQUIRE(depth == input->depth);
    REQUIRE(!out->complete || (input->native->complete && !input->truncated));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0 || size > 4 * MOST)
        return 0;

    struct native_frame natives[MOST];
    struct frame_note notes[MOST];
    struct found_frame frames[MOST];
    struct native_stack native = {.frames.items = natives, .complete = data[0] & 1};
    struct merge_input input = {
        .native = &native,
        .notes = notes,
        .has_plain_calls = data[0] & 32,
        .binary = &interpreter,
        .landmarks = &landmarks,
        .frames = frames,
        .truncated = data[0] & 2,
        .torn = data[0] & 4,
        .holds_gil = data[0] & 8,
        .in_gil_syscall = data[0] & 16,
    };
    struct merged_stack out = {0};

    for (const uint8_t *next = data + 1; next + 4 <= data + size; next += 4) {
        notes[native.frames.len] = (struct frame_note){next[0] & 4 ? &builtin : NULL, next[0] & 8};
        if (next[0] & 1)
            frames[input.depth++] = (struct found_frame){
                .code = next[1] ? &codes[next[1]] : NULL,
                .instruction = (int8_t)next[2],
                .entry = (uint32_t)stack_address(next[3]) | (next[0] >> 1 & 1),
            };
        else
            natives[native.frames.len++] = (struct native_frame){
                .binary = next[0] & 2 ? &library : &interpreter,
                .address = next[1] % 8,
                .sp = stack_address(next[2]),
                .cfa = stack_address(next[3]),
            };
    }
    REQUIRE(python_merge(&input, &out) == 0);
    check(&input, &out);
    array_free(&out.frames);
    return 0;
}
