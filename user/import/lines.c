#include "import/lines.h"

#include <string.h>

void line_reader_free(struct line_reader *lines)
{
    array_free(&lines->copy);
}

char *line_reader_next(struct line_reader *lines)
{
    const char *start = lines->rest.start;
    size_t length = 0;

    if (!lines->rest.size)
        return NULL;
    while ((length += strcspn(start + length, "\r\n")) < lines->rest.size && !start[length])
        length++;

    size_t used = MIN(length + (start[length] == '\r' && start[length + 1] == '\n' ? 2 : 1),
                      lines->rest.size);
    lines->rest = (struct import_bytes){lines->rest.start + used, lines->rest.size - used};
    lines->number++;
    while (length && (start[length - 1] == ' ' || start[length - 1] == '\t'))
        length--;
    lines->out_of_memory = array_reserve(&lines->copy, length + 1) < 0;
    if (lines->out_of_memory)
        return NULL;
    *(char *)mempcpy(lines->copy.items, start, length) = '\0';
    return lines->copy.items;
}
