#include "go/names.h"

#include "base/macros.h"

#include <errno.h>

static void describe_place(const struct go_table *table, const struct go_function *function,
                           uint64_t offset, struct answer *answer, size_t index)
{
    int32_t file = go_table_value(table, function->files, offset);
    int32_t line = go_table_value(table, function->lines, offset);

    answer->resolution->symbols[index].line = MAX(line, 0);
    if (file >= 0)
        go_table_file(table, function, file, answer->files[index], TEXT_MAX);
}

/* Lists the calls, innermost first, and returns how many; or -1 if they can't all be listed. */
static int find_inlined_calls(const struct go_table *table, const struct go_function *function,
                              uint64_t offset, struct go_inlined_call calls[SYMBOLS_MAX_INLINES])
{
    for (int count = 0; count < SYMBOLS_MAX_INLINES; count++) {
        int32_t index = go_table_value(table, function->inline_indexes, offset);

        if (index < 0)
            return count;
        if (!go_table_inlined_call(table, function, index, &calls[count]))
            break;
        offset = calls[count].parent_offset;
    }
    return -1;
}

int go_names_describe(const void *table, uint64_t address, struct answer *answer)
{
    struct go_inlined_call calls[SYMBOLS_MAX_INLINES];
    struct go_function function;
    int status = go_table_find(table, address, &function);

    if (status <= 0)
        return status;

    uint64_t offset = address - function.start;
    /* Padding, and C code linked in between, have no lines. */
    if (go_table_value(table, function.lines, offset) < 0)
        return 0;

    int found = find_inlined_calls(table, &function, offset, calls);
    size_t count = MAX(found, 0);
    calls[count] =
        (struct go_inlined_call){.name = function.name, .first_line = function.first_line};
    for (size_t i = 0; i <= count; i++) {
        const struct go_inlined_call *call = &calls[count - i];

        answer_frame(answer, i)->first_line = call->first_line;
        go_table_name(table, call->name, answer->names[i], TEXT_MAX);
        if (!answer->names[i][0])
            return -EBADMSG;
        /* Without the inlined calls, the line would be that of another function. */
        if (found >= 0)
            describe_place(table, &function, i == count ? offset : (call - 1)->parent_offset,
                           answer, i);
    }
    return 1;
}
