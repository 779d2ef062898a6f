#include "unwind/x86_64_code.h"

#include <string.h>

void code_init(struct code *code, const struct elf_file *file)
{
    code->file = file;
    code->start = code->size = 0;
    ZydisDecoderInit(&code->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

size_t code_at(struct code *code, uint64_t address, const uint8_t **bytes)
{
    if (address - code->start >= code->size ||
        code->size - (address - code->start) < ZYDIS_MAX_INSTRUCTION_LENGTH) {
        code->start = address;
        code->size =
            code->file
                ? elf_file_read_loaded(code->file, address, code->window, sizeof(code->window))
                : memory_read_some(code->memory, address, code->window, sizeof(code->window));
    }
    *bytes = code->window + (address - code->start);
    return code->size - (address - code->start);
}

bool code_is(struct code *code, uint64_t address, const char *pattern, size_t size)
{
    const uint8_t *bytes;

    return code_at(code, address, &bytes) >= size && memcmp(bytes, pattern, size) == 0;
}

bool code_decode(struct code *code, uint64_t address, struct instruction *out)
{
    const uint8_t *bytes;
    size_t size = code_at(code, address, &bytes);

    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&code->decoder, bytes, size, &out->is, out->operands)))
        return false;
    out->address = address;
    out->next = address + out->is.length;
    out->target = out->is.raw.imm[0].is_relative ? out->next + out->is.raw.imm[0].value.u : 0;
    return true;
}

bool instruction_is_straight(const struct instruction *instruction)
{
    ZydisInstructionCategory category = instruction->is.meta.category;
    ZydisMnemonic mnemonic = instruction->is.mnemonic;

    return category != ZYDIS_CATEGORY_COND_BR && category != ZYDIS_CATEGORY_UNCOND_BR &&
           category != ZYDIS_CATEGORY_RET && mnemonic != ZYDIS_MNEMONIC_HLT &&
           mnemonic != ZYDIS_MNEMONIC_UD2 && mnemonic != ZYDIS_MNEMONIC_INT3;
}
