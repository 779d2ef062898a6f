#include "python/symbol_table.h"

#include "base/macros.h"

#include <errno.h>
#include <string.h>

int python_read_section(const struct elf_file *file, const char *name, size_t limit,
                        Elf64_Shdr *header, void **out)
{
    *out = NULL;
    if (!elf_file_section(file, name, header) || header->sh_size > limit)
        return 0;
    CLEANUP(free_p) char *bytes = malloc(header->sh_size + 1);
    if (!bytes)
        return -ENOMEM;
    bytes[header->sh_size] = '\0';
    if (elf_file_read(file, header->sh_offset, bytes, header->sh_size))
        *out = TAKE(bytes);
    return 0;
}

int python_symbols_read(struct python_symbols *table, const struct elf_file *file,
                        enum python_symbols_kind kind, const char *needed, size_t limit)
{
    CLEANUP(free_p) void *names = NULL;
    CLEANUP(free_p) void *items = NULL;
    Elf64_Shdr names_header, header;

    *table = (struct python_symbols){0};
    int status = python_read_section(file, kind == SYMBOLS_ALL ? ".strtab" : ".dynstr", limit,
                                     &names_header, &names);
    if (!names || (needed && !memmem(names, names_header.sh_size, needed, strlen(needed))))
        return status;
    status = python_read_section(file, kind == SYMBOLS_ALL ? ".symtab" : ".dynsym", 2 * limit,
                                 &header, &items);
    if (items && header.sh_size >= sizeof(Elf64_Sym))
        *table = (struct python_symbols){TAKE(items), header.sh_size / sizeof(Elf64_Sym),
                                         TAKE(names), names_header.sh_size};
    return status;
}

void python_symbols_free(struct python_symbols *table)
{
    free(table->items);
    free(table->names);
    *table = (struct python_symbols){0};
}

const char *python_symbol_name(const struct python_symbols *table, const Elf64_Sym *symbol)
{
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_name >= table->names_size)
        return "";
    return table->names + symbol->st_name;
}

uint64_t python_symbols_find(const struct python_symbols *table, const char *name)
{
    for (size_t i = 0; i < table->len; i++)
        if (!strcmp(python_symbol_name(table, &table->items[i]), name))
            return table->items[i].st_value;
    return 0;
}
