#include "unwind/arm64_code.h"

uint32_t instruction_at(struct instruction_reader *reader, uint64_t address)
{
    const size_t size = sizeof(reader->window);

    if (address % INSTRUCTION_SIZE)
        return 0;
    if (address - reader->start >= reader->size) {
        /* A segment may start anywhere. Memory is mapped in pages, which a window doesn't cross. */
        reader->start = reader->file ? address : address - address % size;
        if (reader->file)
            reader->size = elf_file_read_loaded(reader->file, address, reader->window, size);
        else
            reader->size = memory_read(reader->memory, reader->start, reader->window, size) * size;
        reader->size -= reader->size % INSTRUCTION_SIZE;
    }
    return reader->size ? reader->window[(address - reader->start) / INSTRUCTION_SIZE] : 0;
}

enum flow instruction_flow(uint32_t word, uint64_t address, uint64_t *target)
{
    static const struct {
        uint32_t mask, pattern;
        enum flow flow;
        uint8_t low, count; /* of the distance, in instructions */
    } forms[] = {
        {0xfc000000, 0x14000000, FLOW_JUMP, 0, 26},           /* b */
        {0xfc000000, 0x94000000, FLOW_CALL, 0, 26},           /* bl */
        {0xff000000, 0x54000000, FLOW_BRANCH, 5, 19},         /* b.cond */
        {0x7e000000, 0x34000000, FLOW_BRANCH, 5, 19},         /* cbz, cbnz */
        {0x7e000000, 0x36000000, FLOW_BRANCH, 5, 14},         /* tbz, tbnz */
        {0xfeff0000, 0xd61f0000, FLOW_JUMP_BY_POINTER, 0, 0}, /* br, and with a signature */
        {0xfeff0000, 0xd63f0000, FLOW_CALL_BY_POINTER, 0, 0}, /* blr, likewise */
        {0xffff0000, 0xd65f0000, FLOW_RETURN, 0, 0},
        {0xffe0001f, 0xd4200000, FLOW_TRAP, 0, 0}, /* brk */
        {0xffe0001f, 0xd4400000, FLOW_TRAP, 0, 0}, /* hlt */
        {0xffff0000, 0x00000000, FLOW_TRAP, 0, 0}, /* udf */
    };

    for (size_t i = 0; i < sizeof(forms) / sizeof(*forms); i++) {
        if ((word & forms[i].mask) != forms[i].pattern)
            continue;
        if (forms[i].count)
            *target = address + INSTRUCTION_SIZE * (uint64_t)instruction_signed_bits(
                                                       word, forms[i].low, forms[i].count);
        return forms[i].flow;
    }
    return FLOW_ON;
}

uint64_t instruction_page(uint32_t word, uint64_t address)
{
    if ((word & 0x9f000000) != 0x90000000)
        return 0;

    int64_t pages = instruction_signed_bits(word, 5, 19) * 4 + instruction_bits(word, 29, 2);
    return ((address >> 12) + (uint64_t)pages) << 12;
}
