/* The diff page's data. user/page/diff.js reads it. */
#include "diff/noise.h"
#include "diff/write.h"
#include "page/page.h"
#include "profile/words.h"

#include <errno.h>

/* Rows within the noise are left out after so many. */
#define ROWS_OF_NOISE 2000

static void add_heading(struct page *page, const struct diff *diff)
{
    page_format(page, "title", "%s → %s", diff->options.names[BEFORE], diff->options.names[AFTER]);
    json_text(page->json, "mode", view_mode_name(diff->profiles[BEFORE]->view.mode));
    page_origin(page, &diff->profiles[BEFORE]->origin);
    json_open_array(page->json, "facts");
    if (page_scope(&diff->profiles[BEFORE]->view))
        json_text(page->json, NULL, page_scope(&diff->profiles[BEFORE]->view));
    if (!is_imported(&diff->profiles[BEFORE]->origin))
        page_format(page, NULL, "%s → %s", time_words(diff->profiles[BEFORE]->duration_ns).text,
                    time_words(diff->profiles[AFTER]->duration_ns).text);
    if (diff->options.normalise)
        page_format(page, NULL, "times after are scaled by %.3g", diff->scale[AFTER]);
    page_format(page, NULL, "threshold %g%%", diff->options.threshold);
    yajl_gen_array_close(page->json);

    json_open_array(page->json, "remarks");
    for (size_t i = 0; i < diff->remark_count; i++)
        page_remark(page, "", &(struct profile_remark){diff->remarks[i], true});
    for (int side = 0; side < SIDE_COUNT; side++)
        array_each (remark, &diff->profiles[side]->quality.remarks)
            page_remark(page, side == BEFORE ? "before: " : "after: ", remark);
    yajl_gen_array_close(page->json);
}

static void add_rows(struct page *page, const char *key, const struct diff_rows *list)
{
    size_t noise = 0;

    json_open_array(page->json, key);
    array_each (row, &list->rows) {
        if (!row->significant && ++noise > ROWS_OF_NOISE)
            continue;
        json_open_object(page->json, NULL);
        json_integer(page->json, "node", row->node);
        json_integer(page->json, "callers", row->callers);
        json_text(page->json, "kind", diff_kind_name(row->kind));
        json_bool(page->json, "self", row->self);
        json_integer(page->json, "before", diff_whole_ns(row->time.ns[BEFORE]));
        json_integer(page->json, "after", diff_whole_ns(row->time.ns[AFTER]));
        json_integer(page->json, "margin", diff_whole_ns(row->noise_ns));
        json_bool(page->json, "significant", row->significant);
        yajl_gen_map_close(page->json);
    }
    yajl_gen_array_close(page->json);
}

/* 0 within the noise, 1 for more time and 2 for less. */
static unsigned verdict(const struct diff *diff, const struct diff_node *node, enum diff_kind kind)
{
    if (!noise_is_passed(diff, &node->total[kind], kind))
        return 0;
    return diff_change(&node->total[kind]) > 0 ? 1 : 2;
}

static void pack_nodes(struct page *page, const struct diff *diff)
{
    json_integer(page->json, "nodes", (int64_t)diff->nodes.len);
    for (size_t i = 1; i < diff->nodes.len; i++) {
        page_pack(page, i - diff->nodes.items[i].parent);
        page_pack(page, diff->nodes.items[i].frame);
    }
    array_each (node, &diff->nodes) {
        for (int side = 0; side < SIDE_COUNT; side++) {
            page_pack(page, diff_whole_ns(node->self[DIFF_CPU].ns[side]));
            page_pack(page, diff_whole_ns(node->self[DIFF_BLOCKED].ns[side] +
                                          node->self[DIFF_QUEUED].ns[side]));
        }
        page_pack(page, verdict(diff, node, DIFF_CPU));
        page_pack(page, verdict(diff, node, DIFF_BLOCKED));
    }
}

int diff_write_html(const struct diff *diff, const struct export_options *options, FILE *out)
{
    CLEANUP(page_free_p) struct page *page = page_new(PAGE_DIFF, out);

    (void)options;
    if (!page)
        return -ENOMEM;
    add_heading(page, diff);
    json_open_array(page->json, "frames");
    array_each (frame, &diff->frames)
        page_frame(page, frame->kind, frame->label, "", false);
    yajl_gen_array_close(page->json);
    add_rows(page, "functions", &diff->functions);
    add_rows(page, "paths", &diff->paths);
    pack_nodes(page, diff);
    return page_finish(page);
}
