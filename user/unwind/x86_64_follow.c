#include "unwind/x86_64_follow.h"

#include "base/macros.h"
#include "base/map.h"
#include "unwind/machine.h"
#include "unwind/x86_64_path.h"

#include <errno.h>

#define CALL_ALIGNMENT 16
#define MAX_STEPS 16384     /* instructions followed for one rule, in each direction */
#define PROLOGUE_REACH 4096 /* bytes from the program counter back to its prologue */
#define PROLOGUE_SIZE 64    /* bytes between two of a prologue's pushes */

#define SP(path) ((path)->registers[DWREG_SP])

static const uint8_t slot_registers[RULE_SLOTS] = SLOT_REGISTERS;

/* Visits each instruction that can follow a path, those with the fewest calls on the way first. */
struct follow_search {
    struct code *code;
    ARRAY(struct path) now, after_call;
    struct map seen;
    int steps;
    bool keeps_step; /* calls are taken to be aligned, which assembly's own need not be */
    bool out_of_memory;
};

static struct follow_search search_new(struct code *code)
{
    return (struct follow_search){.code = code, .seen = MAP_OF(uint64_t, char), .keeps_step = true};
}

static int search_end(struct follow_search *search)
{
    array_free(&search->now);
    array_free(&search->after_call);
    map_free(&search->seen);
    return search->out_of_memory ? -ENOMEM : 0;
}

static void search_start(struct follow_search *search, const struct path *path)
{
    search->now.len = search->after_call.len = 0;
    map_clear(&search->seen);
    search->out_of_memory |= array_add(&search->now, *path) < 0;
}

/* Gives an instruction and the state before it. */
static bool search_next(struct follow_search *search, struct path *path,
                        struct instruction *instruction)
{
    while ((search->now.len || search->after_call.len) && search->steps < MAX_STEPS) {
        bool is_new = false;

        *path = search->now.len ? search->now.items[--search->now.len]
                                : search->after_call.items[--search->after_call.len];
        search->out_of_memory |= !map_put(&search->seen, &path->address, &is_new);
        if (is_new && code_decode(search->code, path->address, instruction)) {
            search->steps++;
            return true;
        }
    }
    return false;
}

/*
 * The stack is aligned alike at all of a function's calls, and at its CFA. After a call that never
 * returns comes another function, for which no return address was pushed: it is a word out of step.
 */
static bool is_out_of_step(const struct path *path, struct value sp)
{
    int64_t difference;

    return values_differ_by(sp, path->call_sp, &difference) && difference % CALL_ALIGNMENT != 0;
}

static void search_past(struct follow_search *search, struct path path,
                        const struct instruction *instruction)
{
    bool is_call = instruction->is.mnemonic == ZYDIS_MNEMONIC_CALL;

    if (is_call && search->keeps_step && is_out_of_step(&path, SP(&path)))
        return;
    path_apply(&path, instruction);
    if (is_call) {
        search->out_of_memory |= array_add(&search->after_call, path) < 0;
        return;
    }
    if (instruction_is_straight(instruction) ||
        instruction->is.meta.category == ZYDIS_CATEGORY_COND_BR)
        search->out_of_memory |= array_add(&search->now, path) < 0;
    path.address = instruction->target;
    if (instruction->target)
        search->out_of_memory |= array_add(&search->now, path) < 0;
}

static int16_t slot_at(int64_t offset)
{
    return offset < 0 && offset > SLOT_UNKNOWN ? (int16_t)offset : SLOT_UNKNOWN;
}

/* False if no rule can say where `cfa` is. */
static bool set_cfa(struct rule *rule, enum rule_source source, struct value cfa)
{
    if (cfa.base >= DWREG_RIP || cfa.loads > 1)
        return false;
    *rule = (struct rule){.kind = RULE_OFFSETS,
                          .source = source,
                          .cfa_register = cfa.base,
                          .cfa_offset = cfa.offsets[0],
                          .cfa_addend = cfa.offsets[1],
                          .cfa_is_saved = cfa.loads,
                          .slots[SLOT_PC] = -WORD};
    return true;
}

static bool is_register(struct value value, unsigned number)
{
    int64_t difference;

    return values_differ_by(value, value_of(number), &difference) && !difference;
}

/* Where a register's value came from, as a slot. */
static int16_t slot_of(struct value value, unsigned number, struct value cfa)
{
    int64_t distance;

    if (!value.loads || value.offsets[value.loads])
        return is_register(value, number) ? SLOT_SAME : SLOT_UNKNOWN;
    value.loads--;
    return values_differ_by(value, cfa, &distance) ? slot_at(distance) : SLOT_UNKNOWN;
}

/* The rule for a path that ends with the return address on top of the stack. */
static bool rule_from_return(const struct path *path, enum rule_source source, struct rule *rule)
{
    struct value cfa = value_plus(SP(path), WORD), target = path_load(path, SP(path));
    /* vfork holds its return address in a register, and pushes it back afterwards. */
    bool in_register = is_register(target, DWREG_RDX) || is_register(target, DWREG_RDI);

    if ((source == FROM_CODE && is_out_of_step(path, cfa)) ||
        (cfa.base == DWREG_SP && !cfa.loads && cfa.offsets[0] < (in_register ? 0 : WORD)) ||
        !set_cfa(rule, source, cfa))
        return false;
    for (int i = 0; i < RULE_SLOTS; i++)
        if (i != SLOT_PC)
            rule->slots[i] = slot_of(path->registers[slot_registers[i]], slot_registers[i], cfa);
    if (in_register) {
        rule->slots[SLOT_PC] = SLOT_SAME;
        rule->pc_register = target.base;
    }
    return true;
}

/* The CFA in terms of the registers now, for a path that began at a function's start. */
static struct value cfa_from_entry(const struct path *path)
{
    const struct value entry = value_of(DWREG_SP);
    int64_t difference, distance;

    for (size_t i = 0; i < path->store_count; i++)
        if (is_register(path->stores[i].value, DWREG_FP) &&
            values_differ_by(path->stores[i].address, path->registers[DWREG_FP], &distance) &&
            !distance && values_differ_by(path->registers[DWREG_FP], entry, &difference))
            return value_plus(value_of(DWREG_FP), WORD - difference);
    if (values_differ_by(SP(path), entry, &difference))
        return value_plus(entry, WORD - difference);
    for (size_t i = 0; i < path->store_count; i++)
        if (values_differ_by(path->stores[i].value, entry, &difference) &&
            values_differ_by(path->stores[i].address, SP(path), &distance))
            return (struct value){DWREG_SP, 1, {(int32_t)distance, (int32_t)(WORD - difference)}};
    for (unsigned i = DWREG_RIP; i-- > 0;)
        if (values_differ_by(path->registers[i], entry, &difference))
            return value_plus(value_of(i), WORD - difference);
    return value_of(NO_BASE);
}

static bool rule_from_entry(const struct path *path, struct rule *rule)
{
    int64_t distance;

    if (!set_cfa(rule, FROM_GUESS, cfa_from_entry(path)))
        return false;
    for (int slot = 0; slot < RULE_SLOTS; slot++)
        for (size_t i = path->store_count; slot != SLOT_PC && i-- > 0;)
            if (is_register(path->stores[i].value, slot_registers[slot]) &&
                values_differ_by(path->stores[i].address, value_of(DWREG_SP), &distance))
                rule->slots[slot] = slot_at(distance - WORD);
    return true;
}

static bool jumps_by_pointer(const struct instruction *instruction)
{
    return instruction->is.mnemonic == ZYDIS_MNEMONIC_JMP && !instruction->target;
}

/* Whether it is a jump through the GOT. */
static bool is_stub(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];

    return jumps_by_pointer(instruction) && operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operand->mem.base == ZYDIS_REGISTER_RIP;
}

/*
 * Returns whether the code can halt. A jump through a register gives only a guess, as it may be a
 * switch, unless an epilogue precedes it.
 */
static bool search_for_return(struct follow_search *search, uint64_t pc, enum position position,
                              struct rule *rule)
{
    struct path path = path_from(pc);
    struct instruction instruction;
    bool halts = false;

    if (position == AFTER_CALL)
        path.call_sp = SP(&path);
    search_start(search, &path);
    while (search_next(search, &path, &instruction)) {
        /* With the stack pointer from anywhere else, it is a jump to another stack. */
        bool jumps_out = jumps_by_pointer(&instruction) && !SP(&path).loads &&
                         (SP(&path).base == DWREG_SP || SP(&path).base == DWREG_FP);

        /* The PLT's first stub has pushed two words, the last from the GOT. */
        if (is_stub(&instruction) && CODE_IS(search->code, instruction.address - 6, "\xff\x35"))
            SP(&path) = value_plus(SP(&path), (int64_t)2 * WORD);

        bool leaves = is_stub(&instruction) || instruction.is.mnemonic == ZYDIS_MNEMONIC_RET ||
                      (jumps_out && path.has_shrunk && SP(&path).offsets[0] >= 0 &&
                       instruction.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER);
        if (leaves && rule_from_return(&path, search->keeps_step ? FROM_CODE : FROM_GUESS, rule))
            break;
        if (jumps_out && rule->kind == RULE_UNKNOWN)
            rule_from_return(&path, FROM_GUESS, rule);
        halts |= instruction.is.mnemonic == ZYDIS_MNEMONIC_HLT;
        search_past(search, path, &instruction);
    }
    return halts;
}

/* Whether `start` leads to `pc`, and in what state. */
static bool follow_from(struct follow_search *search, uint64_t start, uint64_t pc,
                        enum position position, struct path *path)
{
    struct instruction instruction;

    *path = path_from(start);
    search_start(search, path);
    while (search_next(search, path, &instruction)) {
        bool is_call = instruction.is.mnemonic == ZYDIS_MNEMONIC_CALL;
        /* A frame that has grown since a call may be the next function's. */
        int64_t change;
        bool has_grown = values_differ_by(SP(path), path->call_sp, &change) && change < 0;

        if (instruction.address - start > (uint64_t)2 * PROLOGUE_REACH)
            continue;
        if (position == AFTER_CALL ? is_call && instruction.next == pc : instruction.address == pc)
            return is_call ? !is_out_of_step(path, SP(path)) : !has_grown;
        search_past(search, *path, &instruction);
    }
    return false;
}

static bool may_begin_prologue(const uint8_t *bytes)
{
    bool pushes = (bytes[0] & 0xf8) == 0x50 || (bytes[0] == 0x41 && (bytes[1] & 0xf8) == 0x50);

    return pushes || (bytes[0] == 0x48 && (bytes[1] | 2) == 0x83 && bytes[2] == 0xec);
}

/*
 * The function's start is unknown, so each push or `sub $N, %rsp` before `pc` is tried as one. The
 * nearest that leads to `pc` is the prologue's end, and the deepest frame from around there wins.
 */
static void search_for_prologue(struct follow_search *search, uint64_t pc, enum position position,
                                struct rule *rule)
{
    const Elf64_Phdr *segment = elf_file_segment_at(search->code->file, pc - 1);
    uint8_t bytes[PROLOGUE_REACH + 2] = {0};
    size_t size = segment ? MIN(pc - segment->p_vaddr, PROLOGUE_REACH) : 0;
    size_t reach = elf_file_read_loaded(search->code->file, pc - size, bytes, size);
    int64_t deepest = WORD;
    const uint8_t *here;
    struct path path;

    bool in_prologue = position == AT_INSTRUCTION && code_at(search->code, pc, &here) >= 3 &&
                       may_begin_prologue(here);
    if (in_prologue && rule->kind == RULE_UNKNOWN)
        set_cfa(rule, FROM_GUESS, value_plus(value_of(DWREG_SP), WORD));
    for (size_t back = 1; back <= reach; back++) {
        if (!may_begin_prologue(bytes + size - back) ||
            !follow_from(search, pc - back, pc, position, &path) ||
            (in_prologue && path.has_called))
            continue;

        struct rule found;
        if (!rule_from_entry(&path, &found))
            continue;
        if (found.cfa_register == DWREG_FP && found.slots[SLOT_FP] != SLOT_SAME) {
            *rule = found;
            return;
        }

        bool is_aligned = found.cfa_is_saved || found.cfa_register != DWREG_SP;
        int64_t depth = is_aligned * (INT64_C(1) << 32) +
                        (found.cfa_is_saved ? found.cfa_addend : found.cfa_offset);
        if (depth > deepest) {
            deepest = depth;
            /* A push or two may be only the bytes of some other instruction. */
            if (deepest > (int64_t)3 * WORD)
                reach = MIN(size, back + PROLOGUE_SIZE);
            *rule = found;
        }
    }
}

int follow_to_return(struct code *code, uint64_t pc, enum position position, bool keeps_step,
                     struct rule *rule, bool *can_halt)
{
    struct follow_search search = search_new(code);

    search.keeps_step = keeps_step;
    *can_halt = search_for_return(&search, pc, position, rule);
    return search_end(&search);
}

int follow_from_prologue(struct code *code, uint64_t pc, enum position position, struct rule *rule)
{
    struct follow_search search = search_new(code);

    search_for_prologue(&search, pc, position, rule);
    return search_end(&search);
}

int follow_reach(struct code *code, uint64_t start, struct reach *out)
{
    struct follow_search search = search_new(code);
    struct path path = path_from(start);
    struct instruction instruction;

    *out = (struct reach){.low = start, .high = start};
    search.keeps_step = false;
    search_start(&search, &path);
    while (!out->leaves_by_pointer && search_next(&search, &path, &instruction)) {
        out->low = MIN(out->low, instruction.address);
        out->high = MAX(out->high, instruction.next);
        out->is_open |= jumps_by_pointer(&instruction);
        out->leaves_by_pointer = jumps_by_pointer(&instruction) && !is_stub(&instruction) &&
                                 is_register(SP(&path), DWREG_SP);
        search_past(&search, path, &instruction);
    }
    out->is_open |= search.steps >= MAX_STEPS;
    return search_end(&search);
}
