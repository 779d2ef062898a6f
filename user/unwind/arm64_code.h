/* Reading arm64's instructions, each of which is one 32-bit word. */
#pragma once

#include "process/elf_file.h"
#include "process/memory.h"

#define WORD 8
#define INSTRUCTION_SIZE UINT64_C(4)
#define CODE_WINDOW 64 /* instructions */

#define INSTRUCTION_SVC 0xd4000001
/* mov x8, #number, which chooses a system call. */
#define INSTRUCTION_CHOOSE_CALL(number) (0xd2800008 | (number) << 5)

/* The code of a file, or else of a process's memory. Zero the rest. */
struct instruction_reader {
    const struct elf_file *file;
    struct memory *memory;
    uint64_t start, size;
    uint32_t window[CODE_WINDOW];
};

/* 0, which is no instruction, if it can't be read. */
uint32_t instruction_at(struct instruction_reader *reader, uint64_t address);

static inline uint32_t instruction_bits(uint32_t word, unsigned low, unsigned count)
{
    return word >> low & ((1U << count) - 1);
}

static inline int64_t instruction_signed_bits(uint32_t word, unsigned low, unsigned count)
{
    int64_t sign = INT64_C(1) << (count - 1);

    return (instruction_bits(word, low, count) ^ sign) - sign;
}

enum flow {
    FLOW_ON,
    FLOW_BRANCH, /* on, or to the target */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_JUMP_BY_POINTER,
    FLOW_CALL_BY_POINTER,
    FLOW_RETURN,
    FLOW_TRAP,
};

/* Sets `target` for a branch, a jump or a call that names one. */
enum flow instruction_flow(uint32_t word, uint64_t address, uint64_t *target);

/* The page that an `adrp` loads, or 0 for any other instruction. */
uint64_t instruction_page(uint32_t word, uint64_t address);

/* add xD, xN, #number, where the number is under 4096. */
static inline bool instruction_adds_small_number(uint32_t word)
{
    return (word & 0xffc00000) == 0x91000000;
}

/* ldr xT, [xN, #offset]; the offset is in words. */
static inline bool instruction_loads_word(uint32_t word)
{
    return (word & 0xffc00000) == 0xf9400000;
}
