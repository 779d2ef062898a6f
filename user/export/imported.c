#include "export/imported.h"

#include "base/json_writer.h"
#include "export/text_page.h"
#include "profile/query.h"

#include <errno.h>
#include <inttypes.h>

#define FUNCTION_ROWS 20
#define THREAD_ROWS 4
#define FUNCTION_COLUMNS 38
#define CALLS_COLUMNS 10
#define THREAD_COLUMNS 20

struct imported_function {
    const struct profile_frame *frame;
    int64_t self, total;
    uint32_t open; /* how often it is on the path being walked */
};

struct imported_tables {
    ARRAY(struct imported_function) functions;
    ARRAY(const struct profile_thread *) threads;
};

static void tables_free(struct imported_tables *tables)
{
    array_free(&tables->functions);
    array_free(&tables->threads);
}

static int64_t weight_of(const struct profile *profile)
{
    return wall_ns(profile->nodes.items[PROFILE_ROOT].total_ns);
}

static int compare_functions(const void *a, const void *b, void *key)
{
    const struct imported_function *left = a, *right = b;
    enum export_sort sort = *(const enum export_sort *)key;
    int by_self = COMPARE(right->self, left->self), by_total = COMPARE(right->total, left->total);
    int order = sort == SORT_TOTAL || sort == SORT_CPU_TOTAL ? by_total ?: by_self : by_self ?: by_total;

    return order && sort != SORT_NAME ? order : strcmp(left->frame->label, right->frame->label);
}

static int compare_threads(const void *a, const void *b)
{
    const struct profile_thread *const *left = a, *const *right = b;

    return COMPARE(wall_ns((*right)->sampled_ns), wall_ns((*left)->sampled_ns))
               ?: COMPARE(*left, *right);
}

static int make_tables(const struct profile *profile, enum export_sort sort,
                       struct imported_tables *tables)
{
    if (!array_extend(&tables->functions, profile->frames.len + 1))
        return -ENOMEM;

    struct imported_function *rows = tables->functions.items;
    for (struct profile_walk walk = {0}; profile_walk_next(profile, &walk);) {
        const struct profile_node *node = &profile->nodes.items[walk.node];
        struct imported_function *row = &rows[node->frame];

        row->open += walk.leaving ? -1 : 1;
        row->self += walk.leaving ? node->self_ns : 0;
        row->total += row->open ? 0 : wall_ns(node->total_ns);
    }
    tables->functions.len = 0;
    for (size_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        struct imported_function row = {frame, rows[i].self, frame->total_ns ?: rows[i].total, 0};

        if (frame_is_root(frame))
            row.total = row.self;
        if (rows[i].total && row.total)
            rows[tables->functions.len++] = row;
    }
    qsort_r(rows, tables->functions.len, sizeof(*rows), compare_functions, &sort);
    array_each (thread, &profile->threads)
        if (origin_holds(&profile->origin, HOLDS_THREADS) &&
            array_add(&tables->threads, thread) < 0)
            return -ENOMEM;
    array_sort(&tables->threads, compare_threads);
    return 0;
}

static void put_weight(const struct text_page *page, int64_t weight)
{
    (void)fprintf(page->out, "%11s %6s",
                  weight ? weight_words(page->profile->origin.unit, weight).text : "-",
                  weight ? share_words((double)weight, (double)weight_of(page->profile)).text : "");
}

static void put_rest(const struct text_page *page, size_t count, size_t shown)
{
    if (count > shown)
        (void)fprintf(page->out, "  and %zu more; raise --limit to see them\n", count - shown);
}

static void put_threads(const struct text_page *page, const struct imported_tables *tables)
{
    size_t shown = MIN(tables->threads.len, page_rows(page, THREAD_ROWS));

    if (shown)
        page_heading(page, "%18s  Threads", "");
    for (size_t i = 0; i < shown; i++) {
        const struct profile_thread *thread = tables->threads.items[i];
        struct sentence name = {.used = 0};

        sentence_add(&name, "%s (%u)", thread->name, thread->tid);
        put_weight(page, wall_ns(thread->sampled_ns));
        (void)fputs("  ", page->out);
        page_fit(page, name.text, page->width - THREAD_COLUMNS);
        (void)fputc('\n', page->out);
    }
    put_rest(page, tables->threads.len, shown);
}

static void put_functions(const struct text_page *page, const struct imported_tables *tables)
{
    bool has_calls = !origin_holds(&page->profile->origin, HOLDS_PATHS);
    size_t shown = MIN(tables->functions.len, page_rows(page, FUNCTION_ROWS));
    int calls_columns = has_calls ? CALLS_COLUMNS : 0;

    if (shown)
        page_heading(page, "%11s %17s %6s%*s  Top functions", "self", "total", "", calls_columns,
                     has_calls ? "calls" : "");
    for (size_t i = 0; i < shown; i++) {
        const struct imported_function *row = &tables->functions.items[i];
        struct sentence name = {.used = 0};

        sentence_add(&name, "%s%s", row->frame->label,
                     row->frame->kind == FRAME_KERNEL ? "  [kernel]" : "");
        put_weight(page, row->self);
        put_weight(page, row->total);
        (void)fprintf(page->out, "%*s  ", calls_columns,
                      has_calls ? weight_words(UNIT_COUNT, row->frame->calls).text : "");
        page_fit(page, name.text, page->width - FUNCTION_COLUMNS - calls_columns);
        (void)fputc('\n', page->out);
    }
    put_rest(page, tables->functions.len, shown);
}

int export_imported_text(const struct profile *profile, const struct export_options *options,
                         FILE *out, struct error *error)
{
    CLEANUP(tables_free) struct imported_tables tables = {0};
    const struct origin *origin = &profile->origin;
    struct text_page page = page_begin(profile, options, NULL, out);
    struct sentence title = {.used = 0};

    if (make_tables(profile, options->sort, &tables) < 0)
        return error_system(error, ENOMEM, "can't write the summary");
    sentence_add(&title, "%s (%s): %s%s %s", profile->target, origin->format,
                 weight_words(origin->unit, weight_of(profile)).text,
                 origin->unit == UNIT_COUNT ? "" : " of", origin->measure);
    if (origin_holds(origin, HOLDS_ORDER))
        sentence_add(&title, ", over %s", time_words(profile->duration_ns).text);
    page_wrap(&page, "", title.text);
    put_threads(&page, &tables);
    put_functions(&page, &tables);
    page_quality(&page);
    return 0;
}

static void put_json_tables(yajl_gen json, const struct profile *profile,
                            const struct imported_tables *tables)
{
    json_open_array(json, "threads");
    array_each (thread, &tables->threads) {
        json_open_object(json, NULL);
        json_integer(json, "pid", profile->processes.items[(*thread)->process].pid);
        json_integer(json, "tid", (*thread)->tid);
        json_text(json, "name", (*thread)->name);
        json_integer(json, "total", wall_ns((*thread)->sampled_ns));
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
    json_open_array(json, "functions");
    array_each (row, &tables->functions) {
        json_open_object(json, NULL);
        json_text(json, "name", row->frame->name);
        json_text(json, "label", row->frame->label);
        json_text(json, "file", row->frame->file);
        json_integer(json, "first_line", row->frame->first_line);
        json_integer(json, "self", row->self);
        json_integer(json, "total", row->total);
        if (!origin_holds(&profile->origin, HOLDS_PATHS))
            json_integer(json, "calls", row->frame->calls);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

int export_imported_json(const struct profile *profile, const struct export_options *options,
                         FILE *out, struct error *error)
{
    CLEANUP(tables_free) struct imported_tables tables = {0};
    CLEANUP(json_free_p) yajl_gen json = json_new(out, true);

    if (!json || make_tables(profile, options->sort, &tables) < 0)
        return error_system(error, ENOMEM, "can't write json");
    json_open_object(json, NULL);
    json_integer(json, "version", 1);
    json_text(json, "imported_from", profile->origin.format);
    json_text(json, "measure", profile->origin.measure);
    json_text(json, "unit", unit_name(profile->origin.unit));
    json_integer(json, "total", weight_of(profile));
    if (origin_holds(&profile->origin, HOLDS_ORDER))
        json_integer(json, "duration_ns", profile->duration_ns);
    json_open_array(json, "warnings");
    array_each (remark, &profile->quality.remarks)
        if (remark->warning)
            json_text(json, NULL, remark->text);
    yajl_gen_array_close(json);
    put_json_tables(json, profile, &tables);
    yajl_gen_map_close(json);
    return 0;
}
