#include "runtimes/function.h"

#include "base/map.h"
#include "base/text.h"

static char *clean_copy(const char *text)
{
    char clean[TEXT_MAX];

    return strdup(text_clean(clean, sizeof(clean), text, SIZE_MAX));
}

struct script_function *script_function_new(const struct language *language, const char *name,
                                            const char *file, uint32_t first_line)
{
    struct script_function *function = malloc(sizeof(*function));
    uint64_t parts[] = {hash_bytes(name, strlen(name)), hash_bytes(file, strlen(file)), first_line};

    if (!function)
        return NULL;
    *function = (struct script_function){
        .references = 1,
        .language = language,
        .id = hash_bytes(parts, sizeof(parts)),
        .name = clean_copy(name),
        .file = clean_copy(file),
        .first_line = first_line,
    };
    if (function->name && function->file)
        return function;
    script_function_unref(function);
    return NULL;
}

struct script_function *script_function_ref(struct script_function *function)
{
    atomic_fetch_add(&function->references, 1);
    return function;
}

void script_function_unref(struct script_function *function)
{
    if (!function || atomic_fetch_sub(&function->references, 1) > 1)
        return;
    free(function->name);
    free(function->file);
    array_free(&function->lines);
    free(function);
}

size_t script_function_size(const struct script_function *function)
{
    return sizeof(*function) + strlen(function->name) + strlen(function->file) +
           function->lines.cap * sizeof(*function->lines.items);
}

uint32_t script_function_line(const struct script_function *function, int32_t offset)
{
    const script_lines *lines = &function->lines;

    if (offset < 0)
        return function->first_line;

    size_t before = COUNT_BEFORE(i, lines->len, lines->items[i].offset <= (uint32_t)offset);
    return before ? lines->items[before - 1].line : 0;
}
