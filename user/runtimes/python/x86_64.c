#include "python/arch.h"

#include <errno.h>

#define OPCODE_LEA 0x8d
#define MODRM_MASK 0xc7
#define MODRM_RIP_RELATIVE 0x05
#define OPCODE_MOV_IMMEDIATE 0xb8 /* plus a register */
#define OPCODE_JMP 0xe9
#define OPCODE_ESCAPE 0x0f
#define OPCODE_JCC 0x80 /* plus a condition */

/* An instruction whose last four bytes are its operand, and the two before them its opcode. */
#define OPERAND_SIZE 4
#define WINDOW (2 + OPERAND_SIZE)

#define BLOCK 256
/* Common pairs of instructions read as short jumps. */
#define NEARBY 65536

/* Operands that stand for an address in [start, start + size), in 32-bit arithmetic. */
struct search {
    uint32_t start, size;
    bool relative;
};

static uint32_t operand_at(const uint8_t *window)
{
    uint32_t operand;

    memcpy(&operand, window + WINDOW - OPERAND_SIZE, sizeof(operand));
    return operand;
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
static bool find_operand(const struct machine_code *code, struct search search, size_t *window,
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

    for (size_t i = 0; find_operand(code, (struct search){target, 1, true}, &i, &place); i++)
        if (code->bytes[i] == OPCODE_LEA &&
            (code->bytes[i + 1] & MODRM_MASK) == MODRM_RIP_RELATIVE &&
            array_add(out, code->address + i + 1) < 0)
            return -ENOMEM;
    if (!code->is_fixed)
        return 0;
    for (size_t i = 0; find_operand(code, (struct search){target, 1, false}, &i, &place); i++)
        if ((code->bytes[i + 1] & ~7) == OPCODE_MOV_IMMEDIATE &&
            array_add(out, code->address + i + 1) < 0)
            return -ENOMEM;
    return 0;
}

int python_arch_find_jumps(const struct machine_code *code, uint64_t start, uint64_t end,
                           python_addresses *out)
{
    struct search search = {start, end - start, true};
    uint32_t place;

    for (size_t i = 0; find_operand(code, search, &i, &place); i++) {
        const uint8_t *bytes = code->bytes + i;
        uint64_t source = code->address + i + 1;
        bool is_jump = (bytes[0] == OPCODE_ESCAPE && (bytes[1] & 0xf0) == OPCODE_JCC) ||
                       (bytes[1] == OPCODE_JMP && place > 0);
        bool is_far = source + NEARBY < start || source >= end + NEARBY;

        if (is_jump && is_far && array_add(out, source) < 0)
            return -ENOMEM;
    }
    return 0;
}

uint64_t python_arch_syscall_argument(const struct snapshot *snapshot)
{
    return snapshot->in_syscall ? snapshot->regs[DWREG_RDI] : 0;
}
