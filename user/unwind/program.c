#include "unwind/program.h"

#include "base/macros.h"

#include <dwarf.h>
#include <errno.h>

#define MAX_OPERATIONS 128
#define MAX_OPERANDS 16
#define CFA_EXPRESSION DWREG_COUNT

struct operation {
    uint64_t number;
    uint8_t atom;
    uint8_t reg;
};

/* Expression i is the operations from ends[i - 1] to ends[i]. An empty one means "unchanged". */
struct program {
    uint8_t ends[DWREG_COUNT + 1];
    struct operation operations[];
};

static struct operation translate(const Dwarf_Op *op)
{
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        return (struct operation){op->atom - DW_OP_lit0, DW_OP_constu, 0};
    if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        return (struct operation){op->number, DW_OP_constu, 0};
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return (struct operation){op->number, DW_OP_bregx, op->atom - DW_OP_breg0};
    if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31)
        return (struct operation){0, DW_OP_regx, op->atom - DW_OP_reg0};
    if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
        return (struct operation){op->atom == DW_OP_bregx ? op->number2 : 0, op->atom,
                                  (uint8_t)MIN(op->number, UINT8_MAX)};
    return (struct operation){op->number, op->atom, 0};
}

int program_new(Dwarf_Frame *frame, struct program **out)
{
    struct operation operations[MAX_OPERATIONS];
    uint8_t ends[DWREG_COUNT + 1];
    int column = dwarf_frame_info(frame, NULL, NULL, NULL);
    size_t count = 0;

    for (int i = 0; i <= CFA_EXPRESSION; i++) {
        Dwarf_Op memory[3], *ops;
        size_t length;
        int code = i == CFA_EXPRESSION ? dwarf_frame_cfa(frame, &ops, &length)
                                       : dwarf_frame_register(frame, i == DWREG_PC ? column : i,
                                                              memory, &ops, &length);

        if (code != 0 || length > MAX_OPERATIONS - count)
            return -EINVAL;
        for (size_t j = 0; j < length; j++)
            operations[count++] = translate(&ops[j]);
        ends[i] = (uint8_t)count;
    }

    struct program *program = malloc(sizeof(*program) + count * sizeof(*operations));
    if (!program)
        return -ENOMEM;
    memcpy(program->ends, ends, sizeof(ends));
    memcpy(program->operations, operations, count * sizeof(*operations));
    *out = program;
    return 0;
}

struct machine {
    const struct snapshot *snapshot;
    const struct registers *registers;
    uint64_t cfa;
    uint64_t operands[MAX_OPERANDS];
    size_t depth;
    bool is_value; /* the result is the register's value, and not its address */
};

static bool push(struct machine *machine, uint64_t value)
{
    if (machine->depth == MAX_OPERANDS)
        return false;
    machine->operands[machine->depth++] = value;
    return true;
}

static bool run_binary(struct machine *machine, uint8_t atom)
{
    if (machine->depth < 2)
        return false;

    uint64_t b = machine->operands[--machine->depth], a = machine->operands[--machine->depth];
    switch (atom) {
    case DW_OP_plus:
        return push(machine, a + b);
    case DW_OP_minus:
        return push(machine, a - b);
    case DW_OP_mul:
        return push(machine, a * b);
    case DW_OP_and:
        return push(machine, a & b);
    case DW_OP_or:
        return push(machine, a | b);
    case DW_OP_xor:
        return push(machine, a ^ b);
    case DW_OP_shl:
        return push(machine, b < 64 ? a << b : 0);
    case DW_OP_shr:
        return push(machine, b < 64 ? a >> b : 0);
    case DW_OP_eq:
        return push(machine, a == b);
    case DW_OP_ne:
        return push(machine, a != b);
    case DW_OP_ge:
        return push(machine, (int64_t)a >= (int64_t)b);
    case DW_OP_gt:
        return push(machine, (int64_t)a > (int64_t)b);
    case DW_OP_le:
        return push(machine, (int64_t)a <= (int64_t)b);
    case DW_OP_lt:
        return push(machine, (int64_t)a < (int64_t)b);
    case DW_OP_swap:
        return push(machine, b) && push(machine, a);
    case DW_OP_over:
        return push(machine, a) && push(machine, b) && push(machine, a);
    default:
        return false;
    }
}

/* Branches are left out: no compiler or common assembly puts them in frame rules. */
static bool run_operation(struct machine *machine, const struct operation *operation)
{
    uint64_t *top = machine->depth ? &machine->operands[machine->depth - 1] : NULL;

    switch (operation->atom) {
    case DW_OP_constu:
        return push(machine, operation->number);
    case DW_OP_call_frame_cfa:
        return push(machine, machine->cfa);
    case DW_OP_regx:
    case DW_OP_bregx:
        machine->is_value = operation->atom == DW_OP_regx;
        return registers_know(machine->registers, operation->reg) &&
               push(machine, machine->registers->values[operation->reg] + operation->number);
    case DW_OP_stack_value:
        machine->is_value = true;
        return true;
    case DW_OP_deref:
        return top && snapshot_read(machine->snapshot, *top, top, sizeof(*top));
    case DW_OP_plus_uconst:
        return push(machine, operation->number) && run_binary(machine, DW_OP_plus);
    case DW_OP_dup:
        return top && push(machine, *top);
    case DW_OP_drop:
        return top && machine->depth--;
    default:
        return run_binary(machine, operation->atom);
    }
}

static size_t expression_start(const struct program *program, unsigned index)
{
    return index ? program->ends[index - 1] : 0;
}

static bool evaluate(struct machine *machine, const struct program *program, unsigned index,
                     uint64_t *out)
{
    machine->depth = 0;
    machine->is_value = false;
    for (size_t i = expression_start(program, index); i < program->ends[index]; i++) {
        if (!run_operation(machine, &program->operations[i]))
            return false;
    }
    if (machine->depth == 0)
        return false;
    *out = machine->operands[machine->depth - 1];
    return machine->is_value || index == CFA_EXPRESSION ||
           snapshot_read(machine->snapshot, *out, out, sizeof(*out));
}

bool program_run(const struct program *program, const struct snapshot *snapshot,
                 const struct registers *callee, struct registers *caller, uint64_t *cfa)
{
    static const uint8_t preserved[RULE_SLOTS] = SLOT_REGISTERS;
    struct machine machine = {.snapshot = snapshot, .registers = callee};
    uint64_t value;

    if (!evaluate(&machine, program, CFA_EXPRESSION, cfa))
        return false;
    machine.cfa = *cfa;
    registers_set(caller, DWREG_SP, *cfa);
    for (unsigned slot = 0; slot < RULE_SLOTS; slot++) {
        unsigned i = preserved[slot], from = slot == SLOT_PC ? DWREG_RETURN : i;

        if (expression_start(program, i) == program->ends[i] && registers_know(callee, from))
            registers_set(caller, i, callee->values[from]);
    }
    for (unsigned i = 0; i < DWREG_COUNT; i++) {
        if (evaluate(&machine, program, i, &value))
            registers_set(caller, i, value);
    }
    return true;
}
