/* A diff as tables for a terminal. */
#include "base/text.h"
#include "diff/write.h"
#include "profile/query.h"
#include "profile/words.h"

#include <inttypes.h>

#define DEFAULT_FUNCTIONS 15
#define DEFAULT_PATHS 8
#define FRAMES_OF_PATH 5
#define FRAMES_OF_HOLDER 2

static const char *const side_names[] = {"before", "after"};

static struct words amount(const struct diff *diff, double ns)
{
    return weight_words(diff->profiles[BEFORE]->origin.unit, diff_whole_ns(fabs(ns)));
}

static void print_change(const struct diff *diff, double before, double after, FILE *out)
{
    char change[48], share[32] = "new";

    snprintf(change, sizeof(change), "%s%s",
             after > before   ? "+"
             : after < before ? "-"
                              : "",
             amount(diff, after - before).text);
    if (before > 0 && after > 10 * before)
        snprintf(share, sizeof(share), "x%.0f", after / before);
    else if (before > 0)
        snprintf(share, sizeof(share), "%+.1f%%", 100 * (after - before) / before);
    fprintf(out, " %9s %9s %9s %7s", amount(diff, before).text, amount(diff, after).text, change,
            before > 0 || after > 0 ? share : "");
}

static void print_totals(const struct diff *diff, FILE *out)
{
    static const char *const kinds[] = {"on-CPU", "off-CPU, blocked", "off-CPU, runqueue"};
    bool imported = is_imported(&diff->profiles[BEFORE]->origin);
    char name[TEXT_MAX];

    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct profile *profile = diff->profiles[side];
        size_t processes, threads = profile->threads.len;

        (void)profile_count_ids(profile, &processes, &threads);
        fprintf(out, "%-7s %s: ", side_names[side],
                text_clean(name, sizeof(name), diff->options.names[side], SIZE_MAX));
        if (imported)
            fputs(profile->origin.format, out);
        else
            fprintf(out, "%s, %zu %s%s%s, %" PRId64 " sample%s",
                    time_words(profile->duration_ns).text, threads,
                    profile->view.tasks ? "kind" : "thread", plural((int64_t)threads),
                    profile->view.tasks ? " of task" : "", profile->quality.samples,
                    plural(profile->quality.samples));
        if (side == AFTER && diff->options.normalise)
            fprintf(out, "; its times are scaled by %.3g", diff->scale[side]);
        fputc('\n', out);
    }
    fprintf(out, "\n%-19s %9s %9s %9s\n", "Totals", "before", "after", "change");
    for (int kind = 0; kind < (imported ? 1 : DIFF_KIND_COUNT); kind++) {
        fprintf(out, "  %-17s", imported ? diff_measure(diff, kind) : kinds[kind]);
        print_change(diff, diff_ledger_ns(diff, BEFORE, kind), diff_ledger_ns(diff, AFTER, kind),
                     out);
        fputc('\n', out);
    }
}

/* The innermost frames of the node's path, outermost first. */
static void print_frames(const struct diff *diff, uint32_t index, int count, FILE *out)
{
    const struct diff_node *node = &diff->nodes.items[index];
    const struct diff_frame *frame = &diff->frames.items[node->frame];

    if (node->parent && count > 1) {
        print_frames(diff, node->parent, count - 1, out);
        fputs(" > ", out);
    }
    fprintf(out, "%s%s", frame->label, frame->kind == FRAME_KERNEL ? " [k]" : "");
}

/* The nearest node at or above this one of a kind, or 0. */
static uint32_t nearest(const struct diff *diff, uint32_t node, enum frame_kind kind)
{
    while (node && diff->frames.items[diff->nodes.items[node].frame].kind != kind)
        node = diff->nodes.items[node].parent;
    return node;
}

/*
 * One holder's frames may end the paths of many waiters, so in a chain of causes each thread is
 * shown by the function that waited. It recurses once for each thread, and chains are short.
 */
static void print_path(const struct diff *diff, uint32_t node, uint32_t count, FILE *out)
{
    const struct diff_node *nodes = diff->nodes.items;
    uint32_t holder = nearest(diff, node, FRAME_HOLDER), depth = nodes[node].depth;

    if (holder) {
        uint32_t site = nodes[nearest(diff, holder, FRAME_STATE)].owner;

        if (site && site < holder) {
            print_path(diff, site, 1, out);
            fputs(" > ", out);
        }
        print_frames(diff, holder, 1, out);
        depth -= nodes[holder].depth;
        count = MIN(MIN(count, FRAMES_OF_HOLDER), depth);
        fputs(count ? " > " : "", out);
    } else if (depth > count) {
        fputs("... > ", out);
    }
    if (count)
        print_frames(diff, node, (int)count, out);
}

static void print_row(const struct diff *diff, const struct diff_row *row, bool is_path,
                      bool colour, FILE *out)
{
    bool queued = row->kind == DIFF_QUEUED;

    if (colour)
        fputs(!row->significant             ? "\033[2m"
              : diff_change(&row->time) > 0 ? "\033[1;31m"
                                            : "\033[1;34m",
              out);
    fprintf(out, "  %-11s", row->significant ? "significant" : queued ? "load" : "noise");
    print_change(diff, row->time.ns[BEFORE], row->time.ns[AFTER], out);
    fprintf(out, " %9s%s  %-8s %-5s  ", queued ? "-" : amount(diff, row->noise_ns).text,
            colour ? "\033[0m" : "", diff_measure(diff, row->kind), row->self ? "self" : "total");
    if (is_path)
        print_path(diff, row->node, FRAMES_OF_PATH, out);
    else
        print_frames(diff, row->node, 1 + (int)row->callers, out);
    fputc('\n', out);
}

static void print_table(const struct diff *diff, bool is_path, const struct export_options *options,
                        FILE *out)
{
    const struct diff_rows *list = is_path ? &diff->paths : &diff->functions;
    size_t limit = options->limit
                       ?: is_path ? DEFAULT_PATHS
                                  : DEFAULT_FUNCTIONS,
           unseen = 0, folded = 0;

    fprintf(out, "\n%-13s %9s %9s %9s %7s %9s  %s\n", is_path ? "Paths" : "Functions", "before",
            "after", "change", "", "margin", "time");
    for (size_t i = 0; i < list->rows.len; i++) {
        if (list->rows.items[i].role == ROLE_RELAY)
            folded += list->rows.items[i].significant;
        else if (i < limit)
            print_row(diff, &list->rows.items[i], is_path, options->colour, out);
        else
            unseen += list->rows.items[i].significant;
    }
    if (unseen)
        fprintf(out, "  and %zu more beyond the margin; raise --limit to see them\n", unseen);
    if (folded)
        fprintf(out, "  folded: %zu that only pass%s these changes on\n", folded,
                folded == 1 ? "es" : "");
}

int diff_write_text(const struct diff *diff, const struct export_options *options, FILE *out)
{
    print_totals(diff, out);
    print_table(diff, false, options, out);
    if (origin_holds(&diff->profiles[BEFORE]->origin, HOLDS_PATHS))
        print_table(diff, true, options, out);
    fprintf(out,
            "\nThe margin allows for sampling error, and for runs that differ by %g%% anyway.\n"
            "Longer recordings or a higher -F narrow it.\n",
            diff->options.threshold);
    for (size_t i = 0; i < diff->remark_count; i++)
        fprintf(out, "Note: %s.\n", diff->remarks[i]);
    for (int side = 0; side < SIDE_COUNT && !options->warnings_follow; side++)
        array_each (remark, &diff->profiles[side]->quality.remarks)
            if (remark->warning)
                fprintf(out, "Warning: %s: %s.\n", side_names[side], remark->text);
    return 0;
}
