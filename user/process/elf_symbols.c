#include "process/elf_symbols.h"

#include "base/macros.h"

#include <errno.h>
#include <string.h>

static size_t entry_size(const struct elf_file *file)
{
    return file->is_64bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

const Elf64_Shdr *elf_symbols_section(const struct elf_sections *sections, uint32_t type)
{
    array_each (section, &sections->all)
        if (elf_section_has_contents(section) && section->sh_type == type)
            return section;
    return NULL;
}

size_t elf_symbols_count(const struct elf_file *file, const Elf64_Shdr *section)
{
    return section->sh_size / entry_size(file);
}

bool elf_symbols_read(const struct elf_file *file, const Elf64_Shdr *section, size_t first,
                      size_t count, Elf64_Sym *out)
{
    size_t all = elf_symbols_count(file, section), size = entry_size(file);

    if (first > all || count > all - first ||
        !elf_file_read(file, section->sh_offset + first * size, out, count * size))
        return false;
    /* From the end, so that none is overwritten before it is read. */
    for (size_t i = count; !file->is_64bit && i-- > 0;) {
        Elf32_Sym s;

        memcpy(&s, (const char *)out + i * size, size);
        out[i] = (Elf64_Sym){s.st_name, s.st_info, s.st_other, s.st_shndx, s.st_value, s.st_size};
    }
    return true;
}

int elf_symbols_load(struct elf_symbols *table, const struct elf_file *file, uint32_t type,
                     const char *const *needed, size_t limit)
{
    CLEANUP(elf_sections_free) struct elf_sections sections = {0};
    CLEANUP(free_p) void *names = NULL;
    int status = elf_sections_read(&sections, file);
    const Elf64_Shdr *section = status == 0 ? elf_symbols_section(&sections, type) : NULL;
    const Elf64_Shdr *strings = section ? elf_sections_linked(&sections, section) : NULL;

    *table = (struct elf_symbols){0};
    if (strings && section->sh_size <= ELF_SYMBOLS_MAX_SIZE)
        status = elf_section_load(file, strings, limit, &names);
    while (names && needed && *needed && !memmem(names, strings->sh_size, *needed, strlen(*needed)))
        needed++;
    if (!names || (needed && !*needed))
        return status == -ENOMEM ? status : 0;

    size_t count = elf_symbols_count(file, section);
    CLEANUP(free_p) Elf64_Sym *items = malloc((count + 1) * sizeof(*items));
    if (!items)
        return -ENOMEM;
    if (elf_symbols_read(file, section, 0, count, items))
        *table = (struct elf_symbols){TAKE(items), count, TAKE(names), strings->sh_size};
    return 0;
}

void elf_symbols_free(struct elf_symbols *table)
{
    free(table->items);
    free(table->names);
    *table = (struct elf_symbols){0};
}

const char *elf_symbols_name(const struct elf_symbols *table, const Elf64_Sym *symbol)
{
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_name >= table->names_size)
        return "";
    return table->names + symbol->st_name;
}

uint64_t elf_symbols_find(const struct elf_symbols *table, const char *name)
{
    for (size_t i = 0; i < table->len; i++)
        if (strcmp(elf_symbols_name(table, &table->items[i]), name) == 0)
            return table->items[i].st_value;
    return 0;
}
