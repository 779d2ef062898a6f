#include "python/awaits.h"

#include <string.h>

#define MAX_AWAITERS 8
#define MAX_HOPS 4 /* futures between a task and the one that awaits it */
#define MAX_CALLBACKS 4
#define MAX_CELLS 8
#define FUTURE_PENDING 0
#define FREE_THREADED_HEADER 32

/* Fields, in words from an object's header. */
enum {
    FUTURE_CALLBACK = 1,
    FUTURE_CALLBACKS = 3,
    TASK_COROUTINE = 1, /* this and the next count from the future that the task waits for */
    TASK_NAME = 2,
    BOUND_SELF = 1, /* of a method, built in or not */
    PARTIAL_ARGUMENTS = 1,
};

/* Fields of a frame, in bytes, that the walker has no use for. */
#define FRAME_VALUES 64 /* up to 3.10 the stack's bottom, and then its top or that top's index */
#define FRAME_TOP_39 72
#define FRAME_DEPTH_310 80
#define FRAME_STATE_310 108

enum coroutine_state {
    COROUTINE_NEW,
    COROUTINE_SUSPENDED,
    COROUTINE_RUNNING,
    COROUTINE_ENDED,
};

/* Patch releases have added fields to a task's start, so these count back from its end. */
static const struct task_layout {
    uint8_t waiter_from_end, state_before_waiter; /* words */
    uint8_t frame;                                /* of a coroutine, if it holds one */
    uint8_t function_name, function_closure;
} task_layouts[] = {
    {5, 8, 0, 6, 4}, /* 3.9 */
    {5, 8, 0, 2, 7}, {6, 5, 8, 2, 7}, {6, 5, 7, 2, 7},
    {4, 2, 7, 2, 7}, {6, 2, 7, 2, 7}, /* 3.14 and later */
};

static const struct task_layout *layout_of(const struct python_heap *heap)
{
    return &task_layouts[MIN(heap->process->minor - 9, COUNT_OF(task_layouts) - 1)];
}

static size_t waiter_offset(const struct python_heap *heap)
{
    bool has_thread =
        heap->process->minor >= 14 && heap->process->layout.bytes_size == FREE_THREADED_HEADER;

    return heap->task_size - (layout_of(heap)->waiter_from_end + has_thread) * WORD;
}

static size_t state_offset(const struct python_heap *heap)
{
    return waiter_offset(heap) - layout_of(heap)->state_before_waiter * WORD;
}

size_t python_task_links(const struct python_heap *heap)
{
    return waiter_offset(heap) + 4 * WORD;
}

static bool is_future(enum python_kind kind)
{
    return kind == KIND_TASK || kind == KIND_FUTURE || kind == KIND_GATHERING;
}

static bool is_pending(const struct python_heap *heap, const struct python_object *future)
{
    return is_future(future->kind) &&
           (uint32_t)python_word(future, state_offset(heap)) == FUTURE_PENDING;
}

struct python_task_frame python_frame_place(struct python_heap *heap,
                                            const struct python_object *object, size_t offset)
{
    const struct python_layout *layout = &heap->process->layout;
    /* From 3.14, the pointer's low bits say how it is counted. */
    uint64_t code = python_word(object, offset + layout->frame_code) & ~(WORD - 1);
    uint64_t instruction = python_word(object, offset + layout->frame_instruction);
    uint64_t first = code + layout->code_instructions;
    uint32_t copy =
        layout->code_copies ? (uint32_t)python_word(object, offset + layout->frame_copy) : 0;

    if (heap->process->minor <= 10)
        return (struct python_task_frame){
            code, (int32_t)((uint32_t)instruction << (heap->process->minor - 9))};
    if (copy)
        first = probe_word(heap->probe, probe_word(heap->probe, code + layout->code_copies) +
                                            (1ULL + copy) * WORD);
    return (struct python_task_frame){code, (int32_t)(instruction - first)};
}

static enum coroutine_state state_by_number(uint32_t minor, int8_t number)
{
    if (minor >= 15)
        return !number       ? COROUTINE_NEW
               : number < 4  ? COROUTINE_SUSPENDED
               : number == 4 ? COROUTINE_RUNNING
                             : COROUTINE_ENDED;
    if (number >= 0)
        return number ? COROUTINE_ENDED : COROUTINE_RUNNING;
    return number == (minor >= 13 ? -3 : -2) ? COROUTINE_NEW : COROUTINE_SUSPENDED;
}

/* Up to 3.10, its frame is another object, which takes its place in `object`. */
static enum coroutine_state open_coroutine(struct python_heap *heap, struct python_object *object,
                                           struct python_task_frame *place, uint64_t *top)
{
    uint32_t minor = heap->process->minor;
    size_t frame = minor > 10 ? object->header + layout_of(heap)->frame * WORD : 0;

    if (minor <= 10 &&
        python_read(heap, python_field(object, 0), sizeof(object->bytes), object) != KIND_FRAME)
        return COROUTINE_ENDED;
    *place = python_frame_place(heap, object, frame);
    *top = python_word(object, frame + FRAME_VALUES);
    if (minor == 9) {
        *top = python_word(object, FRAME_TOP_39);
        return !*top                    ? COROUTINE_RUNNING
               : place->instruction < 0 ? COROUTINE_NEW
                                        : COROUTINE_SUSPENDED;
    }
    if (minor == 10) {
        *top += (uint32_t)python_word(object, FRAME_DEPTH_310) * WORD;
        return state_by_number(minor, (int8_t)python_word(object, FRAME_STATE_310));
    }
    if (minor <= 13)
        *top = object->address + frame + heap->process->layout.frame_locals + (uint32_t)*top * WORD;
    return state_by_number(minor, (int8_t)(python_word(object, frame - WORD) >> 24));
}

/* What a suspended frame awaits is on top of its stack; from 3.15, under one more item. */
static uint64_t awaited_by(struct python_heap *heap, const struct python_object *holder,
                           uint64_t top)
{
    uint64_t address = top - (heap->process->minor >= 15 ? 2 : 1) * WORD;
    uint64_t offset = address - holder->address;

    return (offset <= sizeof(holder->bytes) - WORD ? python_word(holder, offset)
                                                   : probe_word(heap->probe, address)) &
           ~(WORD - 1);
}

/* Returns false if the coroutines aren't in a state that they can all be in at once. */
static bool read_frames(struct python_heap *heap, uint64_t next, struct python_reading *reading)
{
    struct python_object object;

    for (int steps = 0; steps < 2 * PYTHON_TASK_DEPTH && reading->depth < PYTHON_TASK_DEPTH;
         steps++) {
        enum python_kind kind = python_read(heap, next, sizeof(object.bytes), &object);
        struct python_task_frame place;
        uint64_t top;

        next = python_field(&object, 0);
        if (kind == KIND_WRAPPER)
            continue;
        if (kind != KIND_COROUTINE && kind != KIND_GENERATOR)
            return reading->depth || kind != KIND_UNREADABLE;

        enum coroutine_state state = open_coroutine(heap, &object, &place, &top);
        if (state == COROUTINE_ENDED || (state != COROUTINE_SUSPENDED && reading->depth))
            return false;
        reading->frames[reading->depth++] = place;
        reading->is_running = state == COROUTINE_RUNNING;
        if (state != COROUTINE_SUSPENDED)
            return true;
        next = awaited_by(heap, &object, top);
    }
    reading->lacks_end = true;
    return true;
}

static bool is_unchanged(struct python_heap *heap, const struct python_object *task)
{
    size_t from = state_offset(heap),
           size = waiter_offset(heap) + (TASK_COROUTINE + 1) * WORD - from;
    uint8_t now[16 * WORD];

    return probe_read(heap->probe, task->address + from, now, size) &&
           memcmp(now, task->bytes + from, size) == 0;
}

/* shield() gives a plain future, which has a callback of its own before the task's. */
static bool stands_for_task(struct python_heap *heap, const struct python_object *future)
{
    struct python_object callback;
    char name[PYTHON_SHORT_TEXT];

    if (future->kind != KIND_FUTURE)
        return is_future(future->kind);
    return python_field(future, FUTURE_CALLBACKS) &&
           python_read(heap, python_field(future, FUTURE_CALLBACK), sizeof(callback.bytes) / 4,
                       &callback) == KIND_FUNCTION &&
           strcmp(python_text(heap, python_field(&callback, layout_of(heap)->function_name), name),
                  "_outer_done_callback") == 0;
}

static enum python_outcome read_one(struct python_heap *heap, uint64_t address,
                                    struct python_object *task, struct python_reading *reading)
{
    struct python_object waiter;

    if (python_read(heap, address, PYTHON_MAX_TASK_SIZE, task) != KIND_TASK ||
        !is_pending(heap, task) ||
        (heap->process->minor >= 14 && !python_word(task, python_task_links(heap))))
        return READ_NOTHING;

    size_t at = waiter_offset(heap);
    uint64_t coroutine = python_word(task, at + TASK_COROUTINE * WORD);
    if (!coroutine)
        return READ_NOTHING;
    memset(reading, 0, offsetof(struct python_reading, frames));
    reading->address = address;
    reading->awaiter = NO_READING;
    python_read(heap, python_word(task, at), heap->task_size, &waiter);
    reading->is_ready = !waiter.address || (is_future(waiter.kind) && !is_pending(heap, &waiter));
    reading->awaits_task = stands_for_task(heap, &waiter);

    bool is_whole = read_frames(heap, coroutine, reading);
    if (!is_unchanged(heap, task))
        return READ_TORN;
    /* Its coroutine has returned, and the thread is finishing it. */
    if (!is_whole && !reading->depth && !waiter.address)
        return READ_NOTHING;
    python_text(heap, python_word(task, at + TASK_NAME * WORD), reading->name);
    return is_whole ? READ_WHOLE : READ_TORN;
}

/* The closures of gather(), shield() and wait() hold the future that they will finish. */
static uint64_t future_in_closure(struct python_heap *heap, const struct python_object *function,
                                  uint64_t finishing)
{
    const struct task_layout *layout = layout_of(heap);
    uint64_t cells[MAX_CELLS];
    char name[PYTHON_SHORT_TEXT];
    size_t count = python_items(heap, python_field(function, layout->function_closure), false,
                                cells, MAX_CELLS);

    python_text(heap, python_field(function, layout->function_name), name);
    if (strcmp(name, "_done_callback") != 0 && strcmp(name, "_inner_done_callback") != 0 &&
        strcmp(name, "_on_completion") != 0)
        return 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t held = probe_word(heap->probe, cells[i] + function->header);

        if (held != finishing && is_future(python_kind_at(heap, held)))
            return held;
    }
    return 0;
}

/* The task that a callback wakes, or the future that it finishes; or 0. */
static uint64_t target_of(struct python_heap *heap, const struct python_object *callback,
                          uint64_t finishing)
{
    uint64_t argument;

    switch (callback->kind) {
    case KIND_WRAPPER:
        return python_field(callback, 0);
    case KIND_BUILTIN:
        return python_field(callback, BOUND_SELF);
    case KIND_METHOD: /* of a TaskGroup */
        return python_attribute(heap, python_field(callback, BOUND_SELF), "_parent_task");
    case KIND_PARTIAL: /* of wait_for(), up to 3.11 */
        return python_items(heap, python_field(callback, PARTIAL_ARGUMENTS), false, &argument, 1)
                   ? argument
                   : 0;
    case KIND_FUNCTION:
        return future_in_closure(heap, callback, finishing);
    default:
        return 0;
    }
}

static uint64_t first_target(struct python_heap *heap, const struct python_object *future)
{
    uint64_t pairs[MAX_CALLBACKS], address = python_field(future, FUTURE_CALLBACK);
    size_t count =
        python_items(heap, python_field(future, FUTURE_CALLBACKS), true, pairs, MAX_CALLBACKS);
    struct python_object callback;

    for (size_t i = 0; i <= count; i++) {
        if (i && !python_items(heap, pairs[i - 1], false, &address, 1))
            continue;
        python_read(heap, address, sizeof(callback.bytes) / 4, &callback);

        uint64_t target = target_of(heap, &callback, future->address);
        if (is_future(python_kind_at(heap, target)))
            return target;
    }
    return 0;
}

/* From 3.14, a task is told which awaits it. If several do, it has a set of them. */
static uint64_t told_awaiter(struct python_heap *heap, const struct python_object *task)
{
    uint64_t told = heap->process->minor >= 14 ? python_word(task, state_offset(heap) - WORD) : 0;

    return python_kind_at(heap, told) == KIND_TASK ? told : 0;
}

/* Overwrites the future. */
static uint64_t find_awaiter(struct python_heap *heap, struct python_object *future)
{
    uint64_t target = told_awaiter(heap, future);

    for (int hop = 0; !target && hop < MAX_HOPS; hop++) {
        target = first_target(heap, future);
        if (!target || python_read(heap, target, heap->task_size, future) == KIND_TASK)
            return target;
        target = 0;
    }
    return target;
}

static enum python_outcome add_reading(struct python_readings *readings, uint64_t address,
                                       struct python_object *task)
{
    enum python_outcome outcome = READ_TORN;

    for (int i = 0;
         i < CENSUS_ATTEMPTS && outcome == READ_TORN && readings->count < PYTHON_MAX_READINGS; i++)
        outcome = read_one(readings->heap, address, task, &readings->all[readings->count]);
    readings->count += outcome == READ_WHOLE;
    return outcome;
}

/* The tasks of one gather() share a callback, and so all that lies beyond it. */
static bool share_awaiter(struct python_readings *readings, struct python_reading *reading,
                          const struct python_object *task)
{
    uint64_t callback = python_field(task, FUTURE_CALLBACK);

    for (const struct python_reading *other = readings->all; callback && other < reading; other++) {
        if (other->lead == callback) {
            reading->awaiter = other->awaiter;
            return true;
        }
    }
    return false;
}

enum python_outcome python_read_task(struct python_readings *readings, uint64_t address,
                                     uint32_t *index)
{
    struct python_object task;
    enum python_outcome outcome = add_reading(readings, address, &task);

    *index = (uint32_t)readings->count - 1;
    for (int depth = 0; outcome == READ_WHOLE && depth < MAX_AWAITERS; depth++) {
        struct python_reading *reading = &readings->all[readings->count - 1];
        uint64_t callback = python_field(&task, FUTURE_CALLBACK);

        if (share_awaiter(readings, reading, &task) ||
            !(address = find_awaiter(readings->heap, &task)))
            break;
        if (python_kind_at(readings->heap, callback) == KIND_FUNCTION)
            reading->lead = callback;
        for (uint32_t i = 0; i < *index && reading->awaiter == NO_READING; i++)
            if (readings->all[i].address == address && !readings->all[i].count)
                reading->awaiter = i;
        if (reading->awaiter != NO_READING || add_reading(readings, address, &task) != READ_WHOLE)
            break;
        reading->awaiter = (uint32_t)readings->count - 1;
    }
    return outcome;
}
