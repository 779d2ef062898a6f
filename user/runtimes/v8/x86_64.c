/*
 * Whether code has a frame shows in what it does next: it tears one down, builds one, or leaves
 * without. V8's callees pop their arguments and often hold the return address in a register
 * meanwhile, which the unwinder's own reading of code doesn't allow for.
 */
#include "v8/arch.h"

#include "unwind/x86_64_code.h"
#include "v8/layout.h"

#define MAX_STEPS 400
#define MAX_FORKS 32
#define REGISTER_COUNT 16

const unsigned v8_arch_exit_size = 4, v8_arch_stack_unit = V8_WORD;
const unsigned v8_arch_closure = DWREG_RDI, v8_arch_bytecode = DWREG_R12,
               v8_arch_bytecode_offset = DWREG_R9;

/* One way through the code. A value is described by where it was at the start. */
struct v8_trail {
    uint64_t pc;
    int64_t sp; /* from where it was */
    bool sp_is_lost, has_pushed;
    struct v8_frame_state pushed, registers[REGISTER_COUNT];
};

struct v8_trails {
    struct v8_trail forks[MAX_FORKS];
    uint64_t targets[MAX_STEPS]; /* of the jumps so far */
    size_t fork_count, target_count;
};

static const struct v8_frame_state adrift = {.stage = V8_FRAME_ADRIFT};

/* DWARF's number for the register of which an operand is a part, or -1. */
static int register_of(const ZydisDecodedOperand *operand)
{
    static const int numbers[] = {DWREG_RAX, DWREG_RCX, DWREG_RDX, DWREG_RBX,
                                  DWREG_RSP, DWREG_RBP, DWREG_RSI, DWREG_RDI};

    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return -1;

    int id = (int)ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) -
             ZYDIS_REGISTER_RAX;
    return id < 0 || id >= REGISTER_COUNT ? -1 : id < (int)COUNT_OF(numbers) ? numbers[id] : id;
}

static struct v8_frame_state top_of(const struct v8_trail *trail)
{
    if (trail->has_pushed)
        return trail->pushed;
    return trail->sp_is_lost || trail->sp < 0 || trail->sp > UINT16_MAX
               ? adrift
               : (struct v8_frame_state){V8_FRAME_NONE, .place = (uint32_t)trail->sp};
}

static void run(struct v8_trail *trail, const struct instruction *instruction)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    ZydisMnemonic mnemonic = instruction->is.mnemonic;
    int first = instruction->is.operand_count_visible ? register_of(operands) : -1;

    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP) {
        if (mnemonic == ZYDIS_MNEMONIC_POP && first >= 0)
            trail->registers[first] = top_of(trail);
        trail->has_pushed = mnemonic == ZYDIS_MNEMONIC_PUSH;
        trail->pushed = first >= 0 ? trail->registers[first] : adrift;
        trail->sp += trail->has_pushed ? -V8_WORD : V8_WORD;
    } else if (first >= 0 && (operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
        int sign = (mnemonic == ZYDIS_MNEMONIC_ADD) - (mnemonic == ZYDIS_MNEMONIC_SUB);

        trail->registers[first] = adrift;
        if (first != DWREG_SP)
            return;
        trail->has_pushed = false;
        if (sign && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            trail->sp += sign * operands[1].imm.value.s;
        else
            trail->sp_is_lost = true;
    }
}

/* Whether the instruction says how things stood at the start. That ends the trail. */
static bool decides(const struct v8_trail *trail, const struct instruction *instruction,
                    enum v8_call_meaning calls, struct v8_frame_state *out)
{
    ZydisMnemonic mnemonic = instruction->is.mnemonic;
    int to = instruction->is.operand_count_visible ? register_of(instruction->operands) : -1;
    int from = mnemonic == ZYDIS_MNEMONIC_MOV ? register_of(&instruction->operands[1]) : -1;
    bool is_call = mnemonic == ZYDIS_MNEMONIC_CALL;
    bool restores_fp = to == DWREG_FP && mnemonic == ZYDIS_MNEMONIC_MOV &&
                       instruction->operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                       instruction->operands[1].mem.base == ZYDIS_REGISTER_RBP;

    *out = top_of(trail);
    if (mnemonic == ZYDIS_MNEMONIC_LEAVE || restores_fp || (to == DWREG_SP && from == DWREG_FP) ||
        (is_call && calls == V8_CALL_NEEDS_FRAME)) {
        *out = (struct v8_frame_state){V8_FRAME_WHOLE, .is_certain = true};
        return true;
    }
    if ((to == DWREG_FP && from == DWREG_SP) ||
        (to == DWREG_FP && mnemonic == ZYDIS_MNEMONIC_POP)) {
        out->stage = out->stage == V8_FRAME_NONE ? V8_FRAME_SAVED : V8_FRAME_WHOLE;
        return true;
    }
    /* Code with a frame may push another on top of it, or jump through a switch's table. */
    out->is_certain = mnemonic == ZYDIS_MNEMONIC_RET || (is_call && calls == V8_CALL_MAKES_FRAME);
    return out->is_certain || (mnemonic == ZYDIS_MNEMONIC_PUSH && to == DWREG_FP) ||
           (mnemonic == ZYDIS_MNEMONIC_JMP && !instruction->target);
}

static void add_fork(struct v8_trails *trails, const struct v8_trail *trail, uint64_t target)
{
    for (size_t i = 0; i < trails->target_count; i++)
        if (trails->targets[i] == target)
            return;
    if (trails->fork_count == MAX_FORKS)
        return;
    trails->targets[trails->target_count++] = target;
    trails->forks[trails->fork_count] = *trail;
    trails->forks[trails->fork_count++].pc = target;
}

struct v8_frame_state v8_arch_frame_state(const struct elf_file *file, struct memory *memory,
                                          uint64_t pc, enum v8_call_meaning calls)
{
    struct v8_frame_state best = {.stage = V8_FRAME_WHOLE}, found;
    struct v8_trail trail = {.pc = pc};
    struct v8_trails trails;
    struct instruction instruction;
    struct code code;

    trails.fork_count = trails.target_count = 0;
    code_init(&code, file);
    code.memory = memory;
    for (uint32_t i = 0; i < REGISTER_COUNT; i++)
        trail.registers[i] = (struct v8_frame_state){V8_FRAME_REGISTER, .place = i};
    for (int steps = 0; steps < MAX_STEPS; steps++) {
        bool goes_on = code_decode(&code, trail.pc, &instruction);

        if (goes_on && decides(&trail, &instruction, calls, &found)) {
            bool is_exact = found.stage != V8_FRAME_ADRIFT;

            if (is_exact && (found.is_certain || calls != V8_CALL_SAYS_NOTHING))
                return found;
            if (best.stage == V8_FRAME_WHOLE ||
                (best.stage == V8_FRAME_ADRIFT && found.stage != V8_FRAME_WHOLE &&
                 (is_exact || found.is_certain)))
                best = found;
            goes_on = false;
        } else if (goes_on) {
            ZydisMnemonic mnemonic = instruction.is.mnemonic;

            run(&trail, &instruction);
            if (instruction.target && mnemonic != ZYDIS_MNEMONIC_CALL)
                add_fork(&trails, &trail, instruction.target);
            trail.pc = instruction.next;
            goes_on = mnemonic != ZYDIS_MNEMONIC_JMP && mnemonic != ZYDIS_MNEMONIC_INT3 &&
                      mnemonic != ZYDIS_MNEMONIC_UD2;
        }
        if (!goes_on && !trails.fork_count)
            break;
        if (!goes_on)
            trail = trails.forks[--trails.fork_count];
    }
    return best;
}

void v8_arch_newest_returns(const struct step *step, uint64_t out[V8_NEWEST_RETURNS])
{
    out[0] = snapshot_word(step->snapshot, step->frame->sp);
    out[1] = snapshot_word(step->snapshot, step->frame->sp + V8_WORD);
}

void v8_arch_leave_entry(struct step *step, uint64_t fp)
{
    static const unsigned saved[] = {DWREG_R12, DWREG_R13, DWREG_R14, DWREG_R15, DWREG_RBX};
    uint64_t at = fp + V8_FRAME_CLOSURE, value;

    for (size_t i = 0; i < COUNT_OF(saved); i++)
        if ((at -= V8_WORD) >= step->frame->sp &&
            snapshot_read(step->snapshot, at, &value, sizeof(value)))
            registers_set(&step->caller, saved[i], value);
}
