/* Arranges the parts into a screen or a snapshot. */
#include "top/parts.h"

#include <string.h>

/* Below this height the summary gives way, and only the active table is shown. */
#define FULL_HEIGHT 13
#define WAITS_LISTED 100

static const struct {
    const char *keys, *meaning;
} help[] = {
    {"Tab", "go between the threads and the functions"},
    {"Up Down j k", "move; also PgUp, PgDn, Home and End"},
    {"Enter", "open the stacks of the selected thread or function"},
    {"c", "causes: what each wait was on, and who held it up"},
    {"Esc", "go back, or clear the filters"},
    {"s S", "sort by the next or the previous column"},
    {"/", "filter threads by name or id, or functions by name"},
    {"m", "mode: wall, cpu or off-cpu"},
    {"t", "time: the last second, or all since the start"},
    {"b", "a row for each thread, or for each process"},
    {"i", "hide or show threads that didn't run"},
    {"u", "user frames only, or kernel frames [k] too"},
    {"p Space", "pause the view; recording goes on"},
    {"w", "write what was recorded to a file, for 'dwell report'"},
    {"d", "data quality: losses and warnings in full"},
    {"h ?", "this help"},
    {"q", "quit"},
    {"", ""},
    {"Threads", "exact time on a CPU, waiting for one, asleep, uninterruptible"},
    {"Functions", "sampled time of their own, waits included; TOTAL adds callees"},
};

static void print_help(const struct top *top, struct sheet *sheet)
{
    (void)top;
    for (size_t i = 0; i < COUNT_OF(help); i++) {
        sheet_print(sheet, STYLE_STRONG, " %-13s", help[i].keys);
        sheet_print(sheet, STYLE_PLAIN, "%s", help[i].meaning);
        sheet_end_line(sheet);
    }
}

static void print_remarks(const struct top *top, struct sheet *sheet, bool warnings)
{
    array_each (remark, &top->tally.profile->quality.remarks) {
        if (remark->warning != warnings)
            continue;
        sheet_print(sheet, STYLE_WARNING, "%s", warnings ? "Warning:" : "");
        sheet_wrap(sheet, STYLE_PLAIN, remark->text);
    }
}

static void print_quality(const struct top *top, struct sheet *sheet)
{
    part_completeness(top, sheet);
    sheet_end_line(sheet);
    print_remarks(top, sheet, true);
    sheet_end_line(sheet);
    sheet_wrap(sheet, STYLE_STRONG, "In the last refresh:");
    print_remarks(top, sheet, false);
}

static void print_quality_line(const struct top *top, struct sheet *sheet)
{
    const char *first = NULL;
    int count = 0;

    array_each (remark, &top->tally.profile->quality.remarks)
        if (remark->warning && !count++)
            first = remark->text;
    if (first)
        sheet_print(sheet, STYLE_WARNING, "%d warning%s (d): %s", count, count == 1 ? "" : "s",
                    first);
    else
        part_completeness(top, sheet);
    sheet_end_line(sheet);
}

static void end_lines_until(struct sheet *sheet, int lines)
{
    while (sheet->lines < lines)
        sheet_end_line(sheet);
}

static void draw_table(struct top *top, struct sheet *sheet, enum pane_kind kind, int lines)
{
    struct pane *pane = &top->panes[kind];
    int count = (int)(kind == PANE_THREADS ? top->tables.threads.len : top->tables.functions.len);
    int end = sheet->lines + lines;

    /* The last line that there is room for goes to a row. */
    sheet->skip = MAX(0, TABLE_HEAD_LINES + 1 - lines);
    pane->height = MAX(1, lines - TABLE_HEAD_LINES);
    pane->first = MAX(MIN(pane->first, pane->selected), pane->selected - pane->height + 1);
    pane->first = MAX(0, MIN(pane->first, count - pane->height));

    struct excerpt excerpt = {(size_t)pane->first, (size_t)MIN(pane->height, count),
                              kind == top->active ? (size_t)pane->selected : SIZE_MAX};
    (kind == PANE_THREADS ? part_threads : part_functions)(top, sheet, excerpt);
    end_lines_until(sheet, end);
}

static void draw_tables(struct top *top, struct sheet *sheet, int lines, bool both)
{
    int wanted = (int)top->tables.threads.len + TABLE_HEAD_LINES;
    int upper = MAX(TABLE_HEAD_LINES + 1, MIN(wanted, (lines - 1) / 2));

    if (!both) {
        draw_table(top, sheet, top->active, lines);
        return;
    }
    draw_table(top, sheet, PANE_THREADS, upper);
    sheet_end_line(sheet);
    draw_table(top, sheet, PANE_FUNCTIONS, lines - upper - 1);
}

/* Appends the lines of `from` that lie in [first, first + count). */
static void copy_lines(struct sheet *to, const struct sheet *from, int first, int count)
{
    int line = 0;

    array_each (glyph, &from->glyphs) {
        if (line >= first && line < first + count) {
            to->out_of_memory |= array_add(&to->glyphs, *glyph) < 0;
            to->lines += glyph->character == L'\n';
        }
        line += glyph->character == L'\n';
    }
    to->out_of_memory |= from->out_of_memory;
}

static void draw_page(struct top *top, struct sheet *sheet, int lines)
{
    CLEANUP(sheet_free) struct sheet all = {.width = sheet->width};
    int end = sheet->lines + lines;

    if (top->page == PAGE_STACKS) {
        part_stacks(top, &all);
        sheet_print(sheet, STYLE_HEADING, "Stacks %s, innermost frame first", top->focus_name);
    } else if (top->page == PAGE_WAITS) {
        part_waits(top, &all, WAITS_LISTED);
        sheet_print(sheet, STYLE_HEADING, "Waits, with their main object and cause");
    } else {
        (top->page == PAGE_HELP ? print_help : print_quality)(top, &all);
        sheet_print(sheet, STYLE_HEADING, "%s", top->page == PAGE_HELP ? "Keys" : "Data quality");
    }
    top->page_height = lines - 1;
    top->scroll = MAX(0, MIN(top->scroll, all.lines - top->page_height));
    if (all.lines > top->page_height)
        sheet_print(sheet, STYLE_HEADING, "; line %d of %d", top->scroll + 1, all.lines);
    sheet_pad(sheet, STYLE_HEADING, sheet->width);
    sheet_end_line(sheet);
    copy_lines(sheet, &all, top->scroll, top->page_height);
    end_lines_until(sheet, end);
}

/* Keys and their meanings alternate, between spaces. */
static void print_keys(struct sheet *sheet, const char *words)
{
    for (bool key = true; *words; key = !key) {
        int length = (int)strcspn(words, " ");
        sheet_pad(sheet, STYLE_PLAIN, sheet->column ? sheet->column + 1 + key : 0);
        sheet_print(sheet, key ? STYLE_STRONG : STYLE_FAINT, "%.*s", length, words);
        words += length + (words[length] == ' ');
    }
}

/* The end of what was typed stays in sight. */
static void print_prompt(struct sheet *sheet, const char *question, const char *typed)
{
    sheet_print(sheet, STYLE_STRONG, "%s", question);
    while (*typed &&
           ((*typed & 0xc0) == 0x80 || sheet->column + sheet_measure(typed) >= sheet->width))
        typed++;
    sheet_print(sheet, STYLE_PLAIN, "%s", typed);
    sheet_print(sheet, STYLE_SELECTED, " ");
}

static void draw_footer(const struct top *top, struct sheet *sheet)
{
    if (top->prompt == PROMPT_FILTER && top->active == PANE_THREADS)
        print_prompt(sheet, "Filter threads: ", top->choices.thread_filter);
    else if (top->prompt == PROMPT_FILTER)
        print_prompt(sheet, "Filter functions: ", top->choices.function_filter);
    else if (top->prompt == PROMPT_SAVE)
        print_prompt(sheet, "Save as [" STORE_DEFAULT_PATH "]: ", top->path);
    else if (top->prompt == PROMPT_REPLACE)
        print_prompt(sheet, "That file exists. Replace it? (y/n) ", "");
    else if (top->message.text[0])
        sheet_print(sheet, STYLE_STRONG, "%s", top->message.text);
    else if (top->page == PAGE_TABLES)
        print_keys(sheet,
                   "h help q quit Enter stacks c causes s sort / filter m mode t time w save");
    else
        print_keys(sheet, "h help q quit Esc back Up/Down scroll m mode t time p pause");
    sheet_end_line(sheet);
}

void top_draw(struct top *top, struct sheet *sheet, int height)
{
    CLEANUP(sheet_free) struct sheet summary = {.width = sheet->width};
    bool full = height >= FULL_HEIGHT && top->page != PAGE_HELP;
    bool footer = height > 2 || top->prompt != PROMPT_NONE;

    part_summary(top, &summary);
    copy_lines(sheet, &summary, 0, full ? summary.lines : height > 3);
    if (height > 4)
        print_quality_line(top, sheet);

    int lines = height - sheet->lines - footer;
    if (lines > 0 && top->page == PAGE_TABLES)
        draw_tables(top, sheet, lines, full && !top->no_threads);
    else if (lines > 0)
        draw_page(top, sheet, lines);
    if (footer)
        draw_footer(top, sheet);
}

void top_snapshot(const struct top *top, struct sheet *sheet, size_t rows)
{
    part_summary(top, sheet);
    part_completeness(top, sheet);
    sheet_end_line(sheet);
    print_remarks(top, sheet, true);
    if (!top->no_threads) {
        sheet_end_line(sheet);
        part_threads(top, sheet, (struct excerpt){0, MIN(rows, top->tables.threads.len), SIZE_MAX});
    }
    sheet_end_line(sheet);
    part_functions(top, sheet, (struct excerpt){0, MIN(rows, top->tables.functions.len), SIZE_MAX});
    sheet_end_line(sheet);
    if (top->tables.waits.len) {
        sheet_wrap(sheet, STYLE_STRONG, "Waits, with their main object and cause");
        part_waits(top, sheet, rows);
        sheet_end_line(sheet);
    }
}
