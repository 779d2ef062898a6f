#include "export/top_functions.h"

#include "base/map.h"
#include "profile/query.h"

#include <errno.h>
#include <string.h>

static int64_t score_of(const struct summary_function *row, enum export_sort sort)
{
    switch (sort) {
    case SORT_SELF:
        return wall_ns(row->self_ns);
    case SORT_TOTAL:
        return wall_ns(row->total_ns);
    case SORT_CPU:
        return row->self_ns[STATE_CPU];
    case SORT_CPU_TOTAL:
        return row->total_ns[STATE_CPU];
    case SORT_OFF_CPU:
        return off_cpu_ns(row->self_ns);
    case SORT_OFF_CPU_TOTAL:
        return off_cpu_ns(row->total_ns);
    case SORT_NAME:
        return 0;
    default:
        return off_cpu_ns(row->self_ns) - row->idle_ns;
    }
}

static int compare_rows(const void *a, const void *b, void *key)
{
    const struct summary_function *left = a, *right = b;
    enum export_sort sort = *(const enum export_sort *)key;
    int order = COMPARE(score_of(right, sort), score_of(left, sort));

    if (!order && sort == SORT_DEFAULT)
        order = COMPARE(right->telling, left->telling);
    if (!order && sort != SORT_NAME)
        order = COMPARE(wall_ns(right->total_ns), wall_ns(left->total_ns));
    return order ? order : strcmp(left->frame->label, right->frame->label);
}

static void sort_rows(struct summary_function *rows, size_t count, enum export_sort sort)
{
    qsort_r(rows, count, sizeof(*rows), compare_rows, &sort);
}

/* By time alone, sleepers would push out every function that ran. They get a third of the rows. */
static void sort_as_usual(struct summary_function *rows, size_t count, size_t shown)
{
    size_t ran = 0, waited = 0;

    sort_rows(rows, count, SORT_CPU);
    while (ran < shown && score_of(&rows[ran], SORT_CPU))
        ran++;
    for (size_t i = ran; i < count; i++)
        waited += score_of(&rows[i], SORT_DEFAULT) > 0;
    ran = MIN(ran, shown - MIN(waited, (shown + 1) / 3));
    sort_rows(rows + ran, count - ran, SORT_DEFAULT);
}

/* A stack counts once, however often the frame recurs, and a waker's counts for nothing. */
static void charge_total_time(const struct profile *profile, struct summary_function *rows)
{
    for (struct profile_walk walk = {0}; profile_walk_next(profile, &walk);) {
        const struct profile_node *node = &profile->nodes.items[walk.node];
        struct summary_function *row = &rows[node->frame];

        if (node->in_waker)
            continue;
        if (walk.leaving)
            row->open--;
        else if (!row->open++)
            for (int state = 0; state < STATE_COUNT; state++)
                row->total_ns[state] += node->total_ns[state];
    }
}

/* A wait is the own time of the program's function, not of the kernel's that all waits end in. */
static int charge_own_time(const struct profile *profile, const struct call_site *sites,
                           struct summary_function *rows)
{
    CLEANUP(map_free) struct map pairs = MAP_OF(uint64_t, int64_t);

    for (uint32_t i = PROFILE_ROOT + 1; i < profile->nodes.len; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        const struct call_site *site = site_of_wait(profile, sites, i);
        uint32_t own = node->state == STATE_CPU ? i : site->own;

        if (!node->self_ns || own == PROFILE_ROOT)
            continue;
        uint32_t frame = profile->nodes.items[own].frame;
        struct summary_function *row = &rows[frame];
        row->self_ns[node->state] += node->self_ns;
        row->idle_ns += node->state == STATE_CPU ? 0 : node->idle_ns;
        if (!row->frame->unnamed || site->named == PROFILE_ROOT)
            continue;

        uint64_t pair = (uint64_t)frame << 32 | profile->nodes.items[site->named].frame;
        int64_t *ns = map_put(&pairs, &pair, NULL);
        if (!ns)
            return -ENOMEM;
        *ns += node->self_ns;

        const struct profile_frame *named = rows[profile->nodes.items[site->named].frame].frame;
        if (*ns > row->under_ns && !frame_is_root(named)) {
            row->under = named;
            row->under_ns = *ns;
        }
    }
    return 0;
}

struct summary_function *top_functions(const struct profile *profile, const struct call_site *sites,
                                       enum export_sort sort, size_t *wanted)
{
    CLEANUP(free_p) struct summary_function *rows = calloc(profile->frames.len + 1, sizeof(*rows));
    size_t count = 0;

    if (!rows)
        return NULL;
    for (size_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = rows[i].frame = &profile->frames.items[i];
        rows[i].telling = frame_level(profile, frame) >= LEVEL_PROGRAM && !frame->unnamed;
    }
    charge_total_time(profile, rows);
    if (charge_own_time(profile, sites, rows) < 0)
        return NULL;
    /* A root frame is a row only for time that the view left no other frame. */
    for (struct summary_function *row = rows; row < rows + profile->frames.len; row++) {
        if (frame_is_root(row->frame))
            memcpy(row->total_ns, row->self_ns, sizeof(row->self_ns));
        bool is_plumbing =
            row->frame->kind == FRAME_KERNEL && is_interrupt_plumbing(row->frame->name);
        if (row->frame->kind != FRAME_STATE && !is_plumbing && wall_ns(row->total_ns))
            rows[count++] = *row;
    }

    *wanted = MIN(count, *wanted);
    if (sort == SORT_DEFAULT)
        sort_as_usual(rows, count, *wanted);
    else
        sort_rows(rows, count, sort);
    return TAKE(rows);
}
