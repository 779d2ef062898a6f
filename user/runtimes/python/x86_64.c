#include "python/arch.h"

#include <Zydis/Zydis.h>
#include <errno.h>
#include <sys/param.h>

#define OPCODE_LEA 0x8d
#define MODRM_MASK 0xc7
#define MODRM_RIP_RELATIVE 0x05
#define OPCODE_MOV_IMMEDIATE 0xb8 /* plus a register */
#define OPCODE_CALL 0xe8
#define OPCODE_JMP 0xe9
#define OPCODE_JMP_SHORT 0xeb
#define OPCODE_ESCAPE 0x0f
#define OPCODE_JCC 0x80 /* plus a condition */

/* An instruction whose last four bytes are its operand, and the two before them its opcode. */
#define OPERAND_SIZE 4
#define WINDOW (2 + OPERAND_SIZE)

#define BLOCK 256
/* Common pairs of instructions read as short jumps. */
#define NEARBY 65536

/* Operands that stand for an address in [start, start + size), in 32-bit arithmetic. */
struct code_search {
    uint32_t start, size;
    bool relative;
};

static uint32_t operand_at(const uint8_t *window)
{
    uint32_t operand;

    memcpy(&operand, window + WINDOW - OPERAND_SIZE, sizeof(operand));
    return operand;
}

static bool is_relative_load(const uint8_t *window)
{
    return window[0] == OPCODE_LEA && (window[1] & MODRM_MASK) == MODRM_RIP_RELATIVE;
}

static bool is_long_jump(const uint8_t *window)
{
    return window[1] == OPCODE_JMP ||
           (window[0] == OPCODE_ESCAPE && (window[1] & 0xf0) == OPCODE_JCC);
}

/* In a form that compilers vectorise: there are megabytes to search, and few matches. */
static bool block_matches(const uint8_t *block, uint32_t bias, uint32_t step, uint32_t size)
{
    uint32_t any = 0;

    for (size_t phase = 0; phase < OPERAND_SIZE; phase++) {
        uint32_t shift = bias + step * phase;

        for (size_t i = 0; i < BLOCK / OPERAND_SIZE; i++, shift += step * OPERAND_SIZE)
            any |= operand_at(block + phase + i * OPERAND_SIZE) + shift < size;
    }
    return any;
}

/* Moves `*window` on to the next one whose operand matches, and gives its place in the range. */
static bool find_operand(const struct machine_code *code, struct code_search search, size_t *window,
                         uint32_t *place)
{
    for (size_t i = *window; i + WINDOW <= code->size; i++) {
        uint32_t bias = (search.relative ? code->address + i + WINDOW : 0) - search.start;

        if (i % BLOCK == 0 && i + BLOCK + WINDOW <= code->size &&
            !block_matches(code->bytes + i, bias, search.relative, search.size)) {
            i += BLOCK - 1;
            continue;
        }
        *place = operand_at(code->bytes + i) + bias;
        if (*place < search.size) {
            *window = i;
            return true;
        }
    }
    return false;
}

int python_arch_find_loads(const struct machine_code *code, uint64_t target, python_addresses *out)
{
    uint32_t place;

    for (size_t i = 0; find_operand(code, (struct code_search){target, 1, true}, &i, &place); i++)
        if (is_relative_load(code->bytes + i) && array_add(out, code->address + i + 1) < 0)
            return -ENOMEM;
    if (!code->is_fixed)
        return 0;
    for (size_t i = 0; find_operand(code, (struct code_search){target, 1, false}, &i, &place); i++)
        if ((code->bytes[i + 1] & ~7) == OPCODE_MOV_IMMEDIATE &&
            array_add(out, code->address + i + 1) < 0)
            return -ENOMEM;
    return 0;
}

int python_arch_find_jumps(const struct machine_code *code, uint64_t start, uint64_t end,
                           python_addresses *out)
{
    struct code_search search = {start, end - start, true};
    uint32_t place;

    for (size_t i = 0; find_operand(code, search, &i, &place); i++) {
        const uint8_t *bytes = code->bytes + i;
        uint64_t source = code->address + i + 1;
        bool is_jump = is_long_jump(bytes) && (bytes[1] != OPCODE_JMP || place > 0);
        bool is_far = source + NEARBY < start || source >= end + NEARBY;

        if (is_jump && is_far && array_add(out, source) < 0)
            return -ENOMEM;
    }
    return 0;
}

static bool is_target(const struct machine_code *code, const uint8_t *targets, uint64_t address)
{
    uint64_t offset = address - code->address;

    return offset < code->size && isset(targets, offset);
}

/* What the instruction in a window does with its relative operand; false if it has none. */
static bool kind_of_window(const uint8_t *bytes, enum reference_kind *kind)
{
    if (bytes[1] == OPCODE_CALL)
        *kind = REFERENCE_CALL;
    else if (is_long_jump(bytes))
        *kind = REFERENCE_JUMP;
    else if (is_relative_load(bytes))
        *kind = REFERENCE_LOAD;
    else
        return false;
    return true;
}

int python_arch_find_references(const struct machine_code *code, const uint8_t *targets,
                                code_references *out)
{
    int status = 0;

    for (size_t i = 0; i + WINDOW <= code->size && status == 0; i++) {
        const uint8_t *bytes = code->bytes + i;
        uint64_t next = code->address + i + WINDOW, short_next = code->address + i + 2;
        struct code_reference found = {.source = next - 1,
                                       .target = next + (int32_t)operand_at(bytes)};

        if (is_target(code, targets, found.target) && kind_of_window(bytes, &found.kind))
            status = array_add(out, found);
        /* Too many instructions take an absolute address for their opcodes to be told. */
        else if (code->is_fixed && is_target(code, targets, operand_at(bytes)))
            status = array_add(
                out, (struct code_reference){REFERENCE_LOAD, next - 1, operand_at(bytes)});
        found =
            (struct code_reference){REFERENCE_JUMP, short_next - 1, short_next + (int8_t)bytes[1]};
        if (status == 0 && bytes[0] == OPCODE_JMP_SHORT && is_target(code, targets, found.target))
            status = array_add(out, found);
    }
    return status;
}

static struct code_reference reference_of(const struct machine_code *code,
                                          const ZydisDecodedInstruction *is, uint64_t next)
{
    struct code_reference found = {.kind = REFERENCE_LOAD, .source = next - 1};

    if (is->raw.imm[0].is_relative) {
        found.kind = is->mnemonic == ZYDIS_MNEMONIC_CALL ? REFERENCE_CALL : REFERENCE_JUMP;
        found.target = next + is->raw.imm[0].value.u;
    } else if (is->mnemonic == ZYDIS_MNEMONIC_LEA &&
               (is->raw.modrm.mod << 6 | is->raw.modrm.rm) == MODRM_RIP_RELATIVE) {
        found.target = next + is->raw.disp.value;
    } else if (is->mnemonic == ZYDIS_MNEMONIC_MOV && code->is_fixed) {
        found.target = is->raw.imm[0].value.u;
    }
    return found;
}

int python_arch_decode(const struct machine_code *code, uint64_t start, uint64_t end,
                       code_references *out)
{
    ZydisDecodedInstruction is;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    for (uint64_t at = start; at < end && at - code->address < code->size; at += is.length) {
        size_t offset = at - code->address;

        if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code->bytes + offset,
                                                        code->size - offset, &is)))
            break;
        struct code_reference found = reference_of(code, &is, at + is.length);
        if (found.target - code->address < code->size &&
            (found.target < start || found.target >= end) && array_add(out, found) < 0)
            return -ENOMEM;
    }
    return 0;
}

uint64_t python_arch_syscall_argument(const struct snapshot *snapshot)
{
    return snapshot->in_syscall ? snapshot->regs[DWREG_RDI] : 0;
}
