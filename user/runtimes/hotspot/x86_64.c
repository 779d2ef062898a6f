#include "hotspot/arch.h"

#include "unwind/machine.h"

#include <Zydis/Zydis.h>

#define WORD ((int64_t)sizeof(uint64_t))
#define MAX_FOLLOWED 160 /* instructions */
#define POLL_REACH 24
#define LEAVE_REACH 96   /* bytes from the interpreter's `leave` to its jump */
#define ENTRY_REACH 1024 /* and from the start of an entry to where it makes the frame */
#define MAX_EXTENSION 4096
#define MAX_RULES 4096

/* An interpreted frame's words, from its frame pointer. */
enum {
    CALLERS_SP = -1, /* before the frame's locals were added to its arguments */
    METHOD = -3,
    POOL_CACHE = -6,
    BYTECODE = -8,
    FIXED_WORDS = 9,
};

struct decoded {
    ZydisDecodedInstruction is;
    ZydisDecoderContext context;
    ZydisDecoder decoder;
};

static uint64_t register_or_0(const struct registers *registers, unsigned number)
{
    return registers_know(registers, number) ? registers->values[number] : 0;
}

static uint64_t word_at(const struct snapshot *snapshot, uint64_t base, int64_t index)
{
    return snapshot_word(snapshot, base + (uint64_t)(index * WORD));
}

static struct hotspot_way *add_way(struct hotspot_ways *ways, uint64_t pc, uint64_t sp, uint64_t fp)
{
    struct hotspot_way *way = &ways->items[ways->count++];

    *way = (struct hotspot_way){0};
    registers_set(&way->caller, DWREG_PC, pc);
    registers_set(&way->caller, DWREG_SP, sp);
    registers_set(&way->caller, DWREG_FP, fp);
    return way;
}

/* Every kind of frame ends with the caller's rbp and the return address. */
static struct hotspot_way *add_frame(struct hotspot_ways *ways, const struct snapshot *snapshot,
                                     uint64_t cfa)
{
    return add_way(ways, word_at(snapshot, cfa, -1), cfa, word_at(snapshot, cfa, -2));
}

/* For code that has left rbp as it found it. */
static struct hotspot_way *add_frameless(struct hotspot_ways *ways, const struct step *step,
                                         uint64_t cfa)
{
    return add_way(ways, word_at(step->snapshot, cfa, -1), cfa,
                   register_or_0(step->registers, DWREG_FP));
}

static struct hotspot_way *add_by_frame_pointer(struct hotspot_ways *ways, const struct step *step)
{
    return add_frame(ways, step->snapshot, register_or_0(step->registers, DWREG_FP) + 2 * WORD);
}

/* On the way into the interpreter r13 is the caller's rsp, and rax may be the return address. */
static void add_entering(struct hotspot_ways *ways, const struct step *step)
{
    uint64_t sp = step->frame->sp, fp = register_or_0(step->registers, DWREG_FP);
    uint64_t callers_sp = register_or_0(step->registers, DWREG_R13);

    if (callers_sp - sp > MAX_EXTENSION)
        return;
    add_way(ways, snapshot_word(step->snapshot, sp), callers_sp, fp)->is_guess = true;
    add_way(ways, register_or_0(step->registers, DWREG_RAX), callers_sp, fp)->is_guess = true;
}

static bool decode(const struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t pc,
                   struct decoded *out)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = hotspot_excerpt_read(vm, &blob->code, pc, bytes, sizeof(bytes));

    ZydisDecoderInit(&out->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeInstruction(&out->decoder, &out->context, bytes, size, &out->is));
}

static bool code_starts(const struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t pc,
                        const char *pattern)
{
    char bytes[8];

    hotspot_excerpt_read(vm, &blob->code, pc, bytes, sizeof(bytes));
    return memcmp(bytes, pattern, strlen(pattern)) == 0;
}

bool hotspot_arch_call_before(const struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t pc,
                              uint64_t *target)
{
    enum {
        FAR_CALL = 13
    }; /* mov $target, %r10; call *%r10 */
    uint8_t bytes[FAR_CALL] = {0}, *end = bytes + FAR_CALL;
    size_t size = MIN(pc - blob->code.start, sizeof(bytes));
    int32_t distance;

    hotspot_excerpt_read(vm, &blob->code, pc - size, end - size, size);
    memcpy(&distance, end - sizeof(distance), sizeof(distance));
    *target = 0;
    if (memcmp(bytes, "\x49\xba", 2) == 0 && memcmp(end - 3, "\x41\xff\xd2", 3) == 0)
        memcpy(target, bytes + 2, sizeof(*target));
    else if (end[-5] == 0xe8)
        *target = pc + (uint64_t)distance;
    return *target || (end[-2] == 0xff && (end[-1] & 0xf8) == 0xd0) ||
           (end[-3] == 0xff && (end[-2] & 0xf8) == 0x50);
}

uint64_t hotspot_arch_calling_thread(const struct step *step)
{
    return word_at(step->snapshot, register_or_0(step->registers, DWREG_FP), 3);
}

/* One of four bits is set, and the address starts just above it. */
uint64_t hotspot_arch_uncolour(uint64_t reference)
{
    return reference & 0xf000 ? reference >> (__builtin_ctzll(reference & 0xf000) + 1) : 0;
}

bool hotspot_arch_activation(const struct snapshot *snapshot, const struct registers *registers,
                             struct hotspot_activation *out)
{
    uint64_t fp = register_or_0(registers, DWREG_FP);

    *out = (struct hotspot_activation){
        .method = word_at(snapshot, fp, METHOD),
        .is_whole = true,
        .pool_cache = word_at(snapshot, fp, POOL_CACHE),
        .bytecode = register_or_0(registers, DWREG_R13),
        .saved_bytecode = word_at(snapshot, fp, BYTECODE),
    };
    return out->method && fp >= registers->values[DWREG_SP] + FIXED_WORDS * WORD;
}

/* Returns the method that is being entered, or 0 once its frame is whole. */
static uint64_t leave_entry(struct hotspot_vm *vm, struct hotspot_blob *blob,
                            const struct step *step, const struct hotspot_range *entry,
                            struct hotspot_ways *ways)
{
    static const char enter[] = "\x50\x55\x48\x8b\xec"; /* push %rax; push %rbp; mov %rsp, %rbp */
    const struct registers *registers = step->registers;
    uint64_t sp = step->frame->sp, fp = register_or_0(registers, DWREG_FP);
    uint64_t into = registers->values[DWREG_PC] - entry->start;
    char bytes[ENTRY_REACH];
    size_t size = hotspot_excerpt_read(vm, &blob->code, entry->start, bytes,
                                       MIN(entry->end - entry->start, sizeof(bytes)));
    const char *found = memmem(bytes, size, enter, strlen(enter));
    uint64_t start = found ? (uint64_t)(found - bytes) : UINT32_MAX;

    if (into > start + 2 && fp - sp >= FIXED_WORDS * WORD)
        return 0;
    if (into < start + 2)
        add_entering(ways, step);
    else if (into == start + 2)
        add_way(ways, word_at(step->snapshot, sp, 1), register_or_0(registers, DWREG_R13), fp);
    else
        add_way(ways, word_at(step->snapshot, fp, 1),
                fp == sp ? register_or_0(registers, DWREG_R13)
                         : word_at(step->snapshot, fp, CALLERS_SP),
                word_at(step->snapshot, fp, 0));
    if (into > start + 2 && fp - sp >= -METHOD * WORD)
        return word_at(step->snapshot, fp, METHOD);
    return registers->values[DWREG_RBX] ?: UINT64_MAX;
}

/* Whether `pc` follows `from`, with no jump through a pointer between them. */
static bool is_on_the_way(const struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t from,
                          uint64_t pc)
{
    for (struct decoded next; from < pc && decode(vm, blob, from, &next); from += next.is.length)
        if (next.is.mnemonic == ZYDIS_MNEMONIC_RET ||
            (next.is.mnemonic == ZYDIS_MNEMONIC_JMP && !next.is.raw.imm[0].is_relative))
            return false;
    return from == pc;
}

/* A method ends with `leave; pop A; mov B, %rsp`, and soon a jump. Returns whether it has left. */
static bool leave_exit(const struct hotspot_vm *vm, struct hotspot_blob *blob,
                       const struct step *step, struct hotspot_ways *ways)
{
    static const uint8_t numbers[16] = {
        DWREG_RAX, DWREG_RCX, DWREG_RDX, DWREG_RBX, DWREG_SP,  DWREG_FP,  DWREG_RSI, DWREG_RDI,
        DWREG_R8,  DWREG_R9,  DWREG_R10, DWREG_R11, DWREG_R12, DWREG_R13, DWREG_R14, DWREG_R15,
    };
    const struct registers *registers = step->registers;
    uint64_t pc = registers->values[DWREG_PC];
    uint8_t bytes[LEAVE_REACH + 8];

    hotspot_excerpt_read(vm, &blob->code, pc - LEAVE_REACH, bytes, sizeof(bytes));
    for (size_t back = 1; back <= LEAVE_REACH; back++) {
        const uint8_t *leave = bytes + LEAVE_REACH - back;
        bool is_high = leave[1] == 0x41;
        const uint8_t *pop = leave + 1 + is_high, *move = pop + 1;

        if (*leave != 0xc9 || (*pop & 0xf8) != 0x58 || (move[0] | 1) != 0x49 || move[1] != 0x8b ||
            (move[2] & 0xf8) != 0xe0 || !is_on_the_way(vm, blob, pc - back, pc))
            continue;
        add_way(ways,
                back == 1 ? snapshot_word(step->snapshot, step->frame->sp)
                          : register_or_0(registers, numbers[is_high * 8 + (*pop & 7)]),
                register_or_0(registers, numbers[(move[0] & 1) * 8 + (move[2] & 7)]),
                register_or_0(registers, DWREG_FP))
            ->is_guess = true;
        return true;
    }
    return false;
}

void hotspot_arch_leave_interpreted(struct hotspot_vm *vm, struct hotspot_blob *blob,
                                    const struct step *step, struct hotspot_ways *ways,
                                    struct hotspot_activation *activation)
{
    const struct registers *registers = step->registers;
    uint64_t fp = register_or_0(registers, DWREG_FP);

    /* Java code preserves no register but rbp, and is only ever called from a whole frame. */
    if (registers_know(registers, DWREG_RBX)) {
        const struct hotspot_range *entry = hotspot_entry_at(vm, blob, registers->values[DWREG_PC]);

        if (entry && (activation->method = leave_entry(vm, blob, step, entry, ways)))
            return;
        if (!vm->entries.len || leave_exit(vm, blob, step, ways))
            return;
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

/* What compiled code does from an instruction on, if it takes no conditional branch. */
struct course {
    int64_t growth; /* of rsp */
    bool saves_fp, restores_fp;
    bool is_copying; /* by a push, which a pop will undo */
    int64_t fp_saved_at;
    enum {
        GOES_ON,
        STAYS,
        LEAVES,
        UNFOLLOWED
    } end;
};

static void follow_stack(const struct decoded *next, struct course *course)
{
    ZydisDecodedOperand operands[2] = {0};
    const ZydisDecodedOperand *to = &operands[0], *from = &operands[1];
    ZydisMnemonic mnemonic = next->is.mnemonic;

    ZydisDecoderDecodeOperands(&next->decoder, &next->context, &next->is, operands,
                               MIN(next->is.operand_count_visible, 2));

    ZydisRegister written = to->type == ZYDIS_OPERAND_TYPE_REGISTER ? to->reg.value : 0;
    bool pushes = mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ;
    bool pops = mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ;
    bool stores_fp = mnemonic == ZYDIS_MNEMONIC_MOV && to->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                     to->mem.base == ZYDIS_REGISTER_RSP &&
                     from->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                     from->reg.value == ZYDIS_REGISTER_RBP;

    course->growth += pops ? WORD : pushes ? -WORD : 0;
    course->is_copying = pushes && !written;
    course->restores_fp |= pops && written == ZYDIS_REGISTER_RBP;
    if (!course->saves_fp && (stores_fp || (pushes && written == ZYDIS_REGISTER_RBP))) {
        course->saves_fp = true;
        course->fp_saved_at = course->growth + (stores_fp ? to->mem.disp.value : 0);
    }
    if (written != ZYDIS_REGISTER_RSP || pushes)
        return;
    if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && mnemonic == ZYDIS_MNEMONIC_ADD)
        course->growth += from->imm.value.s;
    else if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && mnemonic == ZYDIS_MNEMONIC_SUB)
        course->growth -= from->imm.value.s;
    else
        course->end = UNFOLLOWED;
}

/* Returns the next instruction's address. */
static uint64_t follow(const struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t pc,
                       struct course *course)
{
    struct decoded next;
    ZydisMnemonic mnemonic = decode(vm, blob, pc, &next) ? next.is.mnemonic : ZYDIS_MNEMONIC_HLT;

    switch (mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        pc += next.is.length + next.is.raw.imm[0].value.u;
        if (!next.is.raw.imm[0].is_relative)
            course->end = course->restores_fp || !blob->frame_size ? LEAVES : STAYS;
        else if (pc - blob->code.start >= blob->code.size)
            course->end = LEAVES;
        return pc;
    case ZYDIS_MNEMONIC_RET:
        course->end = LEAVES;
        return pc;
    case ZYDIS_MNEMONIC_LEAVE:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD2:
        course->end = STAYS;
        return pc;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_PUSHFQ:
    case ZYDIS_MNEMONIC_POPFQ:
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_LEA:
    case ZYDIS_MNEMONIC_MOV:
        follow_stack(&next, course);
        return pc + next.is.length;
    default:
        return pc + next.is.length;
    }
}

/* Points are at calls and polls. Any other is from -XX:+DebugNonSafepoints, and is exact. */
static bool is_safepoint(const struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t pc)
{
    uint64_t target;

    return hotspot_arch_call_before(vm, blob, pc, &target) || code_starts(vm, blob, pc, "\x85") ||
           code_starts(vm, blob, pc, "\x41\x85");
}

/* A loop ends with a poll, a comparison and a branch back. Gives its scope for the last two. */
static uint32_t scope_of_loop(const struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t pc)
{
    struct hotspot_point poll = hotspot_point_from(vm, blob, pc - POLL_REACH);
    struct decoded next;
    uint64_t target;

    if (!poll.pc || poll.pc >= pc || hotspot_arch_call_before(vm, blob, poll.pc, &target))
        return 0;
    for (; pc - poll.pc <= POLL_REACH && decode(vm, blob, pc, &next); pc += next.is.length)
        if (next.is.raw.imm[0].is_relative || next.is.mnemonic == ZYDIS_MNEMONIC_RET)
            return next.is.meta.category == ZYDIS_CATEGORY_COND_BR &&
                           pc + next.is.length + next.is.raw.imm[0].value.u <= poll.pc
                       ? poll.scope
                       : 0;
    return 0;
}

/*
 * The code is followed to a safepoint, where the frame has its full size, or out of the method.
 * That sees through prologues, epilogues and the collectors' barriers alike.
 */
uint32_t hotspot_arch_leave_compiled(struct hotspot_vm *vm, struct hotspot_blob *blob,
                                     const struct step *step, struct hotspot_ways *ways)
{
    uint64_t pc = step->registers->values[DWREG_PC], sp = step->frame->sp;
    struct hotspot_point first = hotspot_point_from(vm, blob, pc), point = first;
    struct course course = {0};

    if (blob->kind == BLOB_NATIVE && step->position == AFTER_CALL) {
        add_by_frame_pointer(ways, step);
        return 0;
    }
    for (int i = 0; i < MAX_FOLLOWED + course.is_copying && course.end == GOES_ON; i++) {
        if (pc == point.pc && is_safepoint(vm, blob, pc))
            break;

        uint64_t next = follow(vm, blob, pc, &course);
        if (next < pc || next > point.pc)
            point = hotspot_point_from(vm, blob, next);
        pc = next;
    }

    int64_t size = course.growth + (course.end == LEAVES ? WORD : (int64_t)blob->frame_size);
    bool is_entering = course.saves_fp && course.fp_saved_at == size - 2 * WORD;
    if (is_entering || (course.end == LEAVES && !course.restores_fp))
        add_frameless(ways, step, sp + (uint64_t)size);
    else if (course.end != UNFOLLOWED)
        add_frame(ways, step->snapshot, sp + (uint64_t)size);
    else if (blob->kind == BLOB_NATIVE)
        add_by_frame_pointer(ways, step)->is_guess = true;
    else
        add_frame(ways, step->snapshot, sp + (uint64_t)size)->is_guess = true;
    if (is_entering || size < (int64_t)blob->frame_size)
        return 0;
    if (first.pc && !is_safepoint(vm, blob, first.pc))
        return first.scope;
    return scope_of_loop(vm, blob, step->registers->values[DWREG_PC])
               ?: (course.end == GOES_ON ? point.scope : 0);
}

static void add_by_rule(struct hotspot_ways *ways, const struct step *step, const struct rule *rule)
{
    struct step answer = *step;

    if (rule->kind == RULE_OFFSETS && step_by_rule(&answer, rule, step->frame->sp))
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
    /* The slots are those of rbp, the return address, rbx and r12 to r15. */
    static const struct rule call_stub = {
        .kind = RULE_OFFSETS,
        .source = FROM_CODE,
        .cfa_register = DWREG_FP,
        .cfa_offset = 2 * WORD,
        .slots = {-2 * WORD, -WORD, -9 * WORD, -10 * WORD, -11 * WORD, -12 * WORD, -13 * WORD},
    };
    uint64_t pc = step->registers->values[DWREG_PC], sp = step->frame->sp;
    bool has_called = step->position == AFTER_CALL;

    if (pc == vm->call_stub_return) {
        add_by_rule(ways, step, &call_stub);
    } else if (blob->kind == BLOB_THAW) {
        add_by_frame_pointer(ways, step)->is_guess = true;
    } else if (blob->kind == BLOB_ADAPTER && has_called) {
        add_frameless(ways, step, register_or_0(step->registers, DWREG_R13) + WORD);
    } else if (blob->kind == BLOB_ADAPTER) {
        add_frameless(ways, step, sp + WORD)->is_guess = true;
        add_entering(ways, step);
        add_way(ways, register_or_0(step->registers, DWREG_RAX), sp,
                register_or_0(step->registers, DWREG_FP))
            ->is_guess = true;
    } else if (blob->kind == BLOB_DISPATCH) {
        add_frameless(ways, step, sp + WORD);
    } else {
        if (has_called && blob->frame_size)
            add_frame(ways, step->snapshot, sp + blob->frame_size);
        add_by_frame_pointer(ways, step)->needs_call = true;
        /* Following a long stub costs milliseconds, so it waits until these have failed. */
        if (step->attempt < ways->count)
            return;
        add_by_following(vm, blob, step, ways);
        if (!has_called)
            add_frameless(ways, step, sp + WORD)->needs_call = true;
        struct hotspot_way *framed = add_by_frame_pointer(ways, step);
        framed->is_guess = framed->may_skip = true;
        /* The stubs that pass on exceptions have no frame, but may align the stack for a call. */
        add_frameless(ways, step, sp + WORD)->is_guess = true;
        if (has_called)
            add_frameless(ways, step, sp + 2 * WORD)->is_guess = true;
    }
}
