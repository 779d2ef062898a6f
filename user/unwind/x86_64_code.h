/* Decodes the instructions in an ELF file, or in a process. */
#pragma once

#include "process/elf_file.h"
#include "process/memory.h"

#include <Zydis/Zydis.h>

/* Needs no cleanup. */
struct code {
    const struct elf_file *file;
    struct memory *memory; /* read instead, if there is no file */
    ZydisDecoder decoder;
    uint64_t start;
    size_t size;
    uint8_t window[1024];
};

struct instruction {
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t address, next;
    uint64_t target; /* of a direct call or jump; else 0 */
};

void code_init(struct code *code, const struct elf_file *file);

/* Returns how many bytes there are at *bytes: enough for an instruction, unless the code ends. */
size_t code_at(struct code *code, uint64_t address, const uint8_t **bytes);

bool code_is(struct code *code, uint64_t address, const char *pattern, size_t size);
#define CODE_IS(code, address, pattern) code_is(code, address, pattern, sizeof(pattern) - 1)

bool code_decode(struct code *code, uint64_t address, struct instruction *out);

/* Whether the next instruction is the only one that can follow, once any call has returned. */
bool instruction_is_straight(const struct instruction *instruction);
