#include "symbols/variables.h"

#include "base/macros.h"
#include "process/elf_symbols.h"
#include "symbols/names.h"
#include "symbols/symtab.h"

#include <inttypes.h>

#define BATCH 1024

bool variable_address(const struct object *file, uint64_t code_offset, uint64_t distance,
                      uint64_t *address)
{
    uint64_t bias;

    /* As if the code were mapped at 0. */
    if (!elf_file_bias(&file->elf, 0, distance, code_offset, PF_X, &bias))
        return false;
    *address = distance - bias;
    for (size_t i = 0; i < file->elf.segment_count; i++) {
        const Elf64_Phdr *segment = &file->elf.segments[i];

        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) &&
            *address - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

static bool spell(const struct object *file, const Elf64_Shdr *strings, const Elf64_Sym *symbol,
                  uint64_t offset, char name[TEXT_MAX])
{
    if (object_read_string(file, strings, symbol->st_name, name, TEXT_MAX) < 0) {
        name[0] = '\0';
        return false;
    }
    *strchrnul(name, '@') = '\0';
    name_demangle(name, NULL);

    size_t length = strlen(name);
    if (length && offset)
        (void)snprintf(name + length, TEXT_MAX - length, "+0x%" PRIx64, offset);
    return length;
}

bool variable_name(const struct object *file, uint32_t type, uint64_t address, char name[TEXT_MAX])
{
    const Elf64_Shdr *section = elf_symbols_section(&file->sections, type);
    const Elf64_Shdr *strings = section ? elf_sections_linked(&file->sections, section) : NULL;
    Elf64_Sym symbols[BATCH];

    if (!strings || !object_holds(file, section) || !object_holds(file, strings))
        return false;

    size_t count = MIN(elf_symbols_count(&file->elf, section), SYMTAB_MAX_SYMBOLS);
    for (size_t first = 0; first < count; first += BATCH) {
        size_t batch = MIN(BATCH, count - first);

        if (!elf_symbols_read(&file->elf, section, first, batch, symbols))
            return false;
        for (const Elf64_Sym *symbol = symbols; symbol < symbols + batch; symbol++)
            if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_shndx != SHN_UNDEF &&
                address - symbol->st_value < symbol->st_size)
                return spell(file, strings, symbol, address - symbol->st_value, name);
    }
    return false;
}
