/* The summary's table of the commands that a critical path runs through. */
#include "export/text_page.h"

#include <errno.h>

#define PATH_ROWS 12

struct path_row {
    const struct profile_process *process;
    int64_t start_ns, ns[STATE_COUNT];
};

static int compare_times(const void *a, const void *b)
{
    const struct path_row *left = a, *right = b;

    return COMPARE(wall_ns(right->ns), wall_ns(left->ns)) ?: COMPARE(left->process, right->process);
}

static int compare_starts(const void *a, const void *b)
{
    const struct path_row *left = a, *right = b;

    return COMPARE(left->start_ns, right->start_ns) ?: COMPARE(left->process, right->process);
}

int page_path(const struct text_page *page)
{
    const struct profile *profile = page->profile;
    size_t count = profile->processes.len, shown = MIN(count, page_rows(page, PATH_ROWS));
    int64_t rest_ns = 0;

    if (!profile->view.critical_path || count < 2)
        return 0;

    CLEANUP(free_p) struct path_row *rows = calloc(count, sizeof(*rows));
    if (!rows)
        return -ENOMEM;
    array_each (thread, &profile->threads) {
        struct path_row *row = &rows[thread->process];

        row->start_ns = row->process ? MIN(row->start_ns, thread->start_ns) : thread->start_ns;
        row->process = &profile->processes.items[thread->process];
        for (int state = 0; state < STATE_COUNT; state++)
            row->ns[state] += thread->ledger_ns[state];
    }
    qsort(rows, count, sizeof(*rows), compare_times);
    qsort(rows, shown, sizeof(*rows), compare_starts);
    page_heading(page, "%9s%9s%9s%9s  Critical path, in order", "from", "time", "cpu", "pid");
    for (const struct path_row *row = rows; row < rows + shown; row++) {
        int used = fprintf(page->out, "%9s%9s%9s%9u  ", time_words(row->start_ns).text,
                           time_words(wall_ns(row->ns)).text, cell_words(row->ns[STATE_CPU]).text,
                           row->process->pid);

        page_fit(page, *row->process->command ? row->process->command : row->process->name,
                 page->width - used);
        (void)fputc('\n', page->out);
    }
    for (size_t i = shown; i < count; i++)
        rest_ns += wall_ns(rows[i].ns);
    if (shown < count)
        (void)fprintf(page->out, "%18s%18s  %zu more\n", time_words(rest_ns).text, "",
                      count - shown);
    return 0;
}
