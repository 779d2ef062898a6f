#include "diff/rank.h"

#include "diff/noise.h"
#include "diff/roles.h"

#include <errno.h>
#include <math.h>

#define NAMED_CALLERS 2

struct function {
    struct diff_time self[DIFF_KIND_COUNT], total[DIFF_KIND_COUNT];
    uint32_t deepest;    /* of the nodes in its total */
    uint32_t counted_to; /* places before this one are in its total already */
};

/* A node's place in a depth-first walk. Its descendants have the places after it. */
struct ranked_place {
    uint32_t size, next_free;
    uint32_t node_here;
};

static struct ranked_place *walk_order(const struct diff *diff)
{
    struct ranked_place *places = calloc(diff->nodes.len, sizeof(*places));

    if (!places)
        return NULL;
    for (size_t i = diff->nodes.len - 1; i > 0; i--)
        places[diff->nodes.items[i].parent].size += ++places[i].size;
    places[0].next_free = 1;
    for (size_t i = 1; i < diff->nodes.len; i++) {
        struct ranked_place *parent = &places[diff->nodes.items[i].parent];

        places[parent->next_free].node_here = i;
        places[i].next_free = parent->next_free + 1;
        parent->next_free += places[i].size;
    }
    return places;
}

static struct function *sum_functions(const struct diff *diff)
{
    CLEANUP(free_p) struct ranked_place *places = walk_order(diff);
    struct function *functions = places ? calloc(diff->frames.len + 1, sizeof(*functions)) : NULL;
    const struct diff_node *nodes = diff->nodes.items;

    for (uint32_t place = 1; functions && place < diff->nodes.len; place++) {
        uint32_t index = places[place].node_here;
        const struct diff_node *node = &nodes[index];
        struct function *function = &functions[node->frame];

        for (int kind = 0; node->owner && kind < DIFF_KIND_COUNT; kind++)
            diff_time_add(&functions[nodes[node->owner].frame].self[kind], &node->self[kind]);
        if (node->trailing || place < function->counted_to)
            continue;
        function->counted_to = place + places[index].size;
        for (int kind = 0; kind < DIFF_KIND_COUNT; kind++)
            diff_time_add(&function->total[kind], &node->total[kind]);
        if (node->depth > nodes[function->deepest].depth)
            function->deepest = index;
    }
    return functions;
}

static int add_row(struct diff_rows *list, uint32_t node, enum diff_kind kind, bool self,
                   const struct diff_time *time)
{
    if (time->ns[BEFORE] == 0 && time->ns[AFTER] == 0)
        return 0;
    return array_add(&list->rows,
                     (struct diff_row){.node = node, .kind = kind, .self = self, .time = *time});
}

static int add_functions(struct diff *diff)
{
    CLEANUP(free_p) struct function *functions = sum_functions(diff);

    if (!functions)
        return -ENOMEM;
    for (const struct function *at = functions; at < functions + diff->frames.len; at++)
        for (int kind = 0; at->deepest && kind < DIFF_KIND_COUNT; kind++)
            if (add_row(&diff->functions, at->deepest, kind, true, &at->self[kind]) < 0 ||
                add_row(&diff->functions, at->deepest, kind, false, &at->total[kind]) < 0)
                return -ENOMEM;
    return 0;
}

static int add_paths(struct diff *diff)
{
    CLEANUP(free_p) struct diff_time *owned = calloc(diff->nodes.len, sizeof(*owned));

    for (int kind = 0; owned && kind < DIFF_KIND_COUNT; kind++) {
        array_each (node, &diff->nodes)
            diff_time_add(&owned[node->owner], &node->self[kind]);
        for (size_t i = 0; i < diff->nodes.len; i++) {
            if (i && add_row(&diff->paths, i, kind, true, &owned[i]) < 0)
                return -ENOMEM;
            owned[i] = (struct diff_time){0};
        }
    }
    return owned ? 0 : -ENOMEM;
}

static int interest(const struct diff *diff, const struct diff_row *row)
{
    return diff_interest(diff, diff->nodes.items[row->node].frame);
}

static int compare_samples(const void *left, const void *right, void *context)
{
    const struct diff_row *a = left, *b = right;
    const struct diff *diff = context;
    const struct diff_node *nodes = diff->nodes.items;

    return COMPARE(a->kind, b->kind)
               ?: COMPARE(a->time.fingerprint, b->time.fingerprint)
                  ?: COMPARE(interest(diff, b), interest(diff, a)) ?: COMPARE(nodes[b->node].depth, nodes[a->node].depth) ?: COMPARE(b->self, a->self);
}

/* The innermost function may be a mere helper, so its row names the next few callers too. */
static void absorb(const struct diff *diff, struct diff_row *kept, const struct diff_row *equal)
{
    const struct diff_node *nodes = diff->nodes.items;
    uint32_t caller = nodes[kept->node].parent;

    for (uint32_t i = 0; i < kept->callers; i++)
        caller = nodes[caller].parent;
    if (caller && kept->callers < NAMED_CALLERS &&
        nodes[caller].frame == nodes[equal->node].frame && equal->node != kept->node &&
        interest(diff, equal) == interest(diff, kept))
        kept->callers++;
}

/* Functions that have just the same samples become one row, for the most interesting of them. */
static void drop_equal_rows(struct diff *diff, struct diff_rows *list)
{
    struct diff_row *rows = list->rows.items;
    size_t kept = 0;

    if (rows)
        qsort_r(rows, list->rows.len, sizeof(*rows), compare_samples, diff);
    array_each (row, &list->rows)
        if (!kept || row->kind != rows[kept - 1].kind ||
            row->time.fingerprint != rows[kept - 1].time.fingerprint)
            rows[kept++] = *row;
        else
            absorb(diff, &rows[kept - 1], row);
    list->rows.len = kept;
}

/* The change, times how far it stands out. */
static double score(const struct diff_row *row)
{
    return diff_change(&row->time) * diff_change(&row->time) / row->noise_ns;
}

static int compare_scores(const void *left, const void *right)
{
    const struct diff_row *a = left, *b = right;

    return COMPARE(b->significant, a->significant)
               ?: COMPARE(a->kind == DIFF_QUEUED, b->kind == DIFF_QUEUED) ?: COMPARE(a->significant ? a->role : 0, b->significant ? b->role : 0)
                  ?: COMPARE(score(b), score(a)) ?: COMPARE(a->node, b->node);
}

static int compare_places(const void *left, const void *right)
{
    const struct diff_row *a = left, *b = right;

    return COMPARE(a->role == ROLE_RELAY, b->role == ROLE_RELAY) ?: compare_scores(a, b);
}

/* Sorts the rows, and keeps the better of a function's two for each kind of time. */
static int judge(const struct diff *diff, struct diff_rows *list)
{
    CLEANUP(free_p) uint8_t *kinds_seen = calloc(diff->nodes.len, 1);
    size_t kept = 0;

    if (!kinds_seen)
        return -ENOMEM;
    array_each (row, &list->rows) {
        row->noise_ns = noise_ns(diff, &row->time, row->kind);
        row->significant = noise_is_passed(diff, &row->time, row->kind);
    }
    array_sort(&list->rows, compare_scores);
    if (list == &diff->functions) {
        if (roles_assign(diff, list) < 0)
            return -ENOMEM;
        array_sort(&list->rows, compare_scores);
    }
    array_each (row, &list->rows) {
        if (!(kinds_seen[row->node] & 1 << row->kind))
            list->rows.items[kept++] = *row;
        kinds_seen[row->node] |= 1 << row->kind;
    }
    list->rows.len = kept;
    array_sort(&list->rows, compare_places);
    return 0;
}

static size_t count_comparisons(const struct diff *diff, const struct diff_rows *list)
{
    size_t count = 0;

    array_each (row, &list->rows)
        count += noise_could_be_passed(diff, &row->time, row->kind);
    return count;
}

int diff_rank(struct diff *diff)
{
    if (add_functions(diff) < 0 || add_paths(diff) < 0)
        return -ENOMEM;
    drop_equal_rows(diff, &diff->functions);
    diff->deviations = noise_deviations(count_comparisons(diff, &diff->functions) +
                                        count_comparisons(diff, &diff->paths));
    return judge(diff, &diff->functions) ?: judge(diff, &diff->paths);
}

const struct diff_row *diff_find_slowdown(const struct diff *diff, double percent)
{
    double gained = 0;

    for (int kind = 0; kind < DIFF_QUEUED; kind++)
        gained += MAX(0, diff_change(&diff->nodes.items[0].total[kind]));
    array_each (row, &diff->functions.rows) {
        double change = diff_change(&row->time);
        double base = row->time.ns[BEFORE] ?: diff->nodes.items[0].total[row->kind].ns[BEFORE];
        /* A function that was renamed, or took over another's work, adds nothing to the whole. */
        bool only_moved = row->time.ns[BEFORE] == 0 && gained < change / 2;

        if (row->significant && row->role == ROLE_CAUSE && !only_moved &&
            100 * change > percent * base)
            return row;
    }
    return NULL;
}
