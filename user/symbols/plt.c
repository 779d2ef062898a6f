#include "symbols/plt.h"

#include "base/macros.h"
#include "process/elf_symbols.h"
#include "symbols/arch.h"
#include "symbols/names.h"

#include <string.h>

#define BATCH 512
#define MAX_RELOCATIONS (1 << 18)

bool plt_holds(const struct object *file, uint64_t address)
{
    const Elf64_Shdr *section = object_section_at(file, address);
    const char *name = section ? elf_sections_name(&file->sections, section) : "";

    return text_starts_with(name, ".plt") || strcmp(name, ".iplt") == 0;
}

/* Searches from the end, since linkers put the many relative relocations first. */
static bool find_relocation(const struct object *file, const Elf64_Shdr *section, uint64_t slot,
                            Elf64_Rela *found)
{
    size_t left = section->sh_size / sizeof(Elf64_Rela);
    Elf64_Rela batch[BATCH];

    for (size_t seen = 0; left > 0 && seen < MAX_RELOCATIONS; seen += BATCH) {
        size_t count = MIN(BATCH, left);

        left -= count;
        if (object_read(file, section, left * sizeof(*batch), batch, count * sizeof(*batch)) < 0)
            return false;
        for (size_t i = 0; i < count; i++) {
            if (batch[i].r_offset == slot) {
                *found = batch[i];
                return true;
            }
        }
    }
    return false;
}

static bool read_target(const struct object *file, const Elf64_Shdr *relocations,
                        const Elf64_Rela *relocation, struct plt_target *target)
{
    const Elf64_Shdr *symbols = elf_sections_linked(&file->sections, relocations);
    const Elf64_Shdr *strings = symbols ? elf_sections_linked(&file->sections, symbols) : NULL;
    uint64_t index = ELF64_R_SYM(relocation->r_info);
    Elf64_Sym symbol;

    target->name[0] = '\0';
    target->resolver = index == 0 ? relocation->r_addend : 0;
    if (index == 0)
        return target->resolver != 0;
    return strings && elf_symbols_read(&file->elf, symbols, index, 1, &symbol) &&
           object_read_string(file, strings, symbol.st_name, target->name, TEXT_MAX) == 0 &&
           target->name[0];
}

static uint64_t slot_of(const struct object *file, uint64_t address)
{
    const Elf64_Shdr *plt = object_section_at(file, address);
    uint8_t block[ARCH_PLT_BLOCK] = {0};
    uint64_t offset, start;

    if (!plt || !file->elf.is_64bit)
        return 0;
    offset = address - plt->sh_addr;
    start = offset - offset % sizeof(block);
    if (object_read(file, plt, start, block, MIN(sizeof(block), plt->sh_size - start)) < 0)
        return 0;
    return arch_plt_slot(file->elf.header.e_machine, block, plt->sh_addr + start, offset - start);
}

bool plt_find(const struct object *file, uint64_t address, struct plt_target *target)
{
    static const char *const tables[] = {".rela.plt", ".rela.iplt", ".rela.dyn"};
    uint64_t slot = slot_of(file, address);

    for (size_t i = 0; slot && i < COUNT_OF(tables); i++) {
        const Elf64_Shdr *section = object_section(file, tables[i]);
        Elf64_Rela relocation;

        if (section && find_relocation(file, section, slot, &relocation))
            return read_target(file, section, &relocation, target);
    }
    return false;
}
