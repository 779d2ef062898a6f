#include "runtimes/function.h"

#include <string.h>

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
