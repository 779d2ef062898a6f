/* One symbol table of an untrusted 64-bit ELF file, read whole. */
#pragma once

#include "process/elf_file.h"

struct python_symbols {
    Elf64_Sym *items;
    size_t len;
    char *names;
    size_t names_size;
};

enum python_symbols_kind {
    SYMBOLS_EXPORTED,
    SYMBOLS_ALL, /* which stripping removes */
};

/*
 * A table that is missing or damaged, or whose names take more than `limit` bytes, is empty. So is
 * one that lacks `needed`, a part of a name, if that isn't NULL. Returns 0 or -ENOMEM.
 */
int python_symbols_read(struct python_symbols *table, const struct elf_file *file,
                        enum python_symbols_kind kind, const char *needed, size_t limit);
void python_symbols_free(struct python_symbols *table);

/* "" for a symbol that this file doesn't define. */
const char *python_symbol_name(const struct python_symbols *table, const Elf64_Sym *symbol);

/* The address of the symbol that this file defines under a name, or 0. */
uint64_t python_symbols_find(const struct python_symbols *table, const char *name);

/*
 * Reads a section into memory that the caller frees, with a NUL after it. `*out` is NULL if it is
 * missing, unreadable or larger than `limit`. Returns 0 or -ENOMEM.
 */
int python_read_section(const struct elf_file *file, const char *name, size_t limit,
                        Elf64_Shdr *header, void **out);
