#include "symbols/symtab.h"

#include "base/macros.h"
#include "process/elf_symbols.h"
#include "symbols/arch.h"
#include "symbols/names.h"
#include "symbols/ranges.h"
#include "symbols/spellings.h"
#include "symbols/statics.h"

#include <errno.h>
#include <string.h>

#define BATCH 1024
#define MAX_ALIASES 64
/* How far a global label reaches when neither its symbol nor the unwind tables say. */
#define LABEL_REACH 256

struct symtab {
    const struct object *file;
    const Elf64_Shdr *strings;
    /* Values are offsets in `strings`. */
    struct ranges sized;
    struct ranges labels; /* symbols without a size, mostly from assembly */
    struct statics statics;
    bool has_local_functions;
    bool skip_weak;
    bool searched_for_ghc, is_ghcs;
};

DEFINE_CLEANUP(struct symtab, symtab_free)

static int add_symbol(struct symtab *table, const Elf64_Sym *symbol)
{
    int type = ELF64_ST_TYPE(symbol->st_info), binding = ELF64_ST_BIND(symbol->st_info);
    const Elf64_Shdr *section = NULL;
    uint64_t offset;

    if (type == STT_FILE && table->statics.files.len < SYMTAB_MAX_FUNCTIONS)
        return statics_add(&table->statics, symbol);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE && type != STT_OBJECT) ||
        !symbol->st_name || symbol->st_shndx == SHN_UNDEF ||
        (table->skip_weak && binding == STB_WEAK))
        return 0;
    if (symbol->st_name >= table->strings->sh_size)
        return -EBADMSG;
    if (table->file->sections.are_implied)
        section = object_section_at(table->file, symbol->st_value);
    else if (symbol->st_shndx < table->file->sections.all.len)
        section = &table->file->sections.all.items[symbol->st_shndx];
    if (!section)
        return 0;
    offset = symbol->st_value - section->sh_addr;
    if (!(section->sh_flags & SHF_EXECINSTR) || offset >= section->sh_size)
        return 0;
    /* arm64 marks where code and data start with such symbols, named $x and $d. */
    if (type == STT_NOTYPE && binding == STB_LOCAL && !symbol->st_size &&
        table->file->elf.header.e_machine == EM_AARCH64)
        return 0;
    /* GHC lists some of its code as data. */
    if (type == STT_OBJECT && !symtab_is_ghcs(table))
        return 0;
    if (table->sized.all.len + table->labels.all.len == SYMTAB_MAX_FUNCTIONS)
        return -EFBIG;
    if (symbol->st_size > 0) {
        table->has_local_functions |= binding == STB_LOCAL;
        return statics_add(&table->statics, symbol)
                   ?: ranges_add(&table->sized, symbol->st_value, symbol->st_size, symbol->st_name);
    }
    return ranges_add(&table->labels, symbol->st_value,
                      binding == STB_LOCAL ? 1 : MIN(LABEL_REACH, section->sh_size - offset),
                      symbol->st_name);
}

static int read_symbols(struct symtab *table, const Elf64_Shdr *section)
{
    size_t count = elf_symbols_count(&table->file->elf, section);
    Elf64_Sym symbols[BATCH];

    table->strings = elf_sections_linked(&table->file->sections, section);
    if (!table->strings || !object_holds(table->file, table->strings) ||
        !object_holds(table->file, section))
        return -EBADMSG;
    if (count > SYMTAB_MAX_SYMBOLS)
        return -EFBIG;
    for (size_t first = 0; first < count; first += BATCH) {
        size_t batch = MIN(BATCH, count - first);
        int err =
            elf_symbols_read(&table->file->elf, section, first, batch, symbols) ? 0 : -EBADMSG;

        for (size_t i = 0; err == 0 && i < batch; i++)
            err = add_symbol(table, &symbols[i]);
        if (err < 0)
            return err;
    }
    return 0;
}

static int label_jump_targets(struct symtab *table)
{
    array_each (function, &table->sized.all) {
        const Elf64_Shdr *text = object_section_at(table->file, function->start);
        uint8_t code[16];
        uint64_t target;

        if (!text || function->size > sizeof(code) ||
            object_read(table->file, text, function->start - text->sh_addr, code, function->size))
            continue;
        target = arch_jump_target(table->file->elf.header.e_machine, code, function->size,
                                  function->start);
        if (target && ranges_add(&table->labels, target, 1, function->value) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int load(const struct object *file, uint32_t type, bool vdso, struct symtab **out)
{
    const Elf64_Shdr *section = elf_symbols_section(&file->sections, type);
    CLEANUP(symtab_free_p) struct symtab *table = NULL;
    int err;

    if (!section)
        return -ENOENT;
    table = calloc(1, sizeof(*table));
    if (!table)
        return -ENOMEM;
    table->file = file;
    /* The vDSO's weak aliases have the names of the libc functions that call them. */
    table->skip_weak = vdso;
    err = read_symbols(table, section);
    if (err == 0 && vdso)
        err = label_jump_targets(table);
    if (err < 0)
        return err;
    ranges_sort(&table->sized);
    ranges_sort(&table->labels);
    table->statics.object = file;
    table->statics.strings = table->strings;
    table->statics.functions = &table->sized;
    statics_sort(&table->statics);
    *out = TAKE(table);
    return 0;
}

int symtab_load(const struct object *file, uint32_t type, struct symtab **out)
{
    return load(file, type, false, out);
}

int symtab_load_vdso(const struct object *file, struct symtab **out)
{
    return load(file, SHT_DYNSYM, true, out);
}

void symtab_free(struct symtab *table)
{
    if (!table)
        return;
    ranges_free(&table->sized);
    ranges_free(&table->labels);
    statics_free(&table->statics);
    free(table);
}

/*
 * Picks among `last` and the ranges before it that start at the same place and reach as far.
 * Returns the chosen one's distance from `last`, plus 1; or 0, or -EBADMSG.
 */
static int best_alias(const struct symtab *table, const struct ranges *ranges,
                      const struct range *last, uint64_t reach, char name[TEXT_MAX])
{
    size_t candidates = MIN(MAX_ALIASES, (size_t)(last - ranges->all.items) + 1);
    char alias[TEXT_MAX];
    int best = 0;

    name[0] = '\0';
    for (size_t i = 0; i < candidates && (last - i)->start == last->start; i++) {
        const struct range *range = last - i;

        if (range->size <= reach)
            continue;
        if (object_read_string(table->file, table->strings, range->value, alias, TEXT_MAX) < 0)
            return -EBADMSG;
        if (alias[0] != '@')
            *strchrnul(alias, '@') = '\0';
        if (alias[0] && (!name[0] || name_is_better(alias, name))) {
            memcpy(name, alias, strlen(alias) + 1);
            best = (int)i + 1;
        }
    }
    return best;
}

static int find_label(const struct symtab *table, uint64_t address, uint64_t function_start,
                      char name[TEXT_MAX])
{
    size_t rank = ranges_rank(&table->labels, function_start ? function_start : address);
    const struct range *label;

    if (rank == 0)
        return 0;
    label = &table->labels.all.items[rank - 1];
    if (label->start == (function_start ? function_start : address))
        return best_alias(table, &table->labels, label, 0, name);
    /* Only in a table that lists every function does a label reach towards the next one. */
    if (function_start || !table->has_local_functions ||
        ranges_rank(&table->sized, address) != ranges_rank(&table->sized, label->start - 1))
        return 0;
    return best_alias(table, &table->labels, label, address - label->start, name);
}

int symtab_find(const struct symtab *table, uint64_t address, uint64_t function_start,
                char name[TEXT_MAX])
{
    const struct range *function = ranges_find(&table->sized, address);
    int status = function
                     ? best_alias(table, &table->sized, function, address - function->start, name)
                     : find_label(table, address, function_start, name);

    return MIN(status, 1);
}

int symtab_unit(struct symtab *table, uint64_t address, char unit[TEXT_MAX])
{
    const struct range *last =
        table->statics.files.len ? ranges_find(&table->sized, address) : NULL;
    char name[TEXT_MAX];
    int best = last ? best_alias(table, &table->sized, last, address - last->start, name) : 0;

    unit[0] = '\0';
    return best > 0 ? statics_unit(&table->statics, last - (best - 1), name, unit) : 0;
}

bool symtab_is_ghcs(struct symtab *table)
{
    char chunk[64 << 10];

    for (uint64_t at = 0;
         !table->searched_for_ghc && !table->is_ghcs && at < table->strings->sh_size;
         at += sizeof(chunk) - sizeof(GHC_MARK)) {
        size_t size = MIN(sizeof(chunk), table->strings->sh_size - at);

        table->is_ghcs = object_read(table->file, table->strings, at, chunk, size) == 0 &&
                         memmem(chunk, size, GHC_MARK, sizeof(GHC_MARK));
    }
    table->searched_for_ghc = true;
    return table->is_ghcs;
}

size_t symtab_memory(const struct symtab *table)
{
    return table ? (table->sized.all.len + table->labels.all.len) * sizeof(struct range) +
                       statics_memory(&table->statics)
                 : 0;
}
