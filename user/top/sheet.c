#include "top/sheet.h"

#include "base/text.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>

#define REPLACEMENT 0xfffd

void sheet_free(struct sheet *sheet)
{
    array_free(&sheet->glyphs);
}

/* Joiners and variation selectors change how wide their neighbours are, on some terminals only. */
static bool has_sure_width(wchar_t character)
{
    return wcwidth(character) >= 0 && !(character >= 0x200b && character <= 0x200f) &&
           !(character >= 0xfe00 && character <= 0xfe0f);
}

static wchar_t take_character(const char **text)
{
    mbstate_t state = {0};
    wchar_t character;
    size_t length = mbrtowc(&character, *text, strnlen(*text, 4), &state);
    bool whole = length >= 1 && length <= 4;

    *text += whole ? length : 1;
    if (whole && has_sure_width(character))
        return character;
    return wcwidth(REPLACEMENT) == 1 ? REPLACEMENT : L'?';
}

int sheet_measure(const char *text)
{
    int columns = 0;

    while (*text)
        columns += wcwidth(take_character(&text));
    return columns;
}

static void add(struct sheet *sheet, int style, wchar_t character)
{
    if (!sheet->skip && array_add(&sheet->glyphs, (struct glyph){character, style}) < 0)
        sheet->out_of_memory = true;
}

/* Returns what didn't fit before the column `end`. */
static const char *put(struct sheet *sheet, int style, const char *text, int end)
{
    for (const char *next = text; *text; text = next) {
        wchar_t character = take_character(&next);
        if (sheet->column + wcwidth(character) > end)
            break;
        sheet->column += wcwidth(character);
        add(sheet, style, character);
    }
    return text;
}

int sheet_room(const struct sheet *sheet)
{
    return (sheet->uncut ? INT_MAX : sheet->width) - sheet->column;
}

static void put_cut(struct sheet *sheet, int style, const char *text, int room, int tail)
{
    int end = sheet->column + room, left = sheet_measure(text);

    if (left <= room) {
        put(sheet, style, text, end);
        return;
    }
    put(sheet, style, text, end - tail - 1);
    while (left > tail)
        left -= wcwidth(take_character(&text));
    while (sheet->column < end - left)
        put(sheet, style, "~", end);
    put(sheet, style, text, end);
}

void sheet_fit(struct sheet *sheet, int style, const char *name, int room)
{
    room = MIN(room, sheet_room(sheet));
    if (room > 0)
        put_cut(sheet, style, name, room, room / 2);
}

void sheet_spill(struct sheet *sheet, int style, const char *name)
{
    int indent = sheet->column;

    /* A character may take two columns. */
    while (*(name = put(sheet, style, name, sheet->column + sheet_room(sheet))) &&
           indent + 2 <= sheet->width) {
        sheet_end_line(sheet);
        sheet_pad(sheet, STYLE_PLAIN, indent);
    }
}

void sheet_print(struct sheet *sheet, int style, const char *format, ...)
{
    char text[TEXT_MAX];
    va_list args;

    va_start(args, format);
    (void)vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    if (sheet_room(sheet) > 0)
        put_cut(sheet, style, text, sheet_room(sheet), 0);
}

void sheet_wrap(struct sheet *sheet, int style, const char *text)
{
    while (*text) {
        char word[TEXT_MAX];
        int length = (int)strcspn(text, " ");

        (void)snprintf(word, sizeof(word), "%.*s", length, text);
        if (sheet->column && sheet->column + 1 + sheet_measure(word) > sheet->width) {
            sheet_end_line(sheet);
            sheet_pad(sheet, STYLE_PLAIN, 1);
        }
        sheet_print(sheet, style, "%s%s", sheet->column ? " " : "", word);
        text += length + strspn(text + length, " ");
    }
    sheet_end_line(sheet);
}

void sheet_pad(struct sheet *sheet, int style, int column)
{
    for (; sheet->column < column && sheet_room(sheet) > 0; sheet->column++)
        add(sheet, style, L' ');
}

void sheet_end_line(struct sheet *sheet)
{
    add(sheet, STYLE_PLAIN, L'\n');
    sheet->column = 0;
    if (sheet->skip)
        sheet->skip--;
    else
        sheet->lines++;
}

void sheet_write(const struct sheet *sheet, FILE *out)
{
    int spaces = 0;

    array_each (glyph, &sheet->glyphs) {
        if (glyph->character == L' ') {
            spaces++;
            continue;
        }
        (void)fprintf(out, "%*s%lc", glyph->character == L'\n' ? 0 : spaces, "",
                      (wint_t)glyph->character);
        spaces = 0;
    }
}
