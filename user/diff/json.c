/* A diff for scripts. docs/diff.md lists the keys. */
#include "base/json_writer.h"
#include "base/text.h"
#include "diff/write.h"

#include <errno.h>

#define JSON_VERSION 1
#define ROWS_OF_NOISE 100
#define FRAMES_OF_PATH 32

static const char *const side_names[] = {"before", "after"};

static void put_change(yajl_gen json, double before, double after)
{
    json_integer(json, "before", diff_whole_ns(before));
    json_integer(json, "after", diff_whole_ns(after));
    json_integer(json, "change", diff_whole_ns(after - before));
    if (before > 0)
        json_fraction(json, "percent", 100 * (after - before) / before);
}

static void put_path(yajl_gen json, const struct diff *diff, uint32_t node, uint32_t count)
{
    if (!node || !count)
        return;
    put_path(json, diff, diff->nodes.items[node].parent, count - 1);
    json_text(json, NULL, diff->frames.items[diff->nodes.items[node].frame].label);
}

static void put_rows(yajl_gen json, const struct diff *diff, bool are_paths, size_t limit)
{
    static const char *const roles[] = {"cause", "detail", "relay"};
    size_t noise = 0;

    json_open_array(json, are_paths ? "paths" : "functions");
    array_each (row, &(are_paths ? &diff->paths : &diff->functions)->rows) {
        if (!row->significant && ++noise > limit)
            continue;
        json_open_object(json, NULL);
        json_text(json, "name", diff->frames.items[diff->nodes.items[row->node].frame].label);
        json_open_array(json, "path");
        put_path(json, diff, row->node, are_paths ? FRAMES_OF_PATH : 1 + row->callers);
        yajl_gen_array_close(json);
        json_text(json, "kind", diff_measure(diff, row->kind));
        json_bool(json, "self", row->self);
        put_change(json, row->time.ns[BEFORE], row->time.ns[AFTER]);
        json_integer(json, "margin", diff_whole_ns(row->noise_ns));
        json_bool(json, "significant", row->significant);
        if (!are_paths && row->significant)
            json_text(json, "role", roles[row->role]);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void put_side(yajl_gen json, const struct diff *diff, enum diff_side side)
{
    const struct profile *profile = diff->profiles[side];
    char name[TEXT_MAX];

    json_open_object(json, side_names[side]);
    json_text(json, "name", text_clean(name, sizeof(name), diff->options.names[side], SIZE_MAX));
    if (origin_holds(&profile->origin, HOLDS_ORDER))
        json_integer(json, "duration_ns", profile->duration_ns);
    json_fraction(json, "scale", diff->scale[side]);
    json_open_array(json, "warnings");
    array_each (remark, &profile->quality.remarks)
        if (remark->warning)
            json_text(json, NULL, remark->text);
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
}

int diff_write_json(const struct diff *diff, const struct export_options *options, FILE *out)
{
    CLEANUP(json_free_p) yajl_gen json = json_new(out, true);
    const struct origin *origin = &diff->profiles[BEFORE]->origin;

    if (!json)
        return -ENOMEM;
    json_open_object(json, NULL);
    json_integer(json, "version", JSON_VERSION);
    json_text(json, "unit", unit_name(origin->unit));
    json_fraction(json, "threshold", diff->options.threshold);
    put_side(json, diff, BEFORE);
    put_side(json, diff, AFTER);
    json_open_array(json, "totals");
    for (int kind = 0; kind < (is_imported(origin) ? 1 : DIFF_KIND_COUNT); kind++) {
        json_open_object(json, NULL);
        json_text(json, "kind", diff_measure(diff, kind));
        put_change(json, diff_ledger_ns(diff, BEFORE, kind), diff_ledger_ns(diff, AFTER, kind));
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
    put_rows(json, diff, false, options->limit ?: ROWS_OF_NOISE);
    put_rows(json, diff, true, options->limit ?: ROWS_OF_NOISE);
    json_open_array(json, "remarks");
    for (size_t i = 0; i < diff->remark_count; i++)
        json_text(json, NULL, diff->remarks[i]);
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
    return 0;
}
