/* The summary's table of functions, with on-CPU and off-CPU time side by side. */
#include "export/text_page.h"
#include "export/top_functions.h"

#include <errno.h>
#include <string.h>

#define FUNCTION_ROWS 8
#define NUMBER_COLUMNS 39

static void put_remark(const struct text_page *page, const struct summary_function *row, int room)
{
    const struct profile_frame *frame = row->frame;
    int64_t self_ns = wall_ns(row->self_ns);
    const char *module = "";

    if (row->under_ns > self_ns / 2) {
        const char *lead = row->under_ns < self_ns ? "  mostly under " : "  under ";
        if (room >= (int)strlen(lead) + MIN(text_columns(row->under->name), WORTH_SHOWING))
            page_fit(page, row->under->name, room - fprintf(page->out, "%s", lead));
        return;
    }
    if (frame->kind == FRAME_KERNEL)
        module = "kernel";
    else if (frame_is_root(frame))
        module = PROFILE_NO_FRAMES;
    else if (frame->kind == FRAME_NATIVE && !frame->unnamed && frame->module != PROFILE_NONE)
        module = text_basename(page->profile->modules.items[frame->module].path);
    if (*module && text_columns(module) + 4 <= room)
        (void)fprintf(page->out, *module == '[' ? "  %s" : "  [%s]", module);
}

static void put_row(const struct text_page *page, const struct summary_function *row)
{
    int room = page->width - NUMBER_COLUMNS;

    (void)fprintf(page->out, "%9s%9s %9s%9s  ", cell_words(row->self_ns[STATE_CPU]).text,
                  cell_words(row->total_ns[STATE_CPU]).text,
                  cell_words(off_cpu_ns(row->self_ns)).text,
                  cell_words(off_cpu_ns(row->total_ns)).text);
    room -= page_fit(page, row->frame->label, room);
    put_remark(page, row, room);
    (void)fputc('\n', page->out);
}

int page_functions(const struct text_page *page)
{
    size_t shown = page_rows(page, FUNCTION_ROWS);
    CLEANUP(free_p) struct summary_function *rows =
        top_functions(page->profile, page->sites, page->options->sort, &shown);

    if (!rows || !shown)
        return rows ? 0 : -ENOMEM;
    page_heading(page, "%18s %18s\n%9s%9s %9s%9s  Top functions", "---- on-CPU ----",
                 "---- off-CPU ---", "self", "total", "self", "total");
    for (size_t i = 0; i < shown; i++)
        put_row(page, &rows[i]);
    return 0;
}
