/*
 * Lines of styled text, cut to a width in columns, for a terminal or a stream. Text is UTF-8, and
 * LC_CTYPE must agree.
 */
#pragma once

#include "base/array.h"
#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>
#include <wchar.h>

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_HEADING,
    STYLE_SORTED,
    STYLE_SELECTED,
    STYLE_WARNING,
    STYLE_STATE, /* plus an enum thread_state */
};

struct glyph {
    wchar_t character; /* L'\n' ends a line */
    int style;
};

/* Starts zeroed, but for the first two. */
struct sheet {
    int width;
    bool uncut; /* text goes on past the width */
    int column, lines;
    int skip; /* this many of the next lines are dropped */
    bool out_of_memory;
    ARRAY(struct glyph) glyphs;
};

void sheet_free(struct sheet *sheet);

/* The columns that text would take. */
int sheet_measure(const char *text);

void sheet_print(struct sheet *sheet, int style, const char *format, ...) PRINTF_LIKE(3);

/* The columns that are left in the line. */
int sheet_room(const struct sheet *sheet);

/* Writes a name in at most `room` columns. Both of its ends tell, so '~' replaces its middle. */
void sheet_fit(struct sheet *sheet, int style, const char *name, int room);

/* Writes a name in full, going on in lines that are indented as far as its start. */
void sheet_spill(struct sheet *sheet, int style, const char *name);

/* Writes whole lines, broken at spaces. */
void sheet_wrap(struct sheet *sheet, int style, const char *text);

void sheet_pad(struct sheet *sheet, int style, int column);
void sheet_end_line(struct sheet *sheet);

/* Without styles, or spaces at the ends of lines. */
void sheet_write(const struct sheet *sheet, FILE *out);
