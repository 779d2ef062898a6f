/* Puts functions in place of the frames that frames.c noted. */
#include "v8/arch.h"
#include "v8/guest.h"

#include <errno.h>

#define MARKER_UNNAMED "[unnamed JavaScript frame]"
#define MAX_INLINED 64

struct v8_merger {
    struct v8_guest *guest;
    const struct snapshot *snapshot;
    const struct native_stack *native;
    uint32_t place;
    bool is_past_function; /* one has been added, further in */
    bool has_unnamed, out_of_memory;
};

static void add(struct v8_merger *merger, struct merged_frame frame)
{
    frame.place = merger->place;
    merger->out_of_memory |= array_add(&merger->guest->merged, frame) < 0;
}

static void add_function(struct v8_merger *merger, const struct v8_function *function,
                         uint32_t line)
{
    add(merger, function ? (struct merged_frame){.code = function->named, .line = line}
                         : (struct merged_frame){.marker = MARKER_UNNAMED});
    merger->has_unnamed |= !function;
    merger->is_past_function = true;
}

static struct v8_function *function_of(struct v8_guest *guest, struct v8_shared shared)
{
    return shared.address ? v8_functions_get(&guest->functions, shared.address, shared.identity)
                          : NULL;
}

static void add_at(struct v8_merger *merger, struct v8_shared shared, int32_t source)
{
    const struct v8_function *function = function_of(merger->guest, shared);

    add_function(merger, function,
                 function ? v8_functions_line(&merger->guest->functions, function, source) : 0);
}

/* The closure may have moved since the snapshot, so this needs to be borne out by something else.
 */
static struct v8_shared read_late(struct v8_heap *heap, uint64_t closure)
{
    struct v8_shared shared = {.address =
                                   v8_field(heap, closure, heap->layout->at->closure_shared)};

    return v8_shared_identity(heap, shared.address, &shared.identity) ? shared
                                                                      : (struct v8_shared){0};
}

static struct v8_position position_of(struct v8_merger *merger, const struct v8_frame *frame)
{
    struct v8_code *code = frame->code;
    int64_t offset = (int64_t)(frame->pc - code->start);
    /* Otherwise it has taken an exit already: the deoptimiser's entry makes no frame. */
    bool awaits_return = frame > merger->guest->frames.items
                             ? frame[-1].fp || frame[-1].place + 1 != frame->place
                             : frame->place > 0;

    if (code->tier == V8_OPTIMISED && awaits_return && offset + 1 >= code->body_end)
        offset =
            (int64_t)v8_code_before_exit(&merger->guest->codes, code, (uint64_t)offset + 1) - 1;
    return v8_positions_find(&code->positions,
                             offset >= 0 && offset < code->body_end ? offset : INT32_MIN);
}

static void add_compiled(struct v8_merger *merger, const struct v8_frame *frame)
{
    struct v8_codes *codes = &merger->guest->codes;
    struct v8_code *code = frame->code;
    uint64_t closure = frame->closure ?: merger->snapshot->regs[v8_arch_closure];
    struct v8_shared shared = v8_snapshot_shared(merger->snapshot, frame->closure);

    /* If they differ, other code has taken the place of the frame's. */
    if (shared.address && !v8_code_is_of(codes, code, shared)) {
        if (code->shared.address)
            stamped_drop(&codes->cache, &code->stamped);
        add_at(merger, shared, -1);
        return;
    }
    if (!code->shared.address)
        v8_code_is_of(codes, code, read_late(codes->heap, closure));

    struct v8_position position = position_of(merger, frame);
    for (int depth = 0; position.inlining != V8_NOT_INLINED; depth++) {
        if (depth == MAX_INLINED || (size_t)position.inlining >= code->inlinings.len) {
            add_function(merger, NULL, 0);
            position.source = -1;
            break;
        }
        struct v8_inlining *inlining = &code->inlinings.items[position.inlining];
        add_at(merger, v8_code_inlined(codes, code, inlining), position.source);
        position = inlining->call;
    }
    add_at(merger, code->shared, position.source);
}

static uint64_t slot_of(const struct v8_merger *merger, const struct v8_frame *frame, int offset)
{
    uint64_t address = frame->fp + (uint64_t)offset;

    return address >= merger->native->frames.items[frame->place].sp
               ? snapshot_word(merger->snapshot, address)
               : 0;
}

/* Where the interpreter has got to in a frame, or 0 if that is of another kind. */
static int64_t bytecode_offset(const struct v8_merger *merger, const struct v8_frame *frame)
{
    uint64_t bytecode = slot_of(merger, frame, V8_FRAME_BYTECODE);
    uint64_t saved = slot_of(merger, frame, V8_FRAME_BYTECODE_OFFSET);
    const uint64_t *registers = merger->snapshot->regs;

    if ((frame->code && frame->code->tier != V8_NO_TIER) || !frame->closure ||
        !V8_IS_OBJECT(bytecode) || (uint32_t)saved)
        return 0;
    /* A handler saves the offset only before it makes a call. */
    if (frame->place == 1 && registers[DWREG_FP] == frame->fp &&
        registers[v8_arch_bytecode] == bytecode && registers[v8_arch_bytecode_offset] < INT32_MAX)
        return (int64_t)registers[v8_arch_bytecode_offset];
    return v8_small(saved);
}

/*
 * Further out than a function, the built-ins without one only pass calls on. A bytecode's handler
 * is a part of its function.
 */
static void add_stub(struct v8_merger *merger, const struct v8_frame *frame)
{
    struct v8_guest *guest = merger->guest;
    const struct native_frame *native = &merger->native->frames.items[frame->place];
    const struct v8_frame *next = frame + 1;
    bool is_handler = next < guest->frames.items + guest->frames.len &&
                      next->place == frame->place + 1 && bytecode_offset(merger, next);

    if (frame->builtin) {
        struct native_frame *original = &guest->originals.items[guest->originals.len++];

        *original = *native;
        original->binary = guest->program->binary;
        original->address = frame->builtin;
        native = original;
    }
    add(merger, merger->is_past_function || is_handler ? (struct merged_frame){0}
                                                       : (struct merged_frame){.native = native});
}

/* The frame of a function that has no code of its own: it is interpreted, or is a built-in. */
static void add_closure(struct v8_merger *merger, const struct v8_frame *frame)
{
    struct v8_guest *guest = merger->guest;
    struct v8_shared shared = v8_snapshot_shared(merger->snapshot, frame->closure);
    int64_t offset = bytecode_offset(merger, frame);
    uint64_t bytecode = slot_of(merger, frame, V8_FRAME_BYTECODE);
    bool is_late = !shared.address;

    if (is_late)
        shared = read_late(&guest->heap, frame->closure);

    struct v8_function *function = function_of(guest, shared);
    bool is_in_binary = frame->builtin ||
                        merger->native->frames.items[frame->place].binary == guest->program->binary;
    if (function && function->named->is_builtin && is_in_binary) {
        if (function->named->is_shim)
            add_stub(merger, frame);
        else
            add(merger, (struct merged_frame){.code = function->named});
        return;
    }
    if (function && is_late &&
        (!bytecode || v8_shared_bytecode(&guest->heap, shared.address) != bytecode))
        function = NULL;
    add_function(merger, function,
                 function && offset
                     ? v8_functions_bytecode_line(&guest->functions, function, bytecode, offset)
                     : 0);
}

static void add_frame(struct v8_merger *merger, const struct v8_frame *frame)
{
    struct v8_guest *guest = merger->guest;
    const struct native_frame *native = &merger->native->frames.items[frame->place];
    const struct v8_layout *layout = guest->heap.layout;

    if (frame->code && frame->code->tier != V8_NO_TIER)
        add_compiled(merger, frame);
    else if (frame->closure)
        add_closure(merger, frame);
    else if (frame->builtin || native->binary->kind != BINARY_ANONYMOUS)
        add_stub(merger, frame);
    else if (frame->marker == 2UL * layout->regexp_frame)
        add(merger, (struct merged_frame){.code = guest->regexp});
    else
        add(merger, (struct merged_frame){.native = native});
}

static bool is_landmark(const struct v8_program *program, const struct native_frame *frame,
                        enum v8_landmark landmark)
{
    return frame->binary == program->binary && frame->function_start &&
           frame->function_start == program->landmarks[landmark];
}

int v8_merge(void *self, const struct snapshot *snapshot, const struct native_stack *native,
             struct merged_stack *out)
{
    struct v8_guest *guest = self;
    struct v8_merger merger = {guest, snapshot, .native = native};
    size_t next = 0, collector = SIZE_MAX;

    guest->merged.len = guest->originals.len = 0;
    guest->worker_run = (struct native_frame){0};
    merger.out_of_memory = array_reserve(&guest->originals, guest->frames.len) < 0;
    while (guest->frames.len &&
           guest->frames.items[guest->frames.len - 1].place >= native->frames.len)
        guest->frames.len--;
    array_each (frame, &native->frames) {
        if (is_landmark(guest->program, frame, V8_COLLECT) ||
            is_landmark(guest->program, frame, V8_MARK_STEP))
            collector = (size_t)(frame - native->frames.items);
        if (is_landmark(guest->program, frame, V8_WORKER_RUN))
            guest->worker_run = *frame;
    }
    for (; merger.place < native->frames.len && !merger.out_of_memory; merger.place++) {
        if (next < guest->frames.len && guest->frames.items[next].place == merger.place) {
            add_frame(&merger, &guest->frames.items[next++]);
        } else if (merger.place == collector) {
            add(&merger, (struct merged_frame){.native = &native->frames.items[collector]});
            add(&merger, (struct merged_frame){.marker = MARKER_GC});
        }
    }
    guest->frames.len = 0;
    if (merger.out_of_memory ||
        merged_stack_replace(native, guest->merged.items, guest->merged.len, out) < 0)
        return -ENOMEM;
    out->faults[FAULT_UNNAMED] = merger.has_unnamed;
    return guest->merged.len > 0;
}
