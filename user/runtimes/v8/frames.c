/* Steps the unwinder through generated code and built-ins, and notes each frame for merge.c. */
#include "unwind/machine.h"
#include "v8/arch.h"
#include "v8/guest.h"
#include "walker_table.h"

#define MAX_REMEMBERED 65536
#define MAX_ADRIFT 1024
#define MAX_VAIN_SEARCHES 16
#define PAGE 4096
/* The built-ins start on a page within this much of the last function before them. */
#define MAX_LEAD (16UL * PAGE)

struct v8_shared v8_snapshot_shared(const struct snapshot *snapshot, uint64_t closure)
{
    const struct v8_stack *stack = snapshot_section(snapshot, WALKER_v8, sizeof(stack->header));
    size_t count =
        stack ? (stack->header.size - sizeof(stack->header)) / sizeof(*stack->closures) : 0;

    for (size_t i = 0; i < MIN(count, V8_MAX_CLOSURES); i++)
        if (stack->closures[i].address == closure)
            return (struct v8_shared){stack->closures[i].shared, stack->closures[i].identity};
    return (struct v8_shared){0};
}

/*
 * V8 maps its built-ins again beside its generated code, or copies them there if it can't, as on
 * some containers' filesystems. Gives the binary's address for the start of such a copy, or 0.
 */
static uint64_t copied_from(const struct v8_guest *guest, const struct mapping *mapping)
{
    const struct v8_program *program = guest->program;
    uint64_t room = program->builtins_end - program->builtins_start;
    uint8_t copy[256], original[sizeof(copy)];

    if (room + PAGE - (mapping->end - mapping->start) > MAX_LEAD ||
        !memory_read(guest->heap.memory, mapping->start, copy, sizeof(copy)))
        return 0;
    for (uint64_t at = (program->builtins_start | (PAGE - 1)) + 1;
         at - program->builtins_start < MAX_LEAD; at += PAGE)
        if (elf_file_read_loaded(&program->elf, at, original, sizeof(original)) == sizeof(copy) &&
            memcmp(copy, original, sizeof(copy)) == 0)
            return at;
    return 0;
}

static struct v8_region *region_of(struct v8_guest *guest, const struct mapping *mapping)
{
    bool added;

    if (guest->regions.len > MAX_REMEMBERED)
        map_clear(&guest->regions);

    struct v8_region *region = map_put(&guest->regions, &mapping->start, &added);
    if (region && added)
        region->builtins = copied_from(guest, mapping);
    return region;
}

static struct v8_frame_state builtin_state(struct v8_program *program, uint64_t pc)
{
    bool added;

    if (program->builtin_states.len > MAX_REMEMBERED)
        map_clear(&program->builtin_states);

    struct v8_frame_state *known = map_put(&program->builtin_states, &pc, &added), state;
    if (known && !added)
        return *known;
    state = v8_arch_frame_state(&program->elf, NULL, pc, V8_CALL_SAYS_NOTHING);
    return known ? *known = state : state;
}

static bool is_code(const struct step *step, uint64_t address)
{
    return image_find(step->image, machine_plain_address(address), step->snapshot->taken_ns);
}

/* Whether a return address is in any of the first `count` places that a new one passes through. */
static bool may_be_entering(const struct step *step, size_t count)
{
    uint64_t returns[V8_NEWEST_RETURNS];

    v8_arch_newest_returns(step, returns);
    for (size_t i = 0; i < count; i++)
        if (is_code(step, returns[i]))
            return true;
    return false;
}

/* What a frame holds at an offset from its frame pointer; 0 until that has been pushed. */
static uint64_t slot_of(const struct step *step, uint64_t fp, int offset)
{
    uint64_t address = fp + (uint64_t)offset;

    return address >= step->frame->sp ? snapshot_word(step->snapshot, address) : 0;
}

static struct v8_frame_state generated_state(struct v8_guest *guest, const struct step *step,
                                             const struct v8_frame *frame)
{
    static const struct v8_frame_state whole = {V8_FRAME_WHOLE, .is_certain = true};
    struct v8_code *code = frame->code;
    uint64_t closure = slot_of(step, step->registers->values[DWREG_FP], V8_FRAME_CLOSURE);

    if (step->position != AT_INSTRUCTION)
        return whole;
    if (!code || code->tier == V8_NO_TIER)
        return v8_arch_frame_state(NULL, guest->heap.memory, frame->pc, V8_CALL_NEEDS_FRAME);
    if (frame->pc - code->start >= code->body_end)
        return whole;
    /* The usual case needs no reading: the frame is this function's, with nothing half built on it.
     */
    if (!may_be_entering(step, V8_NEWEST_RETURNS) &&
        v8_code_is_of(&guest->codes, code, v8_snapshot_shared(step->snapshot, closure)))
        return whole;

    /* Baseline code's prologue calls a built-in to make the frame, and then fills it. */
    bool is_entering = frame->pc - code->start < code->body_start && may_be_entering(step, 1);
    return v8_arch_frame_state(NULL, guest->heap.memory, frame->pc,
                               is_entering ? V8_CALL_MAKES_FRAME : V8_CALL_NEEDS_FRAME);
}

static enum step_result return_to(struct step *step, uint64_t pc, uint64_t sp, uint64_t fp)
{
    step->caller.known = 0;
    registers_set(&step->caller, DWREG_PC, pc);
    registers_set(&step->caller, DWREG_SP, sp);
    registers_set(&step->caller, DWREG_FP, fp);
    return STEP_IF_CALL;
}

/* `at` has the caller's frame pointer, and then the return address. */
static enum step_result leave_by(struct step *step, uint64_t at)
{
    uint64_t saved[2];

    if (at < step->frame->sp || at % V8_WORD ||
        !snapshot_read(step->snapshot, at, saved, sizeof(saved)))
        return STEP_LOST;
    return return_to(step, saved[1], at + sizeof(saved), saved[0]);
}

static enum step_result leave_whole(struct step *step, struct v8_frame *frame,
                                    struct v8_frame_state state)
{
    uint64_t fp = frame->fp = step->registers->values[DWREG_FP];
    enum step_result result = leave_by(step, fp);

    step->caller.values[DWREG_SP] += state.rise;
    if (state.is_unfilled) {
        frame->closure = step->registers->values[v8_arch_closure];
    } else {
        frame->marker = slot_of(step, fp, V8_FRAME_CONTEXT);
        frame->closure = V8_IS_OBJECT(frame->marker) ? slot_of(step, fp, V8_FRAME_CLOSURE) : 0;
    }
    if (frame->marker == 2UL * V8_ENTRY_FRAME || frame->marker == 2UL * V8_CONSTRUCT_ENTRY_FRAME)
        v8_arch_leave_entry(step, fp);
    /* The deoptimiser makes frames that return to where no call was made. */
    return result == STEP_LOST ? result : STEP_CALLER;
}

/* Takes the `skipped + 1`th address of code under the caller's frame. */
static enum step_result leave_adrift(struct step *step, unsigned skipped)
{
    uint64_t sp = step->frame->sp, fp = step->registers->values[DWREG_FP];

    for (uint64_t at = sp; at < fp && at - sp < MAX_ADRIFT; at += V8_WORD) {
        uint64_t word = snapshot_word(step->snapshot, at);

        if (is_code(step, word) && skipped-- == 0)
            return return_to(step, word, at + V8_WORD, fp);
    }
    return STEP_LOST;
}

static enum step_result leave(struct step *step, struct v8_frame *frame,
                              struct v8_frame_state state)
{
    uint64_t at = step->frame->sp + state.place, fp = step->registers->values[DWREG_FP];

    if (state.stage == V8_FRAME_WHOLE)
        return step->attempt ? STEP_LOST : leave_whole(step, frame, state);
    if (step->attempt && !state.is_certain)
        return step->attempt > 1 ? STEP_LOST : leave_whole(step, frame, (struct v8_frame_state){0});
    if (step->attempt)
        return leave_adrift(step, step->attempt - 1);
    if (state.stage == V8_FRAME_SAVED)
        return leave_by(step, at);
    if (state.stage == V8_FRAME_NONE)
        return return_to(step, snapshot_word(step->snapshot, at),
                         (at | (v8_arch_stack_unit - 1)) + 1, fp);
    if (state.stage == V8_FRAME_REGISTER && registers_know(step->registers, state.place))
        return return_to(step, step->registers->values[state.place], step->frame->sp + state.rise,
                         fp);
    return STEP_NEXT;
}

static void begin_walk(struct v8_guest *guest, uint64_t walk)
{
    guest->walk = walk;
    guest->heap.allowance = V8_ALLOWANCE;
    guest->frames.len = 0;
    v8_functions_trim(&guest->functions);
    stamped_trim(&guest->codes.cache);
}

/* Only a function's frame is sure to be in a Code object, and a vain search for one is long. */
static bool may_be_function(const struct step *step)
{
    return V8_IS_OBJECT(slot_of(step, step->registers->values[DWREG_FP], V8_FRAME_CONTEXT)) ||
           (step->position == AT_INSTRUCTION && registers_know(step->registers, v8_arch_closure) &&
            V8_IS_OBJECT(step->registers->values[v8_arch_closure]) &&
            may_be_entering(step, V8_NEWEST_RETURNS));
}

/* Code with no Code object may be some other compiler's, which need keep no frame pointer. */
static bool has_known_frame(const struct v8_layout *layout, const struct step *step)
{
    uint64_t marker = slot_of(step, step->registers->values[DWREG_FP], V8_FRAME_CONTEXT);

    return V8_IS_OBJECT(marker) || marker == 2UL * layout->regexp_frame ||
           (marker % 2 == 0 && marker / 2 - layout->wasm_frame < V8_WASM_FRAME_TYPES);
}

static enum step_result leave_generated(struct v8_guest *guest, struct step *step,
                                        struct v8_frame *frame)
{
    const struct mapping *mapping = image_find(step->image, frame->pc, step->snapshot->taken_ns);
    struct v8_region *region = mapping ? region_of(guest, mapping) : NULL;
    bool is_past = step->position != AT_INSTRUCTION;

    if (!region)
        return STEP_NOT_MINE;
    if (region->builtins) {
        frame->builtin = region->builtins + frame->pc - mapping->start;
        return leave(step, frame, builtin_state(guest->program, frame->builtin + is_past));
    }

    bool searches =
        may_be_function(step) && (region->has_code || region->vain_searches++ < MAX_VAIN_SEARCHES);
    frame->code = v8_codes_find(&guest->codes, frame->pc, searches ? mapping->start : frame->pc);
    region->has_code |= frame->code != NULL;
    if (!frame->code && !has_known_frame(guest->heap.layout, step))
        return STEP_NOT_MINE;

    enum step_result result = leave(step, frame, generated_state(guest, step, frame));
    if (frame->code)
        v8_code_vouch(
            &guest->codes, frame->code, v8_snapshot_shared(step->snapshot, frame->closure),
            is_past ? (uint32_t)(frame->pc + 1 - frame->code->start) : 0, step->snapshot->taken_ns);
    return result;
}

enum step_result v8_step(void *self, struct step *step)
{
    struct v8_guest *guest = self;
    struct v8_program *program = guest->program;
    const struct native_frame *native = step->frame;
    bool is_builtin = native->binary == program->binary &&
                      native->address >= program->builtins_start &&
                      native->address < program->builtins_end;

    if (!is_builtin && native->binary->kind != BINARY_ANONYMOUS)
        return STEP_NOT_MINE;
    if (guest->walk != step->walk)
        begin_walk(guest, step->walk);
    guest->frames.len -= step->attempt && guest->frames.len;

    struct v8_frame *frame = array_push(&guest->frames);
    if (!frame)
        return STEP_LOST;
    frame->place = (uint32_t)step->stack->frames.len;
    frame->pc = native->address;
    if (!registers_know(step->registers, DWREG_FP))
        return STEP_LOST;

    uint64_t next = frame->pc + (step->position != AT_INSTRUCTION);
    enum step_result result = is_builtin ? leave(step, frame, builtin_state(program, next))
                                         : leave_generated(guest, step, frame);
    guest->frames.len -= result == STEP_NOT_MINE;
    return result;
}
