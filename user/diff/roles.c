/*
 * Rows take turns, the likeliest cause first. Each claims the samples that it covers; a row whose
 * change is mostly claimed already is no cause. Every turn goes through the whole tree.
 */
#include "diff/roles.h"

#include <errno.h>
#include <math.h>

/* The rest have too little change to be seen. */
#define ROWS_WITH_TURNS 300
/* One caller is to blame if it has this much of a helper's change, and this little of its time. */
#define BLAMED_CHANGE 0.8
#define BLAMED_TIME 0.6

struct role_turn {
    struct diff_row *row;
    int interest;
    bool early;
};

struct role_node {
    uint8_t claimed;       /* a bit for each kind of time */
    bool covered;          /* by the row in hand */
    double change, before; /* of that row, with descendants */
};

static void cover(const struct diff *diff, const struct diff_row *row, struct role_node *marks)
{
    const struct diff_node *nodes = diff->nodes.items;
    uint32_t frame = nodes[row->node].frame;

    for (size_t i = 1; i < diff->nodes.len; i++)
        marks[i].covered = row->self ? nodes[i].owner && nodes[nodes[i].owner].frame == frame
                                     : marks[nodes[i].parent].covered ||
                                           (nodes[i].frame == frame && !nodes[i].trailing);
}

/* A helper that many call is not at fault if it changed under just one of them. */
static bool is_callers_doing(const struct diff *diff, const struct diff_row *row,
                             struct role_node *marks)
{
    const struct diff_node *nodes = diff->nodes.items;

    cover(diff, row, marks);
    for (size_t i = 0; i < diff->nodes.len; i++) {
        marks[i].change = marks[i].covered ? diff_change(&nodes[i].self[row->kind]) : 0;
        marks[i].before = marks[i].covered ? nodes[i].self[row->kind].ns[BEFORE] : 0;
    }
    for (size_t i = diff->nodes.len - 1; i > 0; i--) {
        if (nodes[i].frame != nodes[row->node].frame && !marks[i].covered &&
            marks[i].change / diff_change(&row->time) >= BLAMED_CHANGE &&
            marks[i].before < BLAMED_TIME * row->time.ns[BEFORE])
            return true;
        marks[nodes[i].parent].change += marks[i].change;
        marks[nodes[i].parent].before += marks[i].before;
    }
    return false;
}

static double size_of(const struct diff_row *row)
{
    return row->time.ns[BEFORE] + row->time.ns[AFTER];
}

/* A callee covers less than its caller, so by size the deepest comes first. */
static int compare_turns(const void *left, const void *right)
{
    const struct role_turn *a = left, *b = right;

    return COMPARE(b->row->significant, a->row->significant) ?: COMPARE(b->interest, a->interest) ?: COMPARE(b->early, a->early)
        ?: COMPARE(size_of(a->row), size_of(b->row)) ?: COMPARE(a->row, b->row);
}

static void take_turn(const struct diff *diff, struct diff_row *row, struct role_node *marks)
{
    double change = diff_change(&row->time), left = 0;

    cover(diff, row, marks);
    for (size_t i = 1; i < diff->nodes.len; i++)
        if (marks[i].covered && !(marks[i].claimed & 1 << row->kind))
            left += diff_change(&diff->nodes.items[i].self[row->kind]);
    if (left / change < 0.5 && (left / change < 0 || fabs(left) <= row->noise_ns)) {
        row->role = row->self ? ROLE_DETAIL : ROLE_RELAY;
        return;
    }
    for (size_t i = 1; i < diff->nodes.len; i++)
        marks[i].claimed |= marks[i].covered << row->kind;
}

int roles_assign(const struct diff *diff, struct diff_rows *functions)
{
    CLEANUP(free_p) struct role_node *marks = calloc(diff->nodes.len, sizeof(*marks));
    struct role_turn turns[ROWS_WITH_TURNS];
    size_t count = 0;

    if (!marks)
        return -ENOMEM;
    array_each (row, &functions->rows) {
        if (row->kind == DIFF_QUEUED || diff_change(&row->time) == 0)
            continue;
        if (count == ROWS_WITH_TURNS) {
            row->role = ROLE_DETAIL;
            continue;
        }
        turns[count++] =
            (struct role_turn){row, diff_interest(diff, diff->nodes.items[row->node].frame),
                               row->self && !is_callers_doing(diff, row, marks)};
    }
    qsort(turns, count, sizeof(*turns), compare_turns);
    for (size_t i = 0; i < count; i++)
        take_turn(diff, turns[i].row, marks);
    return 0;
}
