/* The formats are described in CPython's Objects/lnotab_notes.txt and InternalDocs. */
#include "python/lines.h"

#include <stdbool.h>

#define CODE_UNIT_SIZE 2
#define NO_LINE_310 (-128)

enum location_form {
    FORM_ONE_LINE = 10, /* to 12: the line moves by as much as the form is past this */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NONE = 15,
};

static int add_line(script_lines *lines, uint64_t offset, int64_t line)
{
    struct script_line entry = {offset, line > 0 && line <= INT32_MAX ? line : 0};

    if (offset > UINT32_MAX)
        return 0;
    if (lines->len && lines->items[lines->len - 1].offset == entry.offset)
        lines->len--;
    if (lines->len && lines->items[lines->len - 1].line == entry.line)
        return 0;
    return array_add(lines, entry);
}

/* Pairs of steps, in offset and in line, to where each line begins. */
static int decode_39(script_lines *lines, int64_t line, const uint8_t *table, size_t size)
{
    uint64_t offset = 0;
    int status = add_line(lines, 0, line);

    for (size_t i = 0; i + 1 < size && status == 0; i += 2) {
        offset += table[i];
        line += (int8_t)table[i + 1];
        status = add_line(lines, offset, line);
    }
    return status;
}

/* Pairs of a range's length and the step to its line. */
static int decode_310(script_lines *lines, int64_t line, const uint8_t *table, size_t size)
{
    uint64_t offset = 0;

    for (size_t i = 0; i + 1 < size; i += 2) {
        int8_t step = (int8_t)table[i + 1];

        line += step == NO_LINE_310 ? 0 : step;
        int status = add_line(lines, offset, step == NO_LINE_310 ? 0 : line);
        if (status < 0)
            return status;
        offset += table[i];
    }
    return add_line(lines, offset, 0);
}

/* Six bits a byte, lowest first; the lowest bit of all is the sign. */
static bool read_signed(const uint8_t *next, const uint8_t *end, int64_t *out)
{
    uint64_t value = 0;

    for (int shift = 0; next < end && shift < 36; shift += 6, next++) {
        value |= (uint64_t)(*next & 63) << shift;
        if (!(*next & 64)) {
            *out = value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
            return true;
        }
    }
    return false;
}

/* Only an entry's first byte has its top bit set, so columns can be skipped unread. */
static int decode_311(script_lines *lines, int64_t line, const uint8_t *table, size_t size)
{
    uint64_t offset = 0;

    for (size_t i = 0; i < size; i++) {
        if (!(table[i] & 128))
            continue;
        int form = table[i] >> 3 & 15;
        int64_t step = form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS ? form - FORM_ONE_LINE : 0;

        if ((form == FORM_NO_COLUMNS || form == FORM_LONG) &&
            !read_signed(table + i + 1, table + size, &step))
            break;
        line += step;
        int status = add_line(lines, offset, form == FORM_NONE ? 0 : line);
        if (status < 0)
            return status;
        offset += ((table[i] & 7) + 1) * CODE_UNIT_SIZE;
    }
    return add_line(lines, offset, 0);
}

int python_lines_decode(script_lines *lines, uint32_t minor, uint32_t first_line,
                        const uint8_t *table, size_t size)
{
    if (minor <= 9)
        return decode_39(lines, first_line, table, size);
    if (minor == 10)
        return decode_310(lines, first_line, table, size);
    return decode_311(lines, first_line, table, size);
}
