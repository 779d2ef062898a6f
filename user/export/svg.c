/* A flame graph of the call tree, coloured by state. */
#include "base/clock.h"
#include "export/viewers.h"
#include "page/flame.h"
#include "profile/words.h"

#include <errno.h>
#include <inttypes.h>

#define MIXED STATE_COUNT

/* From busiest to idlest, in the report page's colours. */
static const struct {
    enum thread_state state;
    struct flame_colour colour;
} bands[STATE_COUNT] = {
    {STATE_CPU, {"#fbbf45", "on CPU"}},
    {STATE_RUNQUEUE, {"#e8788f", "run queue"}},
    {STATE_UNINTERRUPTIBLE, {"#8f8af2", "uninterruptible"}},
    {STATE_SLEEP, {"#b9dbf7", "sleep"}},
};

static const char *band_meaning(const struct profile *profile, int band)
{
    return profile->view.tasks ? view_state_name(&profile->view, bands[band].state)
                               : bands[band].colour.meaning;
}

static void describe(const void *context, uint32_t node, FILE *out)
{
    const struct profile *profile = context;
    const int64_t *ns = profile->nodes.items[node].total_ns;
    double all = (double)wall_ns(profile->nodes.items[PROFILE_ROOT].total_ns);

    if (is_imported(&profile->origin)) {
        fprintf(out, "%s, %.2f%%", weight_words(profile->origin.unit, wall_ns(ns)).text,
                100 * (double)wall_ns(ns) / all);
        return;
    }
    fprintf(out, "%.3f ms, %.2f%%", (double)wall_ns(ns) / NS_PER_MS,
            100 * (double)wall_ns(ns) / all);
    for (int i = 0; i < STATE_COUNT; i++)
        if (ns[bands[i].state])
            fprintf(out, "; %s %.3f ms", band_meaning(profile, i),
                    (double)ns[bands[i].state] / NS_PER_MS);
}

/* A box has a state's colour if that state has over two thirds of its time. */
static void paint(struct flame_node *box, const int64_t ns[STATE_COUNT])
{
    box->ns = wall_ns(ns);
    box->colour = MIXED;
    for (int band = 0; band < STATE_COUNT; band++) {
        box->strip[band] = ns[bands[band].state];
        if (box->strip[band] > box->ns / 3 * 2)
            box->colour = band;
    }
}

/* Another profiler's file has no states, so there is one colour. */
static void retitle_imported(const struct profile *profile, struct flame *flame, char *subtitle,
                             size_t size)
{
    const struct origin *origin = &profile->origin;

    for (int i = 0; i < FLAME_COLOURS; i++)
        flame->colours[i].meaning = NULL;
    (void)snprintf(subtitle, size, "%s: %s, from %s%s", origin->measure,
                   weight_words(origin->unit, flame->nodes[PROFILE_ROOT].ns).text, origin->format,
                   origin_holds(origin, HOLDS_PATHS) ? "" : ", which has no call paths");
}

int export_svg(const struct profile *profile, const struct export_options *options, FILE *out,
               struct error *error)
{
    CLEANUP(free_p) struct flame_node *nodes = calloc(profile->nodes.len, sizeof(*nodes));
    char subtitle[256];
    struct flame flame = {
        .title = profile->target,
        .subtitle = subtitle,
        .view = &profile->view,
        .colours[MIXED] = {"#e6e3dd", "mixed, as its strip shows"},
        .nodes = nodes,
        .count = profile->nodes.len,
        .describe = describe,
        .context = profile,
    };

    (void)options;
    (void)error;
    if (!nodes)
        return -ENOMEM;
    for (size_t i = 0; i < profile->nodes.len; i++) {
        const struct profile_node *node = &profile->nodes.items[i];

        if (i != PROFILE_ROOT) {
            nodes[i].parent = node->parent;
            nodes[i].kind = profile->frames.items[node->frame].kind;
            nodes[i].label = profile->frames.items[node->frame].label;
        }
        paint(&nodes[i], node->total_ns);
    }
    for (int band = 0; band < STATE_COUNT; band++)
        flame.colours[band] =
            (struct flame_colour){bands[band].colour.fill, band_meaning(profile, band)};
    array_each (remark, &profile->quality.remarks)
        if (remark->warning && !flame.warning)
            flame.warning = remark->text;
    snprintf(subtitle, sizeof(subtitle),
             "%.3f s of %s time in %zu %s%s, over %.3f s; %" PRId64 " samples at %" PRId64 " Hz",
             (double)wall_ns(profile->nodes.items[PROFILE_ROOT].total_ns) / NS_PER_S,
             view_mode_name(profile->view.mode), profile->threads.len,
             profile->view.tasks ? "task group" : "thread", profile->threads.len == 1 ? "" : "s",
             (double)profile->duration_ns / NS_PER_S,
             profile->nodes.items[PROFILE_ROOT].total_samples, profile->frequency_hz);
    if (is_imported(&profile->origin))
        retitle_imported(profile, &flame, subtitle, sizeof(subtitle));
    return flame_write_svg(&flame, out);
}
