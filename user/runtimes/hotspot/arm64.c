/* A call leaves its return address in x30. Every kind of frame ends with x29 and that address. */
#include "hotspot/arch.h"

#include "unwind/arm64_path.h"
#include "unwind/machine.h"

#define MAX_FOLLOWED 160 /* instructions */
#define LEAVE_REACH 12   /* from where the interpreter drops a frame to where it leaves */
#define ENTRY_REACH 256  /* and from the start of an entry to where it makes the frame */
#define MAX_EXTENSION 4096
#define MAX_RULES 4096

#define DROP_FRAME 0x910003bf /* mov sp, x29 */
#define POP_FRAME 0xa8c17bfd  /* ldp x29, x30, [sp], #16 */

enum {
    METHOD_REGISTER = 12,
    BYTECODE_REGISTER = 22,
    /* On the way into the interpreter, one of these is the caller's stack pointer. */
    CALLERS_SP_REGISTER = 13,
    LATER_CALLERS_SP_REGISTER = 19, /* since JDK 20 */
};

/* An interpreted frame's words, from its frame pointer. */
enum {
    CALLERS_SP = -1, /* before the frame's locals were added to its arguments */
    METHOD = -3,
    POOL_CACHE = -7,
    BYTECODE = -9,
    FIXED_WORDS = 10,
};

static uint64_t register_or_0(const struct registers *registers, unsigned number)
{
    return registers_know(registers, number) ? registers->values[number] : 0;
}

static uint64_t word_at(const struct snapshot *snapshot, uint64_t base, int64_t index)
{
    return snapshot_word(snapshot, base + (uint64_t)(index * WORD));
}

static uint32_t code_at(const struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t pc)
{
    uint32_t word;

    hotspot_excerpt_read(vm, &blob->code, pc, &word, sizeof(word));
    return word;
}

static struct hotspot_way *add_way(struct hotspot_ways *ways, uint64_t pc, uint64_t sp, uint64_t fp)
{
    struct hotspot_way *way = &ways->items[ways->count++];

    *way = (struct hotspot_way){0};
    registers_set(&way->caller, DWREG_PC, machine_plain_address(pc));
    registers_set(&way->caller, DWREG_SP, sp);
    registers_set(&way->caller, DWREG_FP, fp);
    return way;
}

static struct hotspot_way *add_frame(struct hotspot_ways *ways, const struct snapshot *snapshot,
                                     uint64_t cfa)
{
    return add_way(ways, word_at(snapshot, cfa, -1), cfa, word_at(snapshot, cfa, -2));
}

/* For code that has left x29 and x30 as it found them. */
static struct hotspot_way *add_frameless(struct hotspot_ways *ways, const struct step *step,
                                         uint64_t sp)
{
    return add_way(ways, register_or_0(step->registers, DWREG_LR), sp,
                   register_or_0(step->registers, DWREG_FP));
}

static struct hotspot_way *add_by_frame_pointer(struct hotspot_ways *ways, const struct step *step)
{
    return add_frame(ways, step->snapshot, register_or_0(step->registers, DWREG_FP) + 2ULL * WORD);
}

static void add_entering(struct hotspot_ways *ways, const struct step *step)
{
    static const uint8_t numbers[] = {CALLERS_SP_REGISTER, LATER_CALLERS_SP_REGISTER};

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uint64_t sp = register_or_0(step->registers, numbers[i]);

        if (sp - step->frame->sp <= MAX_EXTENSION)
            add_frameless(ways, step, sp)->is_guess = true;
    }
    add_frameless(ways, step, step->frame->sp)->is_guess = true;
}

/* A far call has its target made by `adrp; add`, or by three moves of 16 bits. */
bool hotspot_arch_call_before(const struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t pc,
                              uint64_t *target)
{
    uint32_t words[4];

    *target = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = code_at(vm, blob, pc - (COUNT_OF(words) - i) * INSTRUCTION_SIZE);

    uint64_t direct, page = instruction_page(words[1], pc - 3 * INSTRUCTION_SIZE);
    enum flow flow = instruction_flow(words[3], pc - INSTRUCTION_SIZE, &direct);
    if (flow == FLOW_CALL)
        *target = direct;
    else if (page && instruction_adds_small_number(words[2]))
        *target = page + instruction_bits(words[2], 10, 12);
    else if (words[0] >> 21 == 0x694 && words[1] >> 21 == 0x795 && words[2] >> 21 == 0x796)
        for (unsigned i = 0; i < 3; i++)
            *target |= (uint64_t)instruction_bits(words[i], 5, 16) << 16 * i;
    return flow == FLOW_CALL || flow == FLOW_CALL_BY_POINTER;
}

uint64_t hotspot_arch_calling_thread(const struct step *step)
{
    return word_at(step->snapshot, register_or_0(step->registers, DWREG_FP), -1);
}

uint64_t hotspot_arch_uncolour(uint64_t reference)
{
    return reference >> 16;
}

bool hotspot_arch_activation(const struct snapshot *snapshot, const struct registers *registers,
                             struct hotspot_activation *out)
{
    uint64_t fp = register_or_0(registers, DWREG_FP);

    *out = (struct hotspot_activation){
        .method = word_at(snapshot, fp, METHOD),
        .is_whole = true,
        .pool_cache = word_at(snapshot, fp, POOL_CACHE),
        .bytecode = register_or_0(registers, BYTECODE_REGISTER),
        .saved_bytecode = word_at(snapshot, fp, BYTECODE),
    };
    return out->method && fp >= registers->values[DWREG_SP] + (uint64_t)FIXED_WORDS * WORD;
}

/*
 * An entry ends its frame with `add x29, sp, #N`, and some way on, `stp xzr, CALLERS_SP` and the
 * other words. Returns whether the frame isn't yet whole.
 */
static bool leave_entry(struct hotspot_vm *vm, struct hotspot_blob *blob, const struct step *step,
                        const struct hotspot_range *entry, struct hotspot_ways *ways)
{
    uint64_t end = MIN(entry->end, entry->start + ENTRY_REACH * INSTRUCTION_SIZE);
    uint64_t pc = step->registers->values[DWREG_PC], sets_fp = 0, at = entry->start;
    uint64_t fp = register_or_0(step->registers, DWREG_FP);
    uint32_t word = 0;

    for (; at < end; at += INSTRUCTION_SIZE) {
        word = code_at(vm, blob, at);
        if (!sets_fp && (word & 0xffc003ff) == 0x910003fd)
            sets_fp = at;
        else if (sets_fp && (word & 0xffc003ff) == 0xa90003ff)
            break;
    }
    if (at >= end) {
        add_entering(ways, step);
        return true;
    }
    if (pc > at)
        return false;

    struct hotspot_way *way =
        add_frameless(ways, step, register_or_0(step->registers, instruction_bits(word, 10, 5)));
    if (pc > sets_fp)
        way->caller.values[DWREG_FP] = snapshot_word(step->snapshot, fp);
    return true;
}

/* A method ends with `mov sp, x29; ldp x29, x30`, and then sets sp. Returns whether it has left. */
static bool leave_exit(const struct hotspot_vm *vm, struct hotspot_blob *blob,
                       const struct step *step, struct hotspot_ways *ways)
{
    uint64_t pc = step->registers->values[DWREG_PC], at = pc, sp = step->frame->sp, target;

    for (int back = 0; code_at(vm, blob, at) != POP_FRAME; back++) {
        at -= INSTRUCTION_SIZE;
        if (back == LEAVE_REACH ||
            instruction_flow(code_at(vm, blob, at), at, &target) > FLOW_BRANCH)
            return false;
    }
    if (code_at(vm, blob, at - INSTRUCTION_SIZE) != DROP_FRAME)
        return false;
    for (uint64_t next = pc; next < at + LEAVE_REACH * INSTRUCTION_SIZE; next += INSTRUCTION_SIZE) {
        uint32_t word = code_at(vm, blob, next);

        if (instruction_flow(word, next, &target) > FLOW_BRANCH)
            break;
        /* and sp, xN, #-16; or mov sp, xN */
        if ((word & 0xfffffc1f) == 0x927cec1f || (word & 0xfffffc1f) == 0x9100001f)
            sp = register_or_0(step->registers, instruction_bits(word, 5, 5)) & -16ULL;
    }

    struct hotspot_way *way =
        at == pc ? add_by_frame_pointer(ways, step) : add_frameless(ways, step, sp);
    way->caller.values[DWREG_SP] = sp;
    way->is_guess = true;
    return true;
}

void hotspot_arch_leave_interpreted(struct hotspot_vm *vm, struct hotspot_blob *blob,
                                    const struct step *step, struct hotspot_ways *ways,
                                    struct hotspot_activation *activation)
{
    const struct registers *registers = step->registers;
    uint64_t fp = register_or_0(registers, DWREG_FP);

    /* Code is only ever called from a whole frame. */
    if (step->position != AFTER_CALL) {
        const struct hotspot_range *entry = hotspot_entry_at(vm, blob, registers->values[DWREG_PC]);

        if (!vm->entries.len || leave_exit(vm, blob, step, ways))
            return;
        if (entry && leave_entry(vm, blob, step, entry, ways)) {
            *activation =
                (struct hotspot_activation){.method = register_or_0(registers, METHOD_REGISTER)};
            return;
        }
    }
    if (hotspot_arch_activation(step->snapshot, registers, activation))
        add_way(ways, word_at(step->snapshot, fp, 1), word_at(step->snapshot, fp, CALLERS_SP),
                word_at(step->snapshot, fp, 0));
    else
        activation->method = 0;
}

void hotspot_arch_leave_frame(const struct snapshot *snapshot, uint64_t cfa,
                              struct hotspot_ways *ways)
{
    add_frame(ways, snapshot, cfa);
}

/* Points are at calls and polls. Any other is from -XX:+DebugNonSafepoints, and is exact. */
static bool is_safepoint(const struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t pc)
{
    uint64_t target;

    return hotspot_arch_call_before(vm, blob, pc, &target) ||
           (code_at(vm, blob, pc) & 0xfffffc1f) == 0xb940001f; /* ldr wzr, [xN] */
}

static uint64_t evaluate(const struct step *step, struct content content)
{
    if (content.kind < CONTENT_REGISTER || !registers_know(step->registers, content.base))
        return 0;

    uint64_t value = step->registers->values[content.base] + (uint64_t)content.offset;
    return content.kind == CONTENT_LOADED ? snapshot_word(step->snapshot, value) : value;
}

/* Whether the path has itself saved x30 there, as a prologue does. */
static bool saves_link(const struct code_path *path, const struct step *step, uint64_t address)
{
    for (size_t i = 0; i < path->store_count; i++)
        if (content_is(path->stores[i].value, CONTENT_REGISTER, DWREG_LR) &&
            evaluate(step, path->stores[i].place) == address)
            return true;
    return false;
}

enum course_end {
    COURSE_GOES_ON,
    COURSE_STAYS,
    COURSE_LEAVES,
};

/* Follows one instruction, and takes no conditional branch. */
static enum course_end follow(const struct hotspot_vm *vm, struct hotspot_blob *blob,
                              struct code_path *path)
{
    uint32_t word = code_at(vm, blob, path->address);
    uint64_t target = 0;
    enum flow flow = instruction_flow(word, path->address, &target);

    path->address = flow == FLOW_JUMP ? target : path->address + INSTRUCTION_SIZE;
    switch (flow) {
    case FLOW_ON:
        return code_path_run(path, word) ? COURSE_GOES_ON : COURSE_STAYS;
    case FLOW_JUMP:
        return target - blob->code.start < blob->code.size ? COURSE_GOES_ON : COURSE_LEAVES;
    case FLOW_JUMP_BY_POINTER: /* a far jump, or else a switch */
        return instruction_page(code_at(vm, blob, path->address - 3 * INSTRUCTION_SIZE),
                                path->address) ||
                       path->address > blob->stubs || !blob->frame_size
                   ? COURSE_LEAVES
                   : COURSE_STAYS;
    case FLOW_RETURN:
        return COURSE_LEAVES;
    case FLOW_TRAP:
        return COURSE_STAYS;
    case FLOW_BRANCH:
        return COURSE_GOES_ON;
    default:
        code_path_call(path);
        return COURSE_GOES_ON;
    }
}

/*
 * The code is followed to a safepoint, where the frame has its full size, or out of the method.
 * That sees through prologues, epilogues and the collectors' barriers alike.
 */
uint32_t hotspot_arch_leave_compiled(struct hotspot_vm *vm, struct hotspot_blob *blob,
                                     const struct step *step, struct hotspot_ways *ways)
{
    uint64_t pc = step->registers->values[DWREG_PC];
    struct hotspot_point first = hotspot_point_from(vm, blob, pc), point = first;
    enum course_end end = COURSE_GOES_ON;
    struct code_path path;

    code_path_begin(&path, pc);
    for (int i = 0; i < MAX_FOLLOWED && end == COURSE_GOES_ON; i++, pc = path.address) {
        if (pc == point.pc && is_safepoint(vm, blob, pc))
            break;
        end = follow(vm, blob, &path);
        if (path.address < pc || path.address > point.pc)
            point = hotspot_point_from(vm, blob, path.address);
    }

    uint64_t sp = evaluate(step, path.registers[DWREG_SP]);
    uint64_t cfa = (sp ?: step->frame->sp) + (end == COURSE_LEAVES ? 0 : blob->frame_size);
    bool is_entering = saves_link(&path, step, cfa - WORD);
    if (sp && end == COURSE_LEAVES)
        add_way(ways, evaluate(step, path.registers[DWREG_LR]), cfa,
                evaluate(step, path.registers[DWREG_FP]))
            ->is_guess = path.registers[DWREG_LR].kind != CONTENT_LOADED;
    else if (is_entering)
        add_frameless(ways, step, cfa);
    else
        add_frame(ways, step->snapshot, cfa)->is_guess = !sp;
    if (is_entering || cfa - step->frame->sp < blob->frame_size)
        return 0;
    if (first.pc && !is_safepoint(vm, blob, first.pc))
        return first.scope;
    return end == COURSE_GOES_ON ? point.scope : 0;
}

static void add_by_rule(struct hotspot_ways *ways, const struct step *step, const struct rule *rule)
{
    struct step answer = *step;

    if (rule->kind != RULE_OFFSETS || !step_by_rule(&answer, rule, step->frame->sp))
        return;
    answer.caller.values[DWREG_PC] = machine_plain_address(answer.caller.values[DWREG_PC]);
    ways->items[ways->count++] =
        (struct hotspot_way){answer.caller, .is_guess = rule->source != FROM_CODE};
}

static void add_by_following(struct hotspot_vm *vm, struct hotspot_blob *blob,
                             const struct step *step, struct hotspot_ways *ways)
{
    uint64_t pc = step->registers->values[DWREG_PC];
    bool added;

    if (blob->rules.len >= MAX_RULES)
        map_clear(&blob->rules);

    struct rule *rule = map_put(&blob->rules, &pc, &added), rules[CODE_RULES] = {0};
    if (rule && added && machine_read_generated_rules(vm->memory, pc, step->position, rules) == 0)
        *rule = rules[0];
    if (rule)
        add_by_rule(ways, step, rule);
}

void hotspot_arch_leave_stub(struct hotspot_vm *vm, struct hotspot_blob *blob,
                             const struct step *step, struct hotspot_ways *ways)
{
    uint64_t pc = step->registers->values[DWREG_PC], sp = step->frame->sp;
    bool has_called = step->position == AFTER_CALL;

    if (pc == vm->call_stub_return) {
        struct rule call_stub = machine_frame_pointer_rule;

        /* It saves x19 to x28 downwards, under its eight arguments. */
        call_stub.source = FROM_CODE;
        for (int i = 2; i < RULE_SLOTS; i++)
            call_stub.slots[i] = (int16_t)(-(9 + i) * WORD);
        add_by_rule(ways, step, &call_stub);
    } else if (blob->kind == BLOB_THAW) {
        add_by_frame_pointer(ways, step)->is_guess = true;
    } else if (blob->kind == BLOB_ADAPTER && has_called) {
        add_by_frame_pointer(ways, step);
    } else if (blob->kind == BLOB_ADAPTER) {
        add_entering(ways, step);
    } else if (blob->kind == BLOB_DISPATCH) {
        add_frameless(ways, step, sp);
    } else {
        if (has_called && blob->frame_size)
            add_frame(ways, step->snapshot, sp + blob->frame_size);
        add_by_frame_pointer(ways, step)->needs_call = true;
        /* Following a long stub costs milliseconds, so it waits until these have failed. */
        if (step->attempt < ways->count)
            return;
        add_by_following(vm, blob, step, ways);
        if (!has_called)
            add_frameless(ways, step, sp)->needs_call = true;
        struct hotspot_way *framed = add_by_frame_pointer(ways, step);
        framed->is_guess = framed->may_skip = true;
    }
}
