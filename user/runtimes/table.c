#include "runtimes/runtime.h"

#include "base/macros.h"
#include "base/text.h"

#include <fnmatch.h>

/* clang-format off */
/* NAME stands for NAME_runtime. A runtime comes before those that may run inside it. */
#define RUNTIMES(ROW) \
    ROW(hotspot) \
    ROW(v8) \
    ROW(dotnet) \
    ROW(erlang) \
    ROW(julia) \
    ROW(pypy) \
    ROW(ruby) \
    ROW(php) \
    ROW(perl) \
    ROW(lua) \
    ROW(go) \
    ROW(greenlet) \
    ROW(python)
/* clang-format on */

#define DECLARE(name) extern const struct runtime name##_runtime;
#define POINT_TO(name) &name##_runtime,

RUNTIMES(DECLARE)
const struct runtime *const runtime_table[] = {RUNTIMES(POINT_TO) NULL};

_Static_assert(COUNT_OF(runtime_table) <= RUNTIME_MAX, "a row is a bit");

bool runtimes_are_off(void)
{
    return *(secure_getenv("DWELL_NO_RUNTIMES") ?: "");
}

runtime_set runtimes_of_file(const char *path)
{
    const char *name = text_basename(path);
    runtime_set set = 0;

    for (size_t i = 0; runtime_table[i]; i++)
        for (const char *const *file = runtime_table[i]->files; *file; file++)
            set |= (fnmatch(*file, name, 0) == 0) << i;
    return set;
}

runtime_set runtimes_of_function(const char *name)
{
    runtime_set set = 0;

    for (size_t i = 0; runtime_table[i]; i++)
        for (const char *const *start = runtime_table[i]->functions; *start; start++)
            set |= (**start == *name && text_starts_with(name, *start)) << i;
    return set;
}

runtime_set runtimes_of_language(const char *id)
{
    /* The first release had one language, and stored none. */
    id = *id ? id : python_runtime.language->id;
    for (size_t i = 0; runtime_table[i]; i++)
        if (runtime_table[i]->language && strcmp(runtime_table[i]->language->id, id) == 0)
            return 1U << i;
    return 0;
}

runtime_set runtimes_with_frames(runtime_set set, enum runtime_frames frames)
{
    runtime_set found = 0;

    for (size_t i = 0; runtime_table[i]; i++)
        found |= (runtime_table[i]->frames == frames) << i;
    return set & found;
}

const struct runtime *runtime_first(runtime_set set)
{
    static const struct runtime none;
    size_t first = set ? (size_t)__builtin_ctz(set) : RUNTIME_MAX;

    return first < COUNT_OF(runtime_table) - 1 ? runtime_table[first] : &none;
}

int own_tables_open(struct own_tables *own, const struct elf_file *file,
                    const struct elf_sections *sections)
{
    int result = 0;

    for (size_t i = 0; runtime_table[i] && !own->tables && result == 0; i++)
        if ((own->hooks = runtime_table[i]->file))
            result = own->hooks->open(file, sections, &own->tables);
    return result;
}
