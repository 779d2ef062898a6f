#include "v8/codes.h"

#include "base/clock.h"
#include "process/cursor.h"
#include "v8/arch.h"

#include <string.h>

#define CODES_LIMIT (8 << 20)
#define CODE_ALIGNMENT 32
#define MAX_CODE_SIZE (1 << 20)
#define TRUSTED_NS (500 * NS_PER_MS)
#define WRAPPER_SHARED 8
#define MAX_INLININGS 4096
/* In deoptimisation data, after the first exit's offset: two counts, and three items for each. */
#define FIRST_EXIT_PC 5
#define EXIT_ITEMS 3

/* As V8 stores it. */
struct packed_inlining {
    uint64_t position;
    uint32_t literal, unused;
};

static void code_free(void *self)
{
    struct v8_code *code = self;

    array_free(&code->positions);
    array_free(&code->inlinings);
    free(code);
}

void v8_codes_init(struct v8_codes *codes, struct v8_heap *heap, const struct v8_program *program)
{
    *codes = (struct v8_codes){.heap = heap, .program = program};
    stamped_init(&codes->cache, CODES_LIMIT, code_free);
}

void v8_codes_free(struct v8_codes *codes)
{
    stamped_free(&codes->cache);
    array_free(&codes->starts);
}

static struct v8_shared identify(struct v8_heap *heap, uint64_t address)
{
    struct v8_shared shared = {.address = address};

    return v8_shared_identity(heap, address, &shared.identity) ? shared : (struct v8_shared){0};
}

static void read_optimised(struct v8_heap *heap, struct v8_code *code, uint64_t data,
                           uint64_t table)
{
    const struct v8_offsets *at = heap->layout->at;
    uint64_t outer = v8_item(heap, data, at->outer_function);
    size_t size;
    CLEANUP(free_p) uint8_t *bytes =
        v8_bytes(heap, v8_item(heap, data, at->inlinings), V8_ARRAY_ITEMS, &size);

    if (!v8_is(heap, outer, heap->layout->type.shared))
        outer = v8_field(heap, outer, WRAPPER_SHARED);
    code->shared = identify(heap, outer);
    code->body_end = MIN(code->size, (uint32_t)v8_small(v8_item(heap, data, at->first_exit)));
    v8_positions_read(heap, table, &code->positions);
    for (size_t i = 0; i < MIN(size / sizeof(struct packed_inlining), MAX_INLININGS); i++) {
        struct packed_inlining packed;

        memcpy(&packed, bytes + i * sizeof(packed), sizeof(packed));
        if (array_add(&code->inlinings, (struct v8_inlining){v8_position_unpack(packed.position),
                                                             .literal = packed.literal}) < 0)
            break;
    }
}

static uint64_t baseline_bytecode(struct v8_heap *heap, const struct v8_code *code)
{
    uint64_t data = v8_field(heap, code->object, heap->layout->at->code_data);

    return v8_is(heap, data, heap->layout->type.interpreter_data) ? v8_field(heap, data, V8_WORD)
                                                                  : data;
}

static void read_baseline(struct v8_codes *codes, struct v8_code *code, uint64_t table)
{
    uint64_t sizes = v8_field(codes->heap, table, V8_ARRAY_ITEMS);

    code->body_start = (uint32_t)cursor_varint(
        &(struct cursor){(const uint8_t *)&sizes, (const uint8_t *)(&sizes + 1), false});
    v8_positions_read_baseline(codes->heap, codes->program, table,
                               baseline_bytecode(codes->heap, code), &code->positions);
}

static struct v8_code *read_code(struct v8_codes *codes, uint64_t object, uint64_t start,
                                 uint32_t size)
{
    struct v8_heap *heap = codes->heap;
    const struct v8_offsets *at = heap->layout->at;
    struct v8_code *code = malloc(sizeof(*code));
    unsigned above_baseline = (v8_number(heap, object, at->code_flags, 1) & V8_CODE_KIND_MASK) -
                              heap->layout->baseline_kind;
    uint64_t data = v8_field(heap, object, at->code_data);
    uint64_t table = v8_field(heap, object, at->code_positions);

    if (!code)
        return NULL;
    *code = (struct v8_code){.object = object, .start = start, .size = size, .body_end = size};
    code->tier = !above_baseline ? V8_BASELINE : above_baseline <= 2 ? V8_OPTIMISED : V8_NO_TIER;
    if (code->tier == V8_BASELINE)
        read_baseline(codes, code, table);
    if (code->tier == V8_OPTIMISED)
        read_optimised(heap, code, data, table);
    if (heap->allowance < 0) {
        code_free(code);
        return NULL;
    }
    stamped_add(&code->stamped, start - at->stream_start + V8_STREAM_CODE, V8_WORD, object);
    stamped_add(&code->stamped, object - V8_TAG + at->code_data, V8_WORD, data);
    code->stamped.size = sizeof(*code) + code->positions.cap * sizeof(*code->positions.items) +
                         code->inlinings.cap * sizeof(*code->inlinings.items);
    return stamped_put(&codes->cache, start, &code->stamped) == 0 ? code : NULL;
}

/* The Code object whose instructions begin at `start`, or 0. It and their header name each other.
 */
static uint64_t object_at(struct v8_codes *codes, uint64_t start)
{
    struct v8_heap *heap = codes->heap;
    uint64_t stream = start - heap->layout->at->stream_start + V8_TAG, header[2];

    /* Most instructions are no address, and following them would cost a system call each. */
    if (!memory_read(heap->memory, stream - V8_TAG, header, sizeof(header)) ||
        !V8_IS_OBJECT(header[0]) || !V8_IS_OBJECT(header[1]) || (header[0] | header[1]) >> 48)
        return 0;
    if ((codes->stream_map && header[0] != codes->stream_map) ||
        !v8_is(heap, stream, heap->layout->type.stream) ||
        !v8_is(heap, header[1], heap->layout->type.code) ||
        v8_field(heap, header[1], V8_CODE_START) != start)
        return 0;
    codes->stream_map = header[0];
    return header[1];
}

/* Lists a start in place of any that its code now covers, and of those that have been evicted. */
static bool list_start(struct v8_codes *codes, const struct v8_code *code)
{
    size_t kept = 0;

    if (codes->starts.len > 2 * codes->cache.entries.len) {
        array_each (start, &codes->starts)
            if (map_get(&codes->cache.entries, start))
                codes->starts.items[kept++] = *start;
        codes->starts.len = kept;
    }
    if (array_reserve(&codes->starts, codes->starts.len + 1) < 0)
        return false;

    uint64_t *starts = codes->starts.items;
    size_t first = COUNT_BEFORE(i, codes->starts.len, starts[i] < code->start);
    size_t end = COUNT_BEFORE(i, codes->starts.len, starts[i] < code->start + code->size);
    memmove(starts + first + 1, starts + end, (codes->starts.len - end) * sizeof(*starts));
    starts[first] = code->start;
    codes->starts.len += first + 1 - end;
    return true;
}

struct v8_code *v8_codes_find(struct v8_codes *codes, uint64_t address, uint64_t low)
{
    size_t before = COUNT_BEFORE(i, codes->starts.len, codes->starts.items[i] <= address);
    struct v8_code **known =
        before ? (struct v8_code **)map_get(&codes->cache.entries, &codes->starts.items[before - 1])
               : NULL;

    if (known && address - (*known)->start < (*known)->size) {
        (*known)->stamped.is_used = true;
        return *known;
    }
    for (uint64_t start = address & -(uint64_t)CODE_ALIGNMENT;
         start > low && v8_spend(codes->heap, 4UL * CODE_ALIGNMENT) &&
         address - start < MAX_CODE_SIZE;
         start -= CODE_ALIGNMENT) {
        uint64_t object = object_at(codes, start);

        if (!object)
            continue;
        uint64_t size =
            v8_number(codes->heap, object, codes->heap->layout->at->code_size, sizeof(uint32_t));
        if (address - start >= size || size > MAX_CODE_SIZE)
            break;
        struct v8_code *code = read_code(codes, object, start, (uint32_t)size);
        return code && list_start(codes, code) ? code : NULL;
    }
    return NULL;
}

bool v8_code_is_of(struct v8_codes *codes, struct v8_code *code, struct v8_shared shared)
{
    if (code->tier == V8_BASELINE && !code->shared.address && shared.address) {
        uint64_t bytecode = v8_shared_bytecode(codes->heap, shared.address);

        if (bytecode && bytecode == baseline_bytecode(codes->heap, code))
            code->shared = shared;
    }
    if (!shared.address || !code->shared.address || code->shared.identity != shared.identity)
        return false;
    code->shared = shared; /* it may have moved */
    return true;
}

/*
 * A check costs more than the rest of a snapshot. Other code passes for this only if it is of the
 * same function, and has a call at the same address or has been compiled within moments.
 */
void v8_code_vouch(struct v8_codes *codes, struct v8_code *code, struct v8_shared shared,
                   uint32_t offset, int64_t taken_ns)
{
    uint32_t *known = &code->returns[offset % V8_KNOWN_RETURNS];
    bool is_familiar = offset ? *known == offset : taken_ns - code->stamped.checked_ns < TRUSTED_NS;

    if (offset)
        *known = offset;
    if (!v8_code_is_of(codes, code, shared) || !is_familiar)
        stamped_get(&codes->cache, code->start);
}

/* 0 if the Code object has moved. */
static uint64_t data_of(struct v8_heap *heap, const struct v8_code *code)
{
    return v8_field(heap, code->object, V8_CODE_START) == code->start
               ? v8_field(heap, code->object, heap->layout->at->code_data)
               : 0;
}

uint32_t v8_code_before_exit(struct v8_codes *codes, struct v8_code *code, uint64_t offset)
{
    uint32_t past = (uint32_t)offset - code->body_end;
    uint32_t item =
        codes->heap->layout->at->first_exit + FIRST_EXIT_PC + past / v8_arch_exit_size * EXIT_ITEMS;

    if (code->exit != offset)
        code->before_exit =
            (uint32_t)v8_small(v8_item(codes->heap, data_of(codes->heap, code), item));
    code->exit = (uint32_t)offset;
    return past % v8_arch_exit_size || code->before_exit > code->body_end ? 0 : code->before_exit;
}

struct v8_shared v8_code_inlined(struct v8_codes *codes, const struct v8_code *code,
                                 struct v8_inlining *inlining)
{
    struct v8_heap *heap = codes->heap;

    if (inlining->literal == UINT32_MAX)
        return code->shared;
    if (!inlining->shared.address) {
        uint64_t literals = v8_item(heap, data_of(heap, code), heap->layout->at->literals);

        inlining->shared = identify(heap, v8_item(heap, literals, inlining->literal));
    }
    return inlining->shared;
}
