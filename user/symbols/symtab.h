/* The functions in an ELF symbol table. Their names stay in the file until they are asked for. */
#pragma once

#include "base/text.h"
#include "symbols/object.h"

#define SYMTAB_MAX_SYMBOLS (16 << 20)
#define SYMTAB_MAX_FUNCTIONS (2 << 20)

struct symtab;

/*
 * Loads the table of `type`, SHT_SYMTAB or SHT_DYNSYM, from `file`, which must outlive it.
 * -ENOENT if there is none, -EBADMSG if it is damaged, -EFBIG past the limit.
 */
int symtab_load(const struct object *file, uint32_t type, struct symtab **out);

/* As symtab_load, for the vDSO, whose entry points may just jump to code that has no symbol. */
int symtab_load_vdso(const struct object *file, struct symtab **out);
void symtab_free(struct symtab *table);

/*
 * Writes the linker's name for the function that holds `address`, and returns 1; or returns 0, or
 * -EBADMSG. `function_start` (0 if unknown) says how far a symbol without a size reaches.
 */
int symtab_find(const struct symtab *table, uint64_t address, uint64_t function_start,
                char name[TEXT_MAX]);

/* Writes the unit (see statics.h) of the function that holds `address`. Returns 0 or -ENOMEM. */
int symtab_unit(struct symtab *table, uint64_t address, char unit[TEXT_MAX]);

/* Whether it is the table of a file that has Haskell code. */
bool symtab_is_ghcs(struct symtab *table);

size_t symtab_memory(const struct symtab *table);
