#include "v8/positions.h"

#include "process/cursor.h"

#include <errno.h>

/* The offset of a function's entry, from which the first in a table counts. */
#define ENTRY_OFFSET (-1)
#define FLAG_BITS 2
/* The bytecodes below this are prefixes that widen the next one's operands, by two or by four. */
#define PREFIX_COUNT 4

struct v8_position v8_position_unpack(uint64_t packed)
{
    bool is_external = packed & 1;

    return (struct v8_position){
        .source = is_external ? -1 : (int32_t)(packed >> 1 & 0x3fffffff) - 1,
        .inlining = (int32_t)(packed >> 31 & 0xffff) - 1,
    };
}

static int64_t unfold(uint64_t number)
{
    return (int64_t)(number >> 1 ^ -(number & 1));
}

void v8_positions_read(struct v8_heap *heap, uint64_t table, v8_positions *out)
{
    size_t size;
    CLEANUP(free_p) uint8_t *bytes = v8_bytes(heap, table, V8_ARRAY_ITEMS, &size);
    uint64_t offset = (uint64_t)ENTRY_OFFSET, packed = 0;

    if (!bytes)
        return;
    for (struct cursor cursor = {bytes, bytes + size, false}; cursor.at < cursor.end;) {
        uint64_t step = cursor_varint(&cursor);

        /* Without flags it is a signed number, whose size is what counts. */
        offset += step >> (heap->layout->has_flagged_positions ? FLAG_BITS : 1);
        packed += (uint64_t)unfold(cursor_varint(&cursor));

        struct v8_position position = v8_position_unpack(packed);
        position.offset = (int32_t)offset;
        if (cursor.failed || offset + 1 > INT32_MAX || array_add(out, position) < 0) {
            array_free(out);
            return;
        }
    }
}

/* The size of the instruction at `at`, with any prefix; 0 if it is unknown. */
static size_t bytecode_size(const struct v8_program *program, const uint8_t *at, size_t left)
{
    if (*at >= PREFIX_COUNT)
        return program->bytecode_sizes[0][*at];
    return left > 1 ? 1 + program->bytecode_sizes[1 + *at % 2][at[1]] : 0;
}

void v8_positions_read_baseline(struct v8_heap *heap, const struct v8_program *program,
                                uint64_t table, uint64_t bytecode, v8_positions *out)
{
    const struct v8_offsets *offsets = heap->layout->at;
    size_t table_size, code_size, at = 0;
    CLEANUP(free_p) uint8_t *sizes = v8_bytes(heap, table, V8_ARRAY_ITEMS, &table_size);
    CLEANUP(free_p) uint8_t *code = v8_bytes(heap, bytecode, offsets->bytecode_start, &code_size);
    v8_positions sources = {0};

    if (!sizes || !code)
        return;
    v8_positions_read(heap, v8_field(heap, bytecode, offsets->bytecode_positions), &sources);

    struct cursor cursor = {sizes, sizes + table_size, false};
    int result = array_add(out, v8_positions_find(&sources, ENTRY_OFFSET));
    for (uint64_t offset = cursor_varint(&cursor); result == 0 && cursor.at < cursor.end;
         offset += cursor_varint(&cursor)) {
        struct v8_position position = v8_positions_find(&sources, (int64_t)at);
        size_t size = at < code_size ? bytecode_size(program, code + at, code_size - at) : 0;

        position.offset = (int32_t)offset;
        if (!size || offset > INT32_MAX)
            result = -EBADMSG;
        else if (position.source != out->items[out->len - 1].source)
            result = array_add(out, position);
        at += size;
    }
    if (result < 0 || at != code_size)
        array_free(out);
    array_free(&sources);
}

struct v8_position v8_positions_find(const v8_positions *positions, int64_t offset)
{
    size_t before = COUNT_BEFORE(i, positions->len, positions->items[i].offset <= offset);

    return before ? positions->items[before - 1]
                  : (struct v8_position){ENTRY_OFFSET, -1, V8_NOT_INLINED};
}
