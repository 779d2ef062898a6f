/* An untrusted ELF file's symbol tables: a piece at a time, or whole, to find symbols by name. */
#pragma once

#include "process/elf_file.h"

/* Past this many bytes, a table is read by pieces or not at all. */
#define ELF_SYMBOLS_MAX_SIZE (128 << 20)

/* The first table of `type`, SHT_SYMTAB or SHT_DYNSYM, or NULL. */
const Elf64_Shdr *elf_symbols_section(const struct elf_sections *sections, uint32_t type);

size_t elf_symbols_count(const struct elf_file *file, const Elf64_Shdr *section);

/* Whether the table has `count` symbols from `first` on. A 32-bit file's are widened. */
bool elf_symbols_read(const struct elf_file *file, const Elf64_Shdr *section, size_t first,
                      size_t count, Elf64_Sym *out);

/* A whole table. A zeroed one is empty. */
struct elf_symbols {
    Elf64_Sym *items;
    size_t len;
    char *names;
    size_t names_size;
};

/*
 * A table that is missing or damaged, or whose names take more than `limit` bytes, is empty. So is
 * one whose names hold none of `needed`, a list that ends with NULL, if there is a list. Returns 0
 * or -ENOMEM.
 */
int elf_symbols_load(struct elf_symbols *table, const struct elf_file *file, uint32_t type,
                     const char *const *needed, size_t limit);
void elf_symbols_free(struct elf_symbols *table);

/* "" for a symbol that this file doesn't define. */
const char *elf_symbols_name(const struct elf_symbols *table, const Elf64_Sym *symbol);

/* The address of the symbol that this file defines under a name, or 0. */
uint64_t elf_symbols_find(const struct elf_symbols *table, const char *name);
