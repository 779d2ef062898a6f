#include "unwind/x86_64_path.h"

#include <string.h>

#define MAX_FRAME (1 << 28)
#define UNKNOWN value_of(NO_BASE)

struct path path_from(uint64_t address)
{
    struct path path = {.address = address, .call_sp = UNKNOWN};

    for (unsigned i = 0; i < DWREG_RIP; i++)
        path.registers[i] = value_of(i);
    return path;
}

struct value value_plus(struct value value, int64_t change)
{
    if (value.base == NO_BASE || change <= -MAX_FRAME || change >= MAX_FRAME)
        return UNKNOWN;
    value.offsets[value.loads] += (int32_t)change;
    return abs(value.offsets[value.loads]) < MAX_FRAME ? value : UNKNOWN;
}

bool values_differ_by(struct value a, struct value b, int64_t *difference)
{
    *difference = (int64_t)a.offsets[a.loads] - b.offsets[b.loads];
    return a.base != NO_BASE && a.base == b.base && a.loads == b.loads &&
           memcmp(a.offsets, b.offsets, a.loads * sizeof(*a.offsets)) == 0;
}

static size_t find_store(const struct path *path, struct value address)
{
    size_t i = 0;

    for (int64_t distance; i < path->store_count; i++)
        if (values_differ_by(path->stores[i].address, address, &distance) && !distance)
            break;
    return i;
}

struct value path_load(const struct path *path, struct value address)
{
    size_t i = find_store(path, address);

    if (i < path->store_count)
        return path->stores[i].value;
    return address.base == NO_BASE || ++address.loads > MAX_LOADS ? UNKNOWN : address;
}

static void store(struct path *path, struct value address, struct value value)
{
    size_t i = find_store(path, address);

    if (i == path->store_count &&
        (i == MAX_STORES || address.base == NO_BASE || value.base == NO_BASE))
        return;
    path->stores[i] = (struct stored_value){address, value};
    path->store_count += i == path->store_count;
}

/* NULL unless it is a whole general register. */
static struct value *tracked(struct path *path, ZydisRegister name)
{
    static const uint8_t numbers[] = {
        DWREG_RAX, DWREG_RCX, DWREG_RDX, DWREG_RBX, DWREG_RSP, DWREG_RBP, DWREG_RSI, DWREG_RDI,
        DWREG_R8,  DWREG_R9,  DWREG_R10, DWREG_R11, DWREG_R12, DWREG_R13, DWREG_R14, DWREG_R15};

    return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15
               ? &path->registers[numbers[name - ZYDIS_REGISTER_RAX]]
               : NULL;
}

static ZydisRegister register_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? operand->reg.value : ZYDIS_REGISTER_NONE;
}

static struct value address_of(struct path *path, const ZydisDecodedOperand *operand)
{
    const struct value *base =
        operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? tracked(path, operand->mem.base) : NULL;

    return base && operand->mem.index == ZYDIS_REGISTER_NONE
               ? value_plus(*base, operand->mem.disp.value)
               : UNKNOWN;
}

static struct value contents_of(struct path *path, const ZydisDecodedOperand *operand)
{
    const struct value *value = tracked(path, register_of(operand));

    return value ? *value : path_load(path, address_of(path, operand));
}

/* What an instruction leaves in its first operand, which is `old`. */
static struct value result_of(struct path *path, const struct instruction *instruction,
                              struct value old)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

    switch (instruction->is.mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
        return is_constant ? value_plus(old, source->imm.value.s) : UNKNOWN;
    case ZYDIS_MNEMONIC_SUB:
        return is_constant ? value_plus(old, -source->imm.value.s) : UNKNOWN;
    case ZYDIS_MNEMONIC_AND:
        return is_constant && old.base == DWREG_SP ? value_of(ALIGNED_BASE) : UNKNOWN;
    case ZYDIS_MNEMONIC_LEA:
        return address_of(path, source);
    case ZYDIS_MNEMONIC_MOV:
        return contents_of(path, source);
    default:
        return UNKNOWN;
    }
}

static void apply_writes(struct path *path, const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        ZydisRegister name = register_of(operand);
        ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
        struct value *value = tracked(path, whole);

        if (value && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            *value = i == 0 && name == whole ? result_of(path, instruction, *value) : UNKNOWN;
    }
}

static void pop(struct path *path, struct value *into)
{
    struct value value = path_load(path, path->registers[DWREG_SP]);

    path->registers[DWREG_SP] = value_plus(path->registers[DWREG_SP], WORD);
    if (into)
        *into = value;
}

void path_apply(struct path *path, const struct instruction *instruction)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    ZydisMnemonic mnemonic = instruction->is.mnemonic;
    struct value *sp = path->registers + DWREG_SP, before = *sp;
    int64_t change;

    path->address = instruction->next;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
        store(path, value_plus(*sp, -WORD),
              mnemonic == ZYDIS_MNEMONIC_PUSH ? contents_of(path, &operands[0]) : UNKNOWN);
        path->registers[DWREG_SP] = value_plus(before, -WORD);
    } else if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ) {
        pop(path, mnemonic == ZYDIS_MNEMONIC_POP ? tracked(path, register_of(&operands[0])) : NULL);
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        *sp = path->registers[DWREG_FP];
        pop(path, &path->registers[DWREG_FP]);
    } else if (mnemonic == ZYDIS_MNEMONIC_CALL) {
        path->has_called = true;
        path->call_sp = *sp;
    } else {
        if (mnemonic == ZYDIS_MNEMONIC_MOV && tracked(path, register_of(&operands[1])))
            store(path, address_of(path, &operands[0]), contents_of(path, &operands[1]));
        apply_writes(path, instruction);
    }
    path->has_shrunk |= !values_differ_by(*sp, before, &change) || change > 0;
}
