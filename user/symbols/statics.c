#include "symbols/statics.h"

#include "base/macros.h"
#include "symbols/names.h"

#include <errno.h>

/* The most names that are read to answer one question. */
#define MAX_NEIGHBOURS 512
#define MAX_NAMES 65536

int statics_add(struct statics *statics, const Elf64_Sym *symbol)
{
    if (ELF64_ST_TYPE(symbol->st_info) == STT_FILE)
        return array_add(&statics->files, symbol->st_name);
    /* A hidden symbol was global until the linker made it local. */
    if (ELF64_ST_BIND(symbol->st_info) != STB_LOCAL || !statics->files.len ||
        ELF64_ST_VISIBILITY(symbol->st_other) != STV_DEFAULT ||
        !statics->files.items[statics->files.len - 1])
        return 0;
    return array_add(&statics->locals, (struct local_function){symbol->st_value, symbol->st_name,
                                                               statics->files.len - 1});
}

static int compare_locals(const void *left, const void *right)
{
    const struct local_function *a = left, *b = right;

    return COMPARE(a->start, b->start) ?: COMPARE(a->name, b->name);
}

void statics_sort(struct statics *statics)
{
    array_sort(&statics->locals, compare_locals);
    statics->verdicts = MAP_OF(uint64_t, bool);
    statics->ordinals = MAP_OF(uint32_t, uint32_t);
}

void statics_free(struct statics *statics)
{
    array_free(&statics->files);
    array_free(&statics->locals);
    map_free(&statics->verdicts);
    map_free(&statics->ordinals);
}

static const struct local_function *as_local(const struct statics *statics,
                                             const struct range *function)
{
    struct local_function key = {function->start, function->value, 0};

    return statics->locals.len ? bsearch(&key, statics->locals.items, statics->locals.len,
                                         sizeof(key), compare_locals)
                               : NULL;
}

static bool is_named(const struct statics *statics, uint32_t offset, const char *name)
{
    char text[TEXT_MAX];

    return object_read_string(statics->object, statics->strings, offset, text,
                              MIN(strlen(name) + 2, sizeof(text))) >= 0 &&
           strcmp(text, name) == 0;
}

static bool file_has_local(const struct statics *statics, uint32_t file, const char *name)
{
    size_t names = 0;

    array_each (local, &statics->locals)
        if (local->file == file && names++ < MAX_NAMES && is_named(statics, local->name, name))
            return true;
    return false;
}

/* A file's code lies together, so the search ends at another file's local function. */
static bool has_neighbour(const struct statics *statics, const struct range *from, ptrdiff_t step,
                          uint32_t file, const char *name)
{
    const struct range *all = statics->functions->all.items;
    size_t at = (size_t)(from - all) + step;

    for (int i = 0; i < MAX_NEIGHBOURS && at < statics->functions->all.len; i++, at += step) {
        const struct local_function *local = as_local(statics, &all[at]);

        if (local && local->file != file)
            return false;
        if (!local && is_named(statics, all[at].value, name))
            return true;
    }
    return false;
}

/* Every clone is local, even a global function's. Only a cold part always has its original. */
static bool is_clone_of_static(const struct statics *statics, const struct range *clone,
                               uint32_t file, const char *original, const char *suffix)
{
    return file_has_local(statics, file, original) ||
           (!text_starts_with(suffix, ".cold") &&
            !has_neighbour(statics, clone, 1, file, original) &&
            !has_neighbour(statics, clone, -1, file, original));
}

static int name_file(struct statics *statics, uint32_t file, char unit[TEXT_MAX])
{
    uint32_t *ordinal = map_put(&statics->ordinals, &file, NULL);

    if (!ordinal)
        return -ENOMEM;
    /* Link-time optimization cuts a program into pieces that are no source files. */
    if (object_read_string(statics->object, statics->strings, statics->files.items[file], unit,
                           TEXT_MAX - sizeof(" #4294967295")) < 0 ||
        !unit[0] || strcmp(unit, "<artificial>") == 0) {
        unit[0] = '\0';
        return 0;
    }
    if (!*ordinal) {
        *ordinal = 1;
        for (uint32_t i = 0; i < MIN(file, MAX_NAMES); i++)
            *ordinal += is_named(statics, statics->files.items[i], unit);
    }
    if (*ordinal > 1)
        (void)sprintf(unit + strlen(unit), " #%u", *ordinal);
    return 0;
}

int statics_unit(struct statics *statics, const struct range *function, const char *name,
                 char unit[TEXT_MAX])
{
    const struct local_function *local = as_local(statics, function);
    char original[TEXT_MAX];

    unit[0] = '\0';
    (void)snprintf(original, sizeof(original), "%s", name);
    name_strip_suffixes(original);
    if (name_is_mangled(name) && !name_has_internal_linkage(name))
        return 0;

    const char *suffix = name + strlen(original);
    size_t mark = name_unique_mark(suffix);
    if (mark) {
        (void)snprintf(unit, TEXT_MAX, "%.*s", (int)mark - 1, suffix + 1);
        return 0;
    }
    if (local && *suffix && !name_is_mangled(name)) {
        bool added, *verdict = map_put(&statics->verdicts, &function->start, &added);

        if (!verdict)
            return -ENOMEM;
        if (added)
            *verdict = is_clone_of_static(statics, function, local->file, original, suffix);
        if (!*verdict)
            return 0;
    }
    return local ? name_file(statics, local->file, unit) : 0;
}

size_t statics_memory(const struct statics *statics)
{
    return statics->locals.len * sizeof(struct local_function) +
           statics->files.len * sizeof(uint32_t);
}
