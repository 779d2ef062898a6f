#include "unwind/arm64_follow.h"

#include "base/array.h"
#include "base/macros.h"
#include "base/map.h"
#include "unwind/arm64_path.h"

#include <errno.h>

#define MAX_FOLLOWED 4096 /* instructions in one search */
#define MAX_BACK 2048     /* from the program counter to where the return address was saved */
#define MAX_PROLOGUE 16   /* from there to where the frame was begun */

/* The first entry of a PLT pushes two words, four instructions before it jumps. */
#define PLT_PUSH 0xa9bf7bf0
#define PLT_PUSH_DISTANCE (4 * INSTRUCTION_SIZE)

/* Visits each instruction that can be reached without entering a call, once. */
struct code_walk {
    struct instruction_reader *code;
    struct code_path path; /* as it is before the instruction */
    uint32_t word;
    enum flow flow;
    uint64_t target;
    ARRAY(struct code_path) forks;
    struct map seen;
    bool is_cut_short;
    int result;
};

static void code_walk_free(struct code_walk *walk)
{
    array_free(&walk->forks);
    map_free(&walk->seen);
}

static void code_walk_begin(struct code_walk *walk, struct instruction_reader *code, uint64_t start)
{
    *walk = (struct code_walk){.code = code, .flow = FLOW_JUMP, .target = start};
    walk->seen = MAP_OF(uint64_t, bool);
    code_path_begin(&walk->path, start);
}

/* Returns whether the path goes on. */
static bool run_instruction(struct code_walk *walk)
{
    struct code_path *path = &walk->path;

    path->address += INSTRUCTION_SIZE;
    switch (walk->flow) {
    case FLOW_ON:
        return code_path_run(path, walk->word);
    case FLOW_BRANCH:
        if (array_add(&walk->forks, *path) < 0)
            walk->result = -ENOMEM;
        else
            walk->forks.items[walk->forks.len - 1].address = walk->target;
        return true;
    case FLOW_JUMP:
        path->address = walk->target;
        return true;
    case FLOW_CALL:
    case FLOW_CALL_BY_POINTER:
        code_path_call(path);
        return true;
    default:
        return false;
    }
}

static bool code_walk_next(struct code_walk *walk)
{
    bool goes_on = run_instruction(walk), is_new = false;

    for (; !is_new; goes_on = false) {
        if (!goes_on && !walk->forks.len)
            return false;
        if (!goes_on)
            walk->path = walk->forks.items[--walk->forks.len];
        if (!map_put(&walk->seen, &walk->path.address, &is_new))
            walk->result = -ENOMEM;
        if (walk->result < 0 || (walk->is_cut_short = walk->seen.len > MAX_FOLLOWED))
            return false;
    }
    walk->word = instruction_at(walk->code, walk->path.address);
    walk->flow = instruction_flow(walk->word, walk->path.address, &walk->target);
    return true;
}

static int16_t slot_at(int64_t offset)
{
    return offset < 0 && offset > INT16_MIN ? (int16_t)offset : SLOT_UNKNOWN;
}

/* The path has come to where it leaves for the address in register `link`. */
static bool rule_at_return(const struct code_path *path, unsigned link, struct rule *out)
{
    static const uint8_t numbers[RULE_SLOTS] = SLOT_REGISTERS;
    struct content sp = path->registers[DWREG_SP];
    struct rule rule = {.kind = RULE_OFFSETS,
                        .source = FROM_CODE,
                        .cfa_register = sp.base,
                        .cfa_offset = sp.offset,
                        .pc_register = path->registers[link].base};

    for (int i = 0; i < RULE_SLOTS; i++) {
        struct content value = path->registers[i == SLOT_PC ? link : numbers[i]];

        if (content_is(value, CONTENT_REGISTER, i == SLOT_PC ? value.base : numbers[i]))
            rule.slots[i] = value.offset ? SLOT_UNKNOWN : SLOT_SAME;
        else if (content_is(value, CONTENT_LOADED, sp.base))
            rule.slots[i] = slot_at((int64_t)value.offset - sp.offset);
        else
            rule.slots[i] = SLOT_UNKNOWN;
    }
    if (sp.kind != CONTENT_REGISTER || sp.offset < 0 || rule.slots[SLOT_PC] == SLOT_UNKNOWN)
        return false;
    *out = rule;
    return true;
}

/* Unlike a switch's jump, it follows an epilogue, or goes by a register that stubs may use. */
static bool is_tail_call(const struct code_walk *walk)
{
    unsigned by = instruction_bits(walk->word, 5, 5);

    return walk->flow == FLOW_JUMP_BY_POINTER &&
           (by == DWREG_X16 || by == DWREG_X17 ||
            walk->path.registers[DWREG_LR].kind == CONTENT_LOADED);
}

/* After a call that never returns comes other code, but it finds no return address to leave by. */
int follow_to_return(struct instruction_reader *code, uint64_t pc, enum position position,
                     struct rule *rule)
{
    CLEANUP(code_walk_free) struct code_walk walk;

    code_walk_begin(&walk, code, pc);
    if (position == AFTER_CALL)
        code_path_call(&walk.path);
    while (code_walk_next(&walk)) {
        unsigned link = instruction_bits(walk.word, 5, 5);

        if (walk.flow == FLOW_RETURN &&
            rule_at_return(&walk.path, link < DWREG_SP ? link : DWREG_LR, rule))
            break;
        if (!is_tail_call(&walk))
            continue;
        if (instruction_at(code, walk.path.address - PLT_PUSH_DISTANCE) == PLT_PUSH &&
            walk.path.registers[DWREG_SP].offset <= 0)
            walk.path.registers[DWREG_SP].offset += 2 * WORD;
        /* A return that comes later is better evidence. */
        if (rule->kind == RULE_UNKNOWN)
            rule_at_return(&walk.path, DWREG_LR, rule);
    }
    return walk.result;
}

/* Sets `moves` if the instruction lowers the stack pointer, and `saves` if it saves x30 there. */
static void judge_alone(uint32_t word, bool *moves, bool *saves)
{
    struct code_path path;
    uint64_t target;

    code_path_begin(&path, 0);
    if (instruction_flow(word, 0, &target) == FLOW_ON)
        code_path_run(&path, word);
    *moves =
        path.registers[DWREG_SP].kind != CONTENT_REGISTER || path.registers[DWREG_SP].offset < 0;
    *saves = false;
    for (size_t i = 0; i < path.store_count; i++)
        *saves |= path.stores[i].place.base == DWREG_SP && path.stores[i].value.base == DWREG_LR;
}

/* The first instruction to move the stack pointer, in the nearest prologue before `pc`; or 0. */
static uint64_t find_prologue(struct instruction_reader *code, uint64_t pc)
{
    uint64_t at = pc, start = 0, target;
    bool moves, saves = false;

    for (int i = 0; i < MAX_BACK && !saves; i++)
        judge_alone(instruction_at(code, at -= INSTRUCTION_SIZE), &moves, &saves);
    for (int i = 0; saves && i < MAX_PROLOGUE; i++, at -= INSTRUCTION_SIZE) {
        uint32_t word = instruction_at(code, at);

        if (instruction_flow(word, at, &target) != FLOW_ON)
            break;
        judge_alone(word, &moves, &(bool){false});
        start = moves ? at : start;
    }
    return start;
}

/* The path began where the stack pointer was the CFA. */
static void rule_after_prologue(const struct code_path *path, struct rule *rule)
{
    static const uint8_t numbers[RULE_SLOTS] = SLOT_REGISTERS;
    unsigned base =
        content_is(path->registers[DWREG_FP], CONTENT_REGISTER, DWREG_SP) ? DWREG_FP : DWREG_SP;

    if (!content_is(path->registers[base], CONTENT_REGISTER, DWREG_SP) ||
        path->registers[base].offset == INT32_MIN)
        return;
    *rule = (struct rule){.kind = RULE_OFFSETS,
                          .source = FROM_GUESS,
                          .cfa_register = (uint8_t)base,
                          .cfa_offset = -path->registers[base].offset,
                          .pc_register = DWREG_LR};
    for (int i = 0; i < RULE_SLOTS; i++) {
        unsigned number = i == SLOT_PC ? DWREG_LR : numbers[i];
        struct content now = path->registers[number];

        if (content_is(now, CONTENT_REGISTER, number) && !now.offset)
            continue;
        rule->slots[i] = SLOT_UNKNOWN;
        for (size_t j = 0; j < path->store_count; j++) {
            const struct saved_content *stored = &path->stores[j];

            if (content_is(stored->value, CONTENT_REGISTER, number) && !stored->value.offset &&
                stored->place.base == DWREG_SP)
                rule->slots[i] = slot_at(stored->place.offset);
        }
    }
}

int follow_from_prologue(struct instruction_reader *code, uint64_t pc, enum position position,
                         struct rule *rule)
{
    CLEANUP(code_walk_free) struct code_walk walk;
    bool is_sure = true;

    code_walk_begin(&walk, code, find_prologue(code, pc));
    while (code_walk_next(&walk)) {
        is_sure &= walk.flow != FLOW_JUMP_BY_POINTER;
        if (walk.path.address != pc)
            continue;
        /* Another way to the same place may have made a call, which only the saved copy outlives.
         */
        code_path_call(&walk.path);
        rule_after_prologue(&walk.path, rule);
        return 0;
    }
    /* No prologue leads here, so it is a leaf. */
    if (is_sure && !walk.is_cut_short && position != AFTER_CALL)
        *rule = (struct rule){.kind = RULE_OFFSETS,
                              .source = FROM_GUESS,
                              .cfa_register = DWREG_SP,
                              .pc_register = DWREG_LR};
    return walk.result;
}

int follow_reach(struct instruction_reader *code, uint64_t start, struct reach *out)
{
    CLEANUP(code_walk_free) struct code_walk walk;

    *out = (struct reach){.low = start, .high = start};
    code_walk_begin(&walk, code, start);
    while (code_walk_next(&walk)) {
        struct content sp = walk.path.registers[DWREG_SP];
        bool by_pointer = walk.flow == FLOW_JUMP_BY_POINTER;

        out->low = MIN(out->low, walk.path.address);
        out->high = MAX(out->high, walk.path.address + INSTRUCTION_SIZE - 1);
        out->is_open |= by_pointer;
        out->leaves_by_pointer |=
            by_pointer && content_is(sp, CONTENT_REGISTER, DWREG_SP) && sp.offset == 0;
    }
    out->is_open |= walk.is_cut_short;
    return walk.result;
}
