/*
 * The readers of V8's memory. A miniature heap is laid out in this process, with a stack that has
 * a frame of each tier. The input picks V8's version, and then damages them word by word.
 */
#include "fuzz.h"

#include "process/image.h"
#include "runtimes/services.h"
#include "v8/guest.h"
#include "walker_table.h"

#define SLOT ((uint64_t)128)
#define BASE ((uint64_t)0x200000000000)
#define AT(slot) (BASE + (slot) * SLOT)
#define OBJECT(slot) (AT(slot) + V8_TAG)
#define SMALL(number) ((uint64_t)(number) << 32)
#define CODE_SIZE 64
#define DAMAGE_SIZE 6

/* clang-format off */
enum {
    REGISTERS, SECTION, STACK, STACK_END,
    STREAM, BASELINE_STREAM, INTERPRETER, /* executable */
    NAME, SOURCE, FILE_NAME, SCRIPT, SCOPE, SHARED, CLOSURE, BYTECODE, POSITIONS,
    CODE, DATA, LITERALS, INLININGS, CODE_POSITIONS, BASELINE, SIZES,
    MAPS, /* and then one for each of the above */
};
#define SLOTS (2 * MAPS + 1)
/* clang-format on */

extern const struct runtime v8_runtime;

static void put(int slot, size_t offset, uint64_t value)
{
    memcpy((void *)(AT(slot) + offset), &value, sizeof(value));
}

static void put_object(int slot, unsigned type)
{
    put(slot, 0, OBJECT(MAPS + 1 + slot));
    put(MAPS + 1 + slot, 0, OBJECT(MAPS));
    put(MAPS + 1 + slot, V8_MAP_TYPE, type);
    put(MAPS, 0, OBJECT(MAPS));
}

/* A one-byte string and an array of bytes differ only in their type. */
static void put_bytes(int slot, const void *bytes, size_t size)
{
    put_object(slot, 8);
    put(slot, V8_ARRAY_LENGTH, SMALL(size));
    memcpy((void *)(AT(slot) + V8_ARRAY_ITEMS), bytes, size);
}

#define PUT_TEXT(slot, text) put_bytes(slot, text, sizeof(text) - 1)

static void make_function(const struct v8_layout *layout)
{
    const struct v8_offsets *at = layout->at;
    uint64_t has_name = 1 << 12;

    PUT_TEXT(NAME, "price");
    PUT_TEXT(SOURCE, "a\nb\r\nc\nd");
    PUT_TEXT(FILE_NAME, "file:///a%20b.js");
    PUT_TEXT(POSITIONS, "\x00\x0c");
    put_object(SCRIPT, layout->type.script);
    put(SCRIPT, V8_SCRIPT_SOURCE, OBJECT(SOURCE));
    put(SCRIPT, V8_SCRIPT_NAME, OBJECT(FILE_NAME));
    put_object(SCOPE, layout->type.scope);
    put(SCOPE, V8_WORD, at->scope_start ? has_name : SMALL(has_name));
    put(SCOPE, at->scope_variables, OBJECT(NAME));
    put_object(SHARED, layout->type.shared);
    put(SHARED, V8_SHARED_DATA, OBJECT(BYTECODE));
    put(SHARED, at->shared_name, OBJECT(SCOPE));
    put(SHARED, at->shared_script, OBJECT(SCRIPT));
    put(CLOSURE, at->closure_shared, OBJECT(SHARED));
    put_object(BYTECODE, layout->type.bytecode);
    put(BYTECODE, V8_ARRAY_LENGTH, SMALL(2));
    put(BYTECODE, at->bytecode_positions, OBJECT(POSITIONS));
    put(BYTECODE, at->bytecode_start, 0x0909);
}

static void make_code(const struct v8_layout *layout, int code, int stream, unsigned kind, int data,
                      int table)
{
    const struct v8_offsets *at = layout->at;
    uint64_t start = AT(stream + 1) - CODE_SIZE;
    size_t header = SLOT - CODE_SIZE - at->stream_start;

    put_object(stream, layout->type.stream);
    put(stream, header, OBJECT(MAPS + 1 + stream));
    put(stream, header + V8_STREAM_CODE, OBJECT(code));
    put_object(code, layout->type.code);
    put(code, at->code_data, OBJECT(data));
    put(code, at->code_positions, OBJECT(table));
    put(code, V8_CODE_START, start);
    put(code, at->code_flags, layout->baseline_kind + kind);
    put(code, at->code_size, CODE_SIZE);
}

static void make_codes(const struct v8_layout *layout)
{
    const struct v8_offsets *at = layout->at;

    make_code(layout, BASELINE, BASELINE_STREAM, 0, BYTECODE, SIZES);
    PUT_TEXT(SIZES, "\x02\x08\x08");
    make_code(layout, CODE, STREAM, 2, DATA, CODE_POSITIONS);
    PUT_TEXT(CODE_POSITIONS, "\x00\x8c\x80\x80\x80\x10");
    put_bytes(INLININGS, (uint64_t[]){6, 0}, 2UL * V8_WORD);
    put(LITERALS, V8_ARRAY_LENGTH, SMALL(1));
    put(LITERALS, V8_ARRAY_ITEMS, OBJECT(SHARED));
    put(DATA, V8_ARRAY_LENGTH, SMALL(at->first_exit + 1));
    put(DATA, V8_ARRAY_ITEMS + at->literals * V8_WORD, OBJECT(LITERALS));
    put(DATA, V8_ARRAY_ITEMS + at->outer_function * V8_WORD, OBJECT(SHARED));
    put(DATA, V8_ARRAY_ITEMS + at->inlinings * V8_WORD, OBJECT(INLININGS));
    put(DATA, V8_ARRAY_ITEMS + at->first_exit * V8_WORD, SMALL(CODE_SIZE));
}

static void make_stack(const struct v8_layout *layout)
{
    static const size_t frame_size = 64, fp = 40;
    const uint64_t callers[] = {AT(BASELINE_STREAM + 1) - 8, AT(INTERPRETER) + 8, 0};

    put(REGISTERS, (size_t)DWREG_SP * V8_WORD, AT(STACK));
    put(REGISTERS, (size_t)DWREG_FP * V8_WORD, AT(STACK) + fp);
    for (size_t i = 0, at = fp; i < COUNT_OF(callers); i++, at += frame_size) {
        put(STACK, at + V8_WORD, callers[i]);
        put(STACK, at, AT(STACK) + at + frame_size);
        put(STACK, at + V8_FRAME_CONTEXT, OBJECT(SCOPE));
        put(STACK, at + V8_FRAME_CLOSURE, OBJECT(CLOSURE));
        put(STACK, at + V8_FRAME_BYTECODE, OBJECT(BYTECODE));
        put(STACK, at + V8_FRAME_BYTECODE_OFFSET, SMALL(layout->at->bytecode_start));
    }
    put(SECTION, 0, WALKER_v8 | SMALL(sizeof(struct section_header) + sizeof(struct v8_closure)));
    put(SECTION, V8_WORD, OBJECT(CLOSURE));
    put(SECTION, 2UL * V8_WORD, OBJECT(SHARED));
}

/* Each piece says which word, and gives it a pointer, a small integer, or four raw bytes. */
static void damage(const uint8_t *data, size_t size)
{
    for (; size >= DAMAGE_SIZE; data += DAMAGE_SIZE, size -= DAMAGE_SIZE) {
        size_t offset = (size_t)(data[1] & 15) * V8_WORD;
        int slot = data[0] % SLOTS;
        uint32_t value;

        memcpy(&value, data + 2, sizeof(value));
        if (data[1] & 64)
            memcpy((void *)(AT(slot) + offset + (data[1] & 16 ? 4 : 0)), &value, sizeof(value));
        else if (data[1] & 32)
            put(slot, offset, SMALL(value));
        else
            put(slot, offset, data[1] & 16 ? BASE + value % (SLOTS * SLOT) : OBJECT(value % SLOTS));
    }
}

/* As the unwinder would, but it believes any caller that is in code. */
static void walk_stack(void *guest, const struct image *image, const struct snapshot *snapshot,
                       uint64_t walk, struct native_stack *native)
{
    struct registers registers = {0};

    for (unsigned i = 0; i < DWREG_COUNT; i++)
        registers_set(&registers, i, snapshot->regs[i]);
    native->frames.len = 0;
    for (const struct mapping *mapping;
         native->frames.len < 16 &&
         (mapping = image_find(image, registers.values[DWREG_PC], snapshot->taken_ns));) {
        bool is_caller = native->frames.len;
        struct native_frame frame = {mapping->binary, registers.values[DWREG_PC] - is_caller,
                                     .sp = registers.values[DWREG_SP]};
        struct step step = {image,
                            snapshot,
                            native,
                            walk,
                            &frame,
                            &registers,
                            .position = is_caller ? AFTER_CALL : AT_INSTRUCTION};
        enum step_result result;

        while ((result = v8_runtime.process->step(guest, &step)) == STEP_NEXT)
            REQUIRE(step.attempt++ == 0);
        REQUIRE(array_add(&native->frames, frame) == 0);
        if (result == STEP_LOST || result == STEP_NOT_MINE)
            break;
        REQUIRE(step.caller.values[DWREG_SP] >= frame.sp);
        registers = step.caller;
    }
}

static void check_undamaged(const struct merged_stack *merged)
{
    REQUIRE(merged->frames.len == 4);
    array_each (frame, &merged->frames)
        REQUIRE(frame->code && strcmp(frame->code->name, "price") == 0 &&
                strcmp(frame->code->file, "/a b.js") == 0 && frame->line == 2);
}

static struct image *make_image(void)
{
    struct image *image = image_new(1, 1, 0);

    REQUIRE(image && (image->anonymous = binary_new(BINARY_ANONYMOUS, "")));
    struct region code = {.mapping = {AT(STREAM), AT(INTERPRETER + 1), 0, image->anonymous}};
    REQUIRE(regions_add(&image->regions, &code) == 1);
    REQUIRE(mmap((void *)BASE, SLOTS * SLOT, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == (void *)BASE);
    return image;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const unsigned versions[][2] = {{11, 3}, {12, 4}, {13, 6}, {14, 6}};
    static struct services services;
    static struct image *image;
    const struct process_hooks *hooks = v8_runtime.process;

    if (!image)
        REQUIRE((services.memory = memory_new()) && (image = make_image()));
    if (!size)
        return 0;

    const unsigned *version = versions[*data % COUNT_OF(versions)];
    struct v8_program program = {.layout = v8_layout_of(version[0], version[1])};
    struct native_stack native = {0};
    struct merged_stack merged = {0};
    struct v8_guest *guest;
    char title[V8_TITLE_MAX];

    memset(program.bytecode_sizes, 1, sizeof(program.bytecode_sizes));
    memset((void *)BASE, 0, SLOTS * SLOT);
    make_function(program.layout);
    make_codes(program.layout);
    make_stack(program.layout);
    REQUIRE(hooks->enter(&services, &(struct host){.program = &program}, (void **)&guest) == 0);
    if (*data & 4)
        guest->codes.cache.limit = guest->functions.functions.limit =
            guest->functions.scripts.limit = *data;

    /* Half of the damage comes after the first reading, so that what is cached goes stale. */
    size_t half = (size - 1) / DAMAGE_SIZE / 2 * DAMAGE_SIZE;
    for (uint64_t round = 0; round < 2; round++) {
        struct snapshot snapshot = {
            .taken_ns = INT64_MAX / 2,
            .stacks = {{AT(STACK), 2 * SLOT, (void *)AT(STACK), NULL}},
            .sections = (void *)AT(SECTION),
            .sections_size = *data & 8 ? 0 : SLOT,
        };

        damage(data + 1 + round * half, round ? size - 1 - half : half);
        memcpy(snapshot.regs, (void *)AT(REGISTERS), MIN(sizeof(snapshot.regs), SLOT));
        snapshot.regs[DWREG_PC] = AT(STREAM + 1) - 1 - *data / 8;
        memory_begin(services.memory, (uint32_t)getpid());
        walk_stack(guest, image, &snapshot, 2 * round + 1, &native);
        if (!hooks->confirm(guest, &snapshot))
            walk_stack(guest, image, &snapshot, 2 * round + 2, &native);
        REQUIRE(hooks->merge(guest, &snapshot, &native, &merged) >= 0);
        if (size <= DAMAGE_SIZE)
            check_undamaged(&merged);
        guest->worker_run = (struct native_frame){.sp = AT(STACK) + round, .cfa = AT(STACK_END)};
        hooks->thread_title(guest, &snapshot, title, sizeof(title));
    }
    hooks->leave(guest);
    array_free(&native.frames);
    array_free(&merged.frames);
    return 0;
}
