/* A differential flame graph. A box is as wide as its two times together, so none goes missing. */
#include "base/clock.h"
#include "base/text.h"
#include "diff/noise.h"
#include "diff/write.h"
#include "page/flame.h"
#include "profile/words.h"

#include <errno.h>

/* Within the noise, a change below this share of the time isn't even tinted. */
#define TINTED_SHARE 0.05

enum shade {
    SHADE_MORE,
    SHADE_MAYBE_MORE,
    SHADE_SAME,
    SHADE_MAYBE_LESS,
    SHADE_LESS,
};

/* The largest significant change decides, if there is one. */
static void paint(const struct diff *diff, const struct diff_node *node, struct flame_node *box)
{
    struct diff_time all = {0};
    double telling = 0;

    for (int kind = 0; kind < DIFF_KIND_COUNT; kind++) {
        const struct diff_time *time = &node->total[kind];

        diff_time_add(&all, time);
        if (noise_is_passed(diff, time, kind) && fabs(diff_change(time)) > fabs(telling))
            telling = diff_change(time);
    }
    box->ns = diff_whole_ns(all.ns[BEFORE] + all.ns[AFTER]);
    if (telling != 0)
        box->colour = telling > 0 ? SHADE_MORE : SHADE_LESS;
    else if (fabs(diff_change(&all)) > TINTED_SHARE * MAX(all.ns[BEFORE], all.ns[AFTER]))
        box->colour = diff_change(&all) > 0 ? SHADE_MAYBE_MORE : SHADE_MAYBE_LESS;
    else
        box->colour = SHADE_SAME;
}

static void describe(const void *context, uint32_t node, FILE *out)
{
    const struct diff *diff = context;
    const struct origin *origin = &diff->profiles[BEFORE]->origin;
    const char *separator = "";

    for (int kind = 0; kind < DIFF_KIND_COUNT; kind++) {
        const struct diff_time *time = &diff->nodes.items[node].total[kind];

        if (time->ns[BEFORE] == 0 && time->ns[AFTER] == 0)
            continue;
        if (is_imported(origin)) {
            fprintf(out, "%s to %s%s",
                    weight_words(origin->unit, diff_whole_ns(time->ns[BEFORE])).text,
                    weight_words(origin->unit, diff_whole_ns(time->ns[AFTER])).text,
                    noise_is_passed(diff, time, kind) ? ", significant" : "");
            continue;
        }
        fprintf(out, "%s%s %.3f ms to %.3f ms, %+.3f ms%s", separator, diff_kind_name(kind),
                time->ns[BEFORE] / NS_PER_MS, time->ns[AFTER] / NS_PER_MS,
                diff_change(time) / NS_PER_MS,
                noise_is_passed(diff, time, kind) ? ", significant" : "");
        separator = "; ";
    }
}

static const char *first_warning(const struct diff *diff)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        array_each (remark, &diff->profiles[side]->quality.remarks)
            if (remark->warning)
                return remark->text;
    return diff->remark_count ? diff->remarks[0] : NULL;
}

int diff_write_svg(const struct diff *diff, const struct export_options *options, FILE *out)
{
    CLEANUP(free_p) struct flame_node *nodes = calloc(diff->nodes.len, sizeof(*nodes));
    bool imported = is_imported(&diff->profiles[BEFORE]->origin);
    char title[TEXT_MAX], subtitle[160];
    struct flame flame = {
        .title = title,
        .subtitle = subtitle,
        .view = &diff->profiles[BEFORE]->view,
        .warning = first_warning(diff),
        .colours = {[SHADE_MORE] = {"#f58a4b", imported ? "more" : "more time"},
                    [SHADE_MAYBE_MORE] = {"#f6dccb", "more, within noise"},
                    [SHADE_SAME] = {"#e2e4e8", "about the same"},
                    [SHADE_MAYBE_LESS] = {"#d0e1f3", "less, within noise"},
                    [SHADE_LESS] = {"#62a8ee", imported ? "less" : "less time"}},
        .nodes = nodes,
        .count = diff->nodes.len,
        .describe = describe,
        .context = diff,
    };

    (void)options;
    if (!nodes)
        return -ENOMEM;
    for (size_t i = 0; i < diff->nodes.len; i++) {
        const struct diff_node *node = &diff->nodes.items[i];

        if (i) {
            nodes[i].parent = node->parent;
            nodes[i].kind = diff->frames.items[node->frame].kind;
            nodes[i].label = diff->frames.items[node->frame].label;
        }
        paint(diff, node, &nodes[i]);
    }
    snprintf(title, sizeof(title), "%s → %s", diff->options.names[BEFORE],
             diff->options.names[AFTER]);
    snprintf(subtitle, sizeof(subtitle), "Widths are the %s%s of both runs together%s",
             imported ? diff_measure(diff, DIFF_CPU)
                      : view_mode_name(diff->profiles[BEFORE]->view.mode),
             imported ? "" : " time", diff->options.normalise ? ", normalised for duration" : "");
    return flame_write_svg(&flame, out);
}
