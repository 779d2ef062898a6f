#include "process/elf_file.h"

#include "base/macros.h"

#include <errno.h>
#include <string.h>

#define MAX_DYNAMIC 256

static const char names[] = "\0.dynstr\0.dynsym\0.rela.dyn\0.rela.plt\0.text\0.data\0.rodata";

/* Their indexes. A section for each loaded segment follows. */
enum implied_section {
    IMPLIED_STRINGS = 1,
    IMPLIED_SYMBOLS,
};

static uint64_t dynamic_value(const Elf64_Dyn dynamic[MAX_DYNAMIC], int64_t tag)
{
    for (size_t i = 0; i < MAX_DYNAMIC && dynamic[i].d_tag != DT_NULL; i++)
        if (dynamic[i].d_tag == tag)
            return dynamic[i].d_un.d_val;
    return 0;
}

/* No tag says how many symbols there are, but linkers leave no gap before the next table. */
static uint64_t symbols_size(const Elf64_Dyn dynamic[MAX_DYNAMIC])
{
    static const int64_t tables[] = {DT_STRTAB, DT_HASH,    DT_GNU_HASH, DT_VERSYM,
                                     DT_VERDEF, DT_VERNEED, DT_RELA,     DT_JMPREL};
    uint64_t start = dynamic_value(dynamic, DT_SYMTAB), end = UINT64_MAX;

    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (dynamic_value(dynamic, tables[i]) > start)
            end = MIN(end, dynamic_value(dynamic, tables[i]));
    return start && end != UINT64_MAX ? end - start : 0;
}

static int add(struct elf_sections *sections, const struct elf_file *file, const char *name,
               Elf64_Shdr section)
{
    const Elf64_Phdr *segment = elf_file_segment_at(file, section.sh_addr);

    section.sh_name = (const char *)memmem(names, sizeof(names), name, strlen(name) + 1) - names;
    section.sh_offset = segment ? section.sh_addr - segment->p_vaddr + segment->p_offset : 0;
    section.sh_size = segment ? section.sh_size : 0;
    return array_add(&sections->all, section);
}

#define TABLE(type, address_tag, size, link)                      \
    ((Elf64_Shdr){.sh_type = (type),                              \
                  .sh_addr = dynamic_value(dynamic, address_tag), \
                  .sh_size = (size),                              \
                  .sh_link = (link)})

int elf_sections_imply(struct elf_sections *sections, const struct elf_file *file)
{
    Elf64_Dyn dynamic[MAX_DYNAMIC] = {0};
    const Elf64_Phdr *end = file->segments + file->segment_count;

    for (const Elf64_Phdr *segment = file->segments; segment < end; segment++)
        if (segment->p_type == PT_DYNAMIC && file->is_64bit)
            elf_file_read_loaded(file, segment->p_vaddr, dynamic, sizeof(dynamic));
    if (!(sections->names = malloc(sizeof(names))))
        return -ENOMEM;
    memcpy(sections->names, names, sections->names_size = sizeof(names));
    sections->are_implied = true;

    uint64_t plt_size = dynamic_value(dynamic, DT_PLTRELSZ);
    if (add(sections, file, "", (Elf64_Shdr){0}) ||
        add(sections, file, ".dynstr",
            TABLE(SHT_STRTAB, DT_STRTAB, dynamic_value(dynamic, DT_STRSZ), 0)) ||
        add(sections, file, ".dynsym",
            TABLE(SHT_DYNSYM, DT_SYMTAB, symbols_size(dynamic), IMPLIED_STRINGS)) ||
        add(sections, file, ".rela.dyn",
            TABLE(SHT_RELA, DT_RELA, dynamic_value(dynamic, DT_RELASZ), IMPLIED_SYMBOLS)) ||
        add(sections, file, ".rela.plt", TABLE(SHT_RELA, DT_JMPREL, plt_size, IMPLIED_SYMBOLS)))
        return -ENOMEM;
    for (const Elf64_Phdr *segment = file->segments; segment < end; segment++) {
        bool is_code = segment->p_flags & PF_X, is_data = segment->p_flags & PF_W;
        Elf64_Shdr section = {.sh_type = SHT_PROGBITS,
                              .sh_flags = SHF_ALLOC | is_code * SHF_EXECINSTR | is_data * SHF_WRITE,
                              .sh_addr = segment->p_vaddr,
                              .sh_size = segment->p_filesz};

        if (segment->p_type == PT_LOAD && add(sections, file,
                                              is_code   ? ".text"
                                              : is_data ? ".data"
                                                        : ".rodata",
                                              section) < 0)
            return -ENOMEM;
    }
    return 0;
}
