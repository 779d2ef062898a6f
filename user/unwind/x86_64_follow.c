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

/* Visits each instruction that can follow a path, those with the fewest calls on the way first. */
struct follow_search {
    struct code *code;
    ARRAY(struct path) now, after_call;
    struct map seen;
    int steps;
    bool out_of_memory;
};

static struct follow_search search_new(struct code *code)
{
    return (struct follow_search){.code = code, .seen = MAP_OF(uint64_t, char)};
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
    return value_is_address(sp) && path->call_sp.base == sp.base &&
           (sp.offset - path->call_sp.offset) % CALL_ALIGNMENT != 0;
}

static void search_past(struct follow_search *search, struct path path,
                        const struct instruction *instruction)
{
    bool is_call = instruction->is.mnemonic == ZYDIS_MNEMONIC_CALL;

    if (is_call && is_out_of_step(&path, path.sp))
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

static void set_offsets(struct rule *rule, enum rule_source source, uint8_t base, int64_t offset,
                        int16_t fp_slot)
{
    *rule = machine_frame_pointer_rule;
    rule->source = source;
    rule->cfa_register = base;
    rule->cfa_offset = (int32_t)offset;
    rule->slots[SLOT_FP] = fp_slot;
}

/* The rule for a path that ends with the return address on top of the stack. */
static bool rule_from_return(const struct path *path, enum rule_source source, struct rule *rule)
{
    struct value cfa = value_plus(path->sp, WORD);
    int16_t fp_slot = SLOT_UNKNOWN;

    if (!value_is_address(cfa) || is_out_of_step(path, cfa))
        return false;
    if (path->fp.loaded && path->fp.base == cfa.base)
        fp_slot = slot_at(path->fp.offset - cfa.offset);
    else if (value_is_address(path->fp) && path->fp.base == DWREG_FP && path->fp.offset == 0)
        fp_slot = SLOT_SAME;

    /* vfork holds its return address in a register, and pushes it back afterwards. */
    bool in_register = cfa.base == DWREG_SP && cfa.offset <= 0;
    if (in_register && (cfa.offset < 0 ||
                        (path->pushed != ZYDIS_REGISTER_RDX && path->pushed != ZYDIS_REGISTER_RDI)))
        return false;
    set_offsets(rule, source, cfa.base, cfa.offset, fp_slot);
    if (in_register) {
        rule->slots[SLOT_PC] = SLOT_SAME;
        rule->pc_register = path->pushed == ZYDIS_REGISTER_RDX ? DWREG_RDX : DWREG_RDI;
    }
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
        path.call_sp = path.sp;
    search_start(search, &path);
    while (search_next(search, &path, &instruction)) {
        bool jumps_out = jumps_by_pointer(&instruction);

        /* The PLT's first stub has pushed two words, the last from the GOT. */
        if (is_stub(&instruction) && CODE_IS(search->code, instruction.address - 6, "\xff\x35"))
            path.sp = value_plus(path.sp, (int64_t)2 * WORD);

        bool leaves = is_stub(&instruction) || instruction.is.mnemonic == ZYDIS_MNEMONIC_RET ||
                      (jumps_out && path.has_shrunk && path.sp.offset >= 0 &&
                       instruction.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER);
        if (leaves && rule_from_return(&path, FROM_CODE, rule))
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
        bool has_grown =
            path->sp.base == path->call_sp.base && path->sp.offset < path->call_sp.offset;

        if (instruction.address - start > (uint64_t)2 * PROLOGUE_REACH)
            continue;
        if (position == AFTER_CALL ? is_call && instruction.next == pc : instruction.address == pc)
            return is_call ? !is_out_of_step(path, path->sp) : !has_grown;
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
    int64_t deepest = 0;
    const uint8_t *here;
    struct path path;

    bool in_prologue = position == AT_INSTRUCTION && code_at(search->code, pc, &here) >= 3 &&
                       may_begin_prologue(here);
    if (in_prologue && rule->kind == RULE_UNKNOWN)
        set_offsets(rule, FROM_GUESS, DWREG_SP, WORD, SLOT_SAME);
    for (size_t back = 1; back <= reach; back++) {
        if (!may_begin_prologue(bytes + size - back) ||
            !follow_from(search, pc - back, pc, position, &path) ||
            (in_prologue && path.has_called))
            continue;

        bool saved = path.fp_slot.base == DWREG_SP;
        int16_t fp_slot = saved ? slot_at(path.fp_slot.offset - WORD) : SLOT_SAME;
        if (saved && path.fp.base == DWREG_SP && !path.fp.loaded &&
            path.fp.offset == path.fp_slot.offset) {
            set_offsets(rule, FROM_GUESS, DWREG_FP, WORD - path.fp.offset, fp_slot);
            return;
        }
        if (value_is_address(path.sp) && path.sp.base == DWREG_SP && path.sp.offset < deepest) {
            deepest = path.sp.offset;
            /* A push or two may be only the bytes of some other instruction. */
            if (deepest < (int64_t)-2 * WORD)
                reach = MIN(size, back + PROLOGUE_SIZE);
            set_offsets(rule, FROM_GUESS, DWREG_SP, WORD - deepest, fp_slot);
        }
    }
}

int follow_to_return(struct code *code, uint64_t pc, enum position position, struct rule *rule,
                     bool *can_halt)
{
    struct follow_search search = search_new(code);

    *can_halt = search_for_return(&search, pc, position, rule);
    return search_end(&search);
}

int follow_from_prologue(struct code *code, uint64_t pc, enum position position, struct rule *rule)
{
    struct follow_search search = search_new(code);

    search_for_prologue(&search, pc, position, rule);
    return search_end(&search);
}

int follow_to_tail_call(struct code *code, uint64_t start)
{
    struct follow_search search = search_new(code);
    struct path path = path_from(start);
    struct instruction instruction;
    bool found = false;

    search_start(&search, &path);
    while (!found && search_next(&search, &path, &instruction)) {
        found = jumps_by_pointer(&instruction) && !is_stub(&instruction) &&
                value_is_address(path.sp) && path.sp.base == DWREG_SP && path.sp.offset == 0;
        search_past(&search, path, &instruction);
    }
    return search_end(&search) ?: found;
}
