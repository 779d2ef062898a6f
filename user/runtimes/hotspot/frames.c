#include "hotspot/frames.h"

#include "hotspot/arch.h"
#include "hotspot/methods.h"

#define MARKER_UNKNOWN_METHOD "[unknown method]"
#define MOUNTING_METHOD "jdk.internal.vm.Continuation.run"
#define MAX_INLINED 256
#define MAX_SEARCHES 32
#define MAX_STUB_FRAME 4096
#define MAX_FRAMES ((size_t)4 * UNWIND_MAX_DEPTH)

void hotspot_walk_begin(struct hotspot_walk *walk, uint64_t number)
{
    *walk = (struct hotspot_walk){number, walk->frames, .certain = SIZE_MAX};
    walk->frames.len = 0;
}

/* Without a function, the native frame is only taken out. */
static bool note(struct hotspot_walk *walk, const struct step *step,
                 struct script_function *function, uint32_t line)
{
    struct merged_frame frame = {
        .code = function, .line = line, .place = (uint32_t)step->stack->frames.len};

    return walk->frames.len < MAX_FRAMES && array_add(&walk->frames, frame) == 0;
}

static bool note_marker(struct hotspot_walk *walk, const struct step *step, const char *marker)
{
    struct merged_frame frame = {.marker = marker, .place = (uint32_t)step->stack->frames.len};

    return walk->frames.len < MAX_FRAMES && array_add(&walk->frames, frame) == 0;
}

static bool note_method(struct hotspot_vm *vm, struct hotspot_walk *walk, const struct step *step,
                        struct script_function *function, uint32_t line, int64_t read_ns)
{
    /* A first walk is followed by one look for all that it read. Nothing follows a second. */
    if (vm->is_wary)
        hotspot_unloading_look(&vm->unloading, vm->memory, &vm->layout, vm->taken_ns);
    if (!hotspot_unloading_doubts(&vm->unloading, read_ns, vm->taken_ns))
        return note(walk, step, function, line);
    walk->has_unnamed = true;
    return note_marker(walk, step, MARKER_UNKNOWN_METHOD);
}

/* The method, if all that the frame says agrees with it. */
static const struct hotspot_method *
method_of(struct hotspot_vm *vm, const struct hotspot_activation *activation, uint32_t *line)
{
    const struct hotspot_method *method = hotspot_method_at(vm, activation->method);

    if (!method || (activation->is_whole && activation->pool_cache != method->pool_cache))
        return NULL;
    *line = method->function->first_line;
    if (!activation->is_whole || !method->code_size)
        return method;

    uint64_t index = activation->bytecode - method->code;
    if (index >= method->code_size)
        index = activation->saved_bytecode - method->code;
    *line = script_function_line(method->function, (int32_t)index);
    return index < method->code_size ? method : NULL;
}

static bool read_interpreted(struct hotspot_vm *vm, struct hotspot_walk *walk,
                             struct hotspot_blob *blob, const struct step *step,
                             struct hotspot_ways *ways)
{
    struct hotspot_activation activation = {0};
    uint32_t line;

    hotspot_arch_leave_interpreted(vm, blob, step, ways, &activation);
    if (!activation.method)
        return ways->count && note(walk, step, NULL, 0);

    const struct hotspot_method *method = method_of(vm, &activation, &line);
    return method && note_method(vm, walk, step, method->function, line, method->read_ns);
}

/* Where a call will return to, had the method's code not been made invalid meanwhile. */
static uint64_t original_pc(const struct hotspot_blob *blob, const struct snapshot *snapshot,
                            const struct registers *registers)
{
    uint64_t pc = registers->values[DWREG_PC];

    if (pc != blob->deopt_handlers[0] && pc != blob->deopt_handlers[1])
        return pc;
    return snapshot_word(snapshot, registers->values[DWREG_SP] + (uint64_t)blob->original_pc);
}

static bool read_compiled(struct hotspot_vm *vm, struct hotspot_walk *walk,
                          struct hotspot_blob *blob, const struct step *step,
                          struct hotspot_ways *ways)
{
    uint64_t pc = original_pc(blob, step->snapshot, step->registers);
    struct hotspot_point point = hotspot_point_from(vm, blob, pc);
    bool has_called = step->position == AFTER_CALL || pc != step->registers->values[DWREG_PC];
    uint32_t scope = point.scope, line = 0;
    struct script_function *function = NULL;

    walk->searches += !has_called || (point.pc != pc && blob->kind == BLOB_COMPILED);
    if (has_called && point.pc == pc)
        hotspot_arch_leave_frame(step->snapshot, step->frame->sp + blob->frame_size, ways);
    else
        scope = hotspot_arch_leave_compiled(vm, blob, step, ways);
    /* The stubs after a method's code are on the way from it to another. */
    if (!scope && !has_called && pc >= blob->stubs)
        return note(walk, step, NULL, 0);
    if (!scope)
        return note_method(vm, walk, step, blob->function, 0, blob->read_ns);
    for (int depth = 0; scope && depth < MAX_INLINED; depth++)
        if (!(function = hotspot_scope_read(vm, blob, &scope, &line)) ||
            !note_method(vm, walk, step, function, line, blob->read_ns))
            return false;
    return !scope && function->id == blob->function->id;
}

/* The method that is waiting there for a call to return, or NULL. */
static const struct script_function *calling_method(struct hotspot_vm *vm,
                                                    const struct snapshot *snapshot,
                                                    const struct registers *caller)
{
    uint64_t pc = caller->values[DWREG_PC];
    struct hotspot_blob *blob = hotspot_blob_at(vm, pc);
    struct hotspot_activation activation;
    uint32_t line;

    if (blob && blob->kind == BLOB_COMPILED) {
        pc = original_pc(blob, snapshot, caller);

        struct hotspot_point point = hotspot_point_from(vm, blob, pc);
        return point.pc == pc ? hotspot_scope_read(vm, blob, &point.scope, &line) : NULL;
    }
    if (!blob || blob->kind != BLOB_INTERPRETER ||
        !hotspot_arch_activation(snapshot, caller, &activation))
        return NULL;

    const struct hotspot_method *method = method_of(vm, &activation, &line);
    return method ? method->function : NULL;
}

/*
 * A virtual thread's compiled frames come back from the heap with the frame pointer of an earlier
 * carrier. This one's frames begin just above them, past any arguments and the JVM's own record.
 */
static void add_carrier(struct hotspot_vm *vm, const struct step *step, struct hotspot_ways *ways)
{
    for (uint64_t size = 2 * sizeof(size); size <= MAX_STUB_FRAME; size += sizeof(size)) {
        hotspot_arch_leave_frame(step->snapshot, step->frame->sp + size, ways);

        const struct script_function *method =
            calling_method(vm, step->snapshot, &ways->items->caller);
        if (method && strcmp(method->name, MOUNTING_METHOD) == 0) {
            ways->items->is_guess = true;
            return;
        }
        ways->count = 0;
    }
}

static bool read_frame(struct hotspot_vm *vm, struct hotspot_walk *walk, struct hotspot_blob *blob,
                       struct step *step, struct hotspot_ways *ways)
{
    uint64_t pc = step->registers->values[DWREG_PC];

    if (blob->kind == BLOB_INTERPRETER)
        return read_interpreted(vm, walk, blob, step, ways);
    if (blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE)
        return read_compiled(vm, walk, blob, step, ways);
    if (blob->kind == BLOB_THAW)
        add_carrier(vm, step, ways);
    hotspot_arch_leave_stub(vm, blob, step, ways);
    if (pc == vm->call_stub_return) {
        walk->thread = hotspot_arch_calling_thread(step);
        return note(walk, step, NULL, 0);
    }
    if (blob->kind == BLOB_THAW)
        return note_marker(walk, step, MARKER_SKIPPED);
    return note(walk, step, blob->function, 0);
}

/* Whether generated code could be waiting there for a call to return. */
static bool is_caller(struct hotspot_vm *vm, const struct snapshot *snapshot,
                      const struct registers *caller)
{
    uint64_t pc = caller->values[DWREG_PC], target;
    struct hotspot_blob *blob = hotspot_blob_at(vm, pc);
    struct hotspot_activation activation;
    uint32_t line;

    if (!blob)
        return false;
    if (blob->kind == BLOB_INTERPRETER)
        return hotspot_arch_activation(snapshot, caller, &activation) &&
               method_of(vm, &activation, &line);
    if (blob->kind == BLOB_COMPILED) {
        pc = original_pc(blob, snapshot, caller);
        if (pc && hotspot_point_from(vm, blob, pc).pc == pc)
            return true;
    }
    return pc == vm->call_stub_return || blob->kind == BLOB_THAW ||
           hotspot_arch_call_before(vm, blob, pc, &target);
}

/* A guess may have the right return address and the wrong frame, which the next caller shows. */
static bool leads_on(struct hotspot_vm *vm, const struct snapshot *snapshot,
                     const struct registers *caller)
{
    struct hotspot_blob *blob = hotspot_blob_at(vm, caller->values[DWREG_PC]);
    struct hotspot_ways next = {0};

    if (!blob || blob->kind != BLOB_COMPILED)
        return blob;
    hotspot_arch_leave_frame(snapshot, caller->values[DWREG_SP] + blob->frame_size, &next);
    return is_caller(vm, snapshot, &next.items->caller);
}

static bool calls(struct hotspot_vm *vm, uint64_t pc, const struct hotspot_blob *callee)
{
    struct hotspot_blob *blob = hotspot_blob_at(vm, pc);
    uint64_t target;

    return blob && hotspot_arch_call_before(vm, blob, pc, &target) &&
           target - callee->code.start < callee->code.size;
}

/* Whether some other return address lies on the way, which may be the real one. */
static bool passes_caller(struct hotspot_vm *vm, const struct step *step, uint64_t cfa)
{
    struct registers nearer = *step->registers;

    if (cfa - step->frame->sp > MAX_STUB_FRAME)
        return true;
    for (uint64_t at = step->frame->sp; at + sizeof(at) < cfa; at += sizeof(at)) {
        registers_set(&nearer, DWREG_PC, snapshot_word(step->snapshot, at));
        registers_set(&nearer, DWREG_SP, at + sizeof(at));
        if (is_caller(vm, step->snapshot, &nearer) && leads_on(vm, step->snapshot, &nearer))
            return true;
    }
    return false;
}

static enum step_result judge(struct hotspot_vm *vm, const struct hotspot_blob *blob,
                              const struct step *step, const struct hotspot_way *way)
{
    const struct registers *caller = &way->caller;
    uint64_t pc = caller->values[DWREG_PC];
    /* Each frame lies above the last, so that no chain can loop. */
    uint64_t least_sp = step->frame->sp + (step->position == AFTER_CALL);

    if (caller->values[DWREG_SP] < least_sp || (way->needs_call && !calls(vm, pc, blob)) ||
        (way->may_skip && passes_caller(vm, step, caller->values[DWREG_SP])))
        return STEP_NEXT;
    if (!hotspot_heap_at(vm, pc)) {
        const struct mapping *mapping = image_find(step->image, pc, step->snapshot->taken_ns);

        return blob->kind == BLOB_STUB && mapping && mapping->binary->kind == BINARY_FILE
                   ? STEP_IF_CALL
                   : STEP_NEXT;
    }
    return is_caller(vm, step->snapshot, caller) &&
                   (!way->is_guess || leads_on(vm, step->snapshot, caller))
               ? STEP_CALLER
               : STEP_NEXT;
}

static void forget_frame(struct hotspot_walk *walk, size_t place)
{
    while (walk->frames.len && walk->frames.items[walk->frames.len - 1].place == place)
        walk->frames.len--;
}

enum step_result hotspot_walk_step(struct hotspot_vm *vm, struct hotspot_walk *walk,
                                   struct step *step)
{
    struct hotspot_blob *blob = hotspot_blob_at(vm, step->registers->values[DWREG_PC]);
    size_t place = step->stack->frames.len;
    struct hotspot_ways ways;

    ways.count = 0;
    forget_frame(walk, place);
    walk->searches += step->attempt > 0;
    if (!blob || walk->searches > MAX_SEARCHES || !read_frame(vm, walk, blob, step, &ways)) {
        forget_frame(walk, place);
        ways.count = 0;
    }
    if (step->attempt >= ways.count) {
        walk->is_torn = true;
        return STEP_LOST;
    }

    const struct hotspot_way *way = &ways.items[step->attempt];
    enum step_result result = judge(vm, blob, step, way);
    if (result != STEP_NEXT && way->is_guess)
        walk->certain = MIN(walk->certain, place + 1);
    step->caller = way->caller;
    return result;
}
