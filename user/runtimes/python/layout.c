/* tests/python/layout.c checks every number here against each version's own headers. */
#include "python/layout.h"

#include "base/macros.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#define COOKIE "xdebugpy"
#define WORD_VERSION 1
#define WORD_FREE_THREADED 2
#define LEVEL_CANDIDATE 0xc
#define MAX_OFFSET (16 << 20)

struct version {
    uint32_t minor;
    /*
     * Patch releases move fields, so where a version publishes its offsets they are used. Then
     * `layout` says which word of _PyRuntime holds each, and this which holds that of the lock
     * within the interpreter, from where the lock's own fields are counted.
     */
    uint32_t gil_word;
    uint32_t type_keys; /* for those versions, which don't publish it; from the header's end */
    struct python_layout layout;
};

#define FIXED_OBJECTS                                                              \
    .interpreter_next = 0, .gil_holder = 8, .gil_locked = 16, .thread_next = 8,    \
    .thread_interpreter = 16, .object_type = 8, .type_name = 24, .bytes_size = 16, \
    .bytes_data = 32, .text_length = 16, .text_state = 32, .dict_keys = 32

/* clang-format off */
static const struct version versions[] = {
    {9, 0, 0, {FIXED_OBJECTS, .runtime_interpreters = 32, .runtime_gil = 352,
        .interpreter_threads = 8, .thread_id = 176, .thread_switches = 248, .thread_frame = 24,
        .frame_previous = 24, .frame_code = 32, .frame_instruction = 104,
        .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,
        .runtime_finalizing = 16, .runtime_state = 568, .interpreter_modules = 856,
        .frame_locals = 360, .type_dict_offset = 288, .text_ascii_data = 48}},
    {10, 0, 0, {FIXED_OBJECTS, .runtime_interpreters = 32, .runtime_gil = 352,
        .interpreter_threads = 8, .thread_id = 176, .thread_switches = 248,
        .thread_frame = 24, .thread_cframe = 48,
        .cframe_previous = 8, .frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
        .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,
        .runtime_finalizing = 16, .runtime_state = 568, .interpreter_modules = 856,
        .frame_locals = 352, .type_dict_offset = 288, .text_ascii_data = 48}},
    {11, 0, 0, {FIXED_OBJECTS, .runtime_interpreters = 40, .runtime_gil = 360,
        .interpreter_threads = 16, .thread_id = 152, .thread_switches = 232, .thread_cframe = 56,
        .cframe_frame = 8, .cframe_previous = 16,
        .frame_previous = 48, .frame_code = 32, .frame_instruction = 56,
        .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 72,
        .runtime_finalizing = 24, .runtime_state = 576, .interpreter_modules = 888,
        .frame_locals = 72, .object_dict = 24, .type_keys = 872,
        .code_instructions = 184, .text_ascii_data = 48}},
    {12, 0, 0, {FIXED_OBJECTS, .runtime_interpreters = 40, .interpreter_gil = 384,
        .interpreter_threads = 72, .thread_id = 136, .thread_switches = 216, .thread_cframe = 56,
        .cframe_frame = 0, .cframe_previous = 8,
        .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70,
        .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 68,
        .runtime_finalizing = 24, .interpreter_modules = 944,
        .frame_locals = 72, .object_dict = 24, .type_keys = 880,
        .code_instructions = 192, .text_ascii_data = 40}},
    {13, 15, 864, {.runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
        .interpreter_gil = 14, .gil_holder = 18, .gil_locked = 17,
        .thread_next = 21, .thread_interpreter = 22, .thread_id = 24, .thread_frame = 23,
        .frame_previous = 29, .frame_code = 30, .frame_instruction = 31, .frame_owner = 33,
        .code_name = 37, .code_file = 35, .code_lines = 38, .code_first_line = 39,
        .code_instructions = 43,
        .runtime_finalizing = 4, .interpreter_modules = 11, .frame_locals = 32, .dict_keys = 57,
        .object_type = 45, .type_name = 47, .bytes_size = 65, .bytes_data = 66,
        .text_length = 69, .text_state = 68, .text_ascii_data = 70}},
    {14, 16, 864, {.runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
        .interpreter_gil = 15, .gil_holder = 19, .gil_locked = 18,
        .thread_next = 24, .thread_interpreter = 25, .thread_id = 27, .thread_frame = 26,
        .frame_previous = 32, .frame_code = 33, .frame_instruction = 34, .frame_owner = 36,
        .code_name = 42, .code_file = 40, .code_lines = 43, .code_first_line = 44,
        .code_instructions = 48, .frame_copy = 38, .code_copies = 49,
        .runtime_finalizing = 4, .interpreter_modules = 12, .frame_locals = 35, .dict_keys = 67,
        .object_type = 51, .type_name = 53, .bytes_size = 75, .bytes_data = 76,
        .text_length = 79, .text_state = 78, .text_ascii_data = 80}},
    {15, 16, 872, {.runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
        .interpreter_gil = 15, .gil_holder = 19, .gil_locked = 18,
        .thread_next = 24, .thread_interpreter = 25, .thread_id = 30, .thread_frame = 26,
        .frame_previous = 40, .frame_code = 41, .frame_instruction = 42, .frame_owner = 44,
        .code_name = 50, .code_file = 48, .code_lines = 51, .code_first_line = 52,
        .code_instructions = 56, .frame_copy = 46, .code_copies = 57,
        .runtime_finalizing = 4, .interpreter_modules = 12, .frame_locals = 43, .dict_keys = 79,
        .object_type = 59, .type_name = 61, .bytes_size = 87, .bytes_data = 88,
        .text_length = 91, .text_state = 90, .text_ascii_data = 92}},
};
/* clang-format on */

_Static_assert(COUNT_OF(versions) == PYTHON_NEWEST_MINOR - PYTHON_OLDEST_MINOR + 1, "a row each");

static int read_published(const struct version *row, uint32_t version, const uint64_t *published,
                          struct python_layout *layout)
{
    uint32_t fields[sizeof(*layout) / sizeof(uint32_t)];

    if (memcmp(published, COOKIE, sizeof(*published)) != 0 || published[WORD_VERSION] != version)
        return -EBADMSG;
    memcpy(fields, &row->layout, sizeof(fields));
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        uint64_t offset = fields[i] ? published[fields[i]] : 0;

        if (offset > MAX_OFFSET)
            return -EBADMSG;
        fields[i] = offset;
    }
    memcpy(layout, fields, sizeof(fields));
    layout->gil_holder -= published[row->gil_word];
    layout->gil_locked -= published[row->gil_word];
    layout->type_keys = layout->bytes_size + row->type_keys;
    layout->object_dict = published[WORD_FREE_THREADED] ? 8 : 24;
    layout->thread_switches = layout->thread_id + 64;
    layout->values_items = 8;
    return 0;
}

/* How much of a struct holds the fields at these offsets. */
static uint64_t extent_of(const uint32_t *offsets, size_t count)
{
    uint64_t last = 0;

    for (size_t i = 0; i < count; i++)
        last = MAX(last, offsets[i]);
    return last + sizeof(uint64_t);
}

#define EXTENT(...) extent_of((uint32_t[]){__VA_ARGS__}, COUNT_OF(((uint32_t[]){__VA_ARGS__})))

static int measure_structs(struct python_process *process)
{
    const struct python_layout *at = &process->layout;
    uint64_t thread = EXTENT(at->thread_next, at->thread_interpreter, at->thread_id,
                             at->thread_frame, at->thread_cframe);
    uint64_t frame = EXTENT(at->frame_previous, at->frame_code, at->frame_instruction,
                            at->frame_owner, at->frame_copy);
    uint64_t code = EXTENT(at->object_type, at->code_name, at->code_file, at->code_lines,
                           at->code_first_line, at->code_copies);
    uint64_t others = EXTENT(at->gil_holder, at->gil_locked, at->text_length, at->text_state,
                             at->text_ascii_data);

    if (MAX(MAX(thread, frame), MAX(code, others)) >= PYTHON_STRUCT_MAX)
        return -EBADMSG;
    process->thread_size = thread;
    process->frame_size = frame;
    process->code_size = code;
    return 0;
}

int python_layout_for(uint32_t version, const uint64_t published[PYTHON_PUBLISHED_WORDS],
                      struct python_process *out)
{
    uint32_t minor = PYTHON_MINOR(version);

    /* Structs still change between a version's alphas and betas. */
    if (PYTHON_MAJOR(version) != 3 || minor < PYTHON_OLDEST_MINOR || minor > PYTHON_NEWEST_MINOR ||
        (version >> 4 & 0xf) < LEVEL_CANDIDATE)
        return -ENOTSUP;

    const struct version *row = &versions[minor - PYTHON_OLDEST_MINOR];
    struct python_process process = {.minor = row->minor, .layout = row->layout};
    int status = row->gil_word ? read_published(row, version, published, &process.layout) : 0;
    if (status < 0)
        return status;

    bool interned_has_a_byte = minor >= 14 && published[WORD_FREE_THREADED];
    process.layout.text_kind_bit = interned_has_a_byte ? 8 : 2;
    process.layout.text_compact_data = process.layout.text_ascii_data + (minor < 12 ? 24 : 16);
    status = measure_structs(&process);
    if (status == 0)
        *out = process;
    return status;
}
