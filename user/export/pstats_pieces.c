/*
 * SnakeViz draws, under a box, every callee of the box's function with its time from all paths,
 * shrunk if they don't fit, and leaves out a callee that is already above it. Each round here draws
 * the tree in that way, and gives a box that comes out wrong a piece of its own.
 */
#include "export/pstats_pieces.h"

#include "base/macros.h"
#include "base/text.h"

#include <errno.h>

/* The share of all time that a box may draw in the wrong place. */
#define TOLERANCE 0.01
/* Splitting one box changes the guess for others. After so many rounds, all large ones split. */
#define CAREFUL_ROUNDS 8
#define MAX_NAMED_CALLERS 3

/* A box of the true tree, in which a function's calls to itself are folded. 0 is the root. */
struct call_box {
    uint32_t parent, first_child, next_sibling; /* 0 for none */
    uint32_t function, frame;
    uint32_t edge;         /* from its parent's piece to its own */
    uint32_t mark;         /* as in pstats_pieces.of_node */
    bool split, splitting; /* it is a piece by itself; it will be after this round */
    double ns, self_ns, drawn_ns;
};

/* One box that is split, or all the other boxes of a function. */
struct function_piece {
    uint32_t boxes, first_edge; /* plus 1 */
    uint32_t open;              /* how often it is on the path being walked */
    double ns;
};

struct piece_edge {
    uint32_t callee, next, open;
    double ns;
};

struct splitter {
    const struct profile *profile;
    struct pstats_pieces *out;
    size_t function_count;
    double limit_ns;
    ARRAY(struct call_box) boxes;
    ARRAY(struct function_piece) pieces; /* the functions', then the boxes' */
    ARRAY(struct piece_edge) edges;
    struct map indexes; /* of boxes at first, then of edges */
};

static void splitter_free(struct splitter *splitter)
{
    array_free(&splitter->boxes);
    array_free(&splitter->pieces);
    array_free(&splitter->edges);
    map_free(&splitter->indexes);
}

static uint32_t *index_of(struct splitter *splitter, uint32_t high, uint32_t low)
{
    return map_put(&splitter->indexes, &(uint64_t){(uint64_t)high << 32 | low}, NULL);
}

static int make_boxes(struct splitter *splitter, const uint32_t *functions, uint32_t *box_of_node)
{
    const struct profile *profile = splitter->profile;

    if (array_reserve(&splitter->boxes, profile->nodes.len) < 0 || !array_push(&splitter->boxes))
        return -ENOMEM;

    struct call_box *boxes = splitter->boxes.items;
    boxes[0].ns = boxes[0].drawn_ns = (double)wall_ns(profile->nodes.items[PROFILE_ROOT].total_ns);
    for (size_t i = PROFILE_ROOT + 1; i < profile->nodes.len; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        uint32_t parent = box_of_node[node->parent], *box = &parent;

        if (boxes[parent].function != functions[i]) {
            if (!(box = index_of(splitter, parent, functions[i])))
                return -ENOMEM;
            if (!*box) {
                *box = (uint32_t)splitter->boxes.len++;
                boxes[*box] = (struct call_box){.parent = parent,
                                                .next_sibling = boxes[parent].first_child,
                                                .function = functions[i],
                                                .frame = node->frame};
                boxes[parent].first_child = *box;
            }
            boxes[*box].ns += (double)wall_ns(node->total_ns);
        }
        boxes[*box].self_ns += (double)node->self_ns;
        box_of_node[i] = *box;
    }
    return 0;
}

static uint32_t piece_index(const struct splitter *splitter, uint32_t box)
{
    const struct call_box *at = &splitter->boxes.items[box];

    return at->split ? (uint32_t)splitter->function_count + box : at->function;
}

static struct function_piece *piece_of(const struct splitter *splitter, uint32_t box)
{
    return &splitter->pieces.items[piece_index(splitter, box)];
}

/* Goes on, depth first, from a box that has been entered. Returns 0 at the end. */
static uint32_t next_box(struct splitter *splitter, uint32_t box, bool descend)
{
    const struct call_box *boxes = splitter->boxes.items;
    uint32_t next = descend ? boxes[box].first_child : 0;

    for (; box && !next; box = boxes[box].parent) {
        piece_of(splitter, box)->open--;
        splitter->edges.items[boxes[box].edge].open--;
        next = boxes[box].next_sibling;
    }
    return next;
}

/* The times that the file would hold. */
static int add_up_pieces(struct splitter *splitter)
{
    splitter->pieces.len = splitter->edges.len = 0;
    map_clear(&splitter->indexes);
    if (!array_extend(&splitter->pieces, splitter->function_count + splitter->boxes.len))
        return -ENOMEM;
    for (uint32_t i = 0; (i = next_box(splitter, i, true));) {
        struct call_box *box = &splitter->boxes.items[i];
        struct function_piece *caller = piece_of(splitter, box->parent),
                              *callee = piece_of(splitter, i);
        struct piece_edge fresh = {.callee = piece_index(splitter, i), .next = caller->first_edge};
        uint32_t *edge = index_of(splitter, piece_index(splitter, box->parent), fresh.callee);

        if (!edge || (!*edge && array_add(&splitter->edges, fresh) < 0))
            return -ENOMEM;
        if (!*edge)
            *edge = caller->first_edge = (uint32_t)splitter->edges.len;
        box->edge = *edge - 1;
        if (!splitter->edges.items[box->edge].open++)
            splitter->edges.items[box->edge].ns += box->ns;
        if (!callee->open++)
            callee->ns += box->ns;
        callee->boxes++;
    }
    return 0;
}

/* Draws a box's children as the viewer would. Returns how much time is then in the wrong place. */
static double draw_children(struct splitter *splitter, uint32_t index)
{
    struct call_box *boxes = splitter->boxes.items, *box = &boxes[index];
    const struct piece_edge *edges = splitter->edges.items;
    double callees_ns = 0;

    for (uint32_t at = piece_of(splitter, index)->first_edge; at; at = edges[at - 1].next)
        if (!splitter->pieces.items[edges[at - 1].callee].open)
            callees_ns += edges[at - 1].ns;

    double scale = callees_ns > box->drawn_ns ? box->drawn_ns / callees_ns : 1;
    double missing_ns = MAX(0, box->self_ns - (box->drawn_ns - callees_ns * scale));
    for (uint32_t at = box->first_child; at; at = boxes[at].next_sibling) {
        boxes[at].drawn_ns = piece_of(splitter, at)->open ? 0 : edges[boxes[at].edge].ns * scale;
        missing_ns += MAX(0, boxes[at].ns - boxes[at].drawn_ns);
    }
    return missing_ns + MAX(0, box->drawn_ns - box->ns);
}

/* Splits the box, and the children that it hides unless they are too small to be the cause. */
static void mend(struct splitter *splitter, uint32_t index)
{
    struct call_box *boxes = splitter->boxes.items, *box = &boxes[index];
    double hidden_ns = 0;

    box->splitting |= piece_of(splitter, index)->boxes > 1;
    for (uint32_t at = box->first_child; at; at = boxes[at].next_sibling)
        hidden_ns += piece_of(splitter, at)->open ? boxes[at].ns : 0;
    for (uint32_t at = box->first_child; at; at = boxes[at].next_sibling) {
        boxes[at].splitting =
            piece_of(splitter, at)->open && (hidden_ns > splitter->limit_ns || !box->splitting);
        boxes[at].drawn_ns = boxes[at].ns;
    }
}

static void mark_wrong_boxes(struct splitter *splitter, bool careful)
{
    bool large = true;

    draw_children(splitter, 0);
    for (uint32_t i = 0; (i = next_box(splitter, i, large));) {
        struct call_box *box = &splitter->boxes.items[i];

        piece_of(splitter, i)->open++;
        splitter->edges.items[box->edge].open++;
        large = MAX(box->ns, box->drawn_ns) > splitter->limit_ns;
        if (large && (draw_children(splitter, i) > splitter->limit_ns || !careful))
            mend(splitter, i);
    }
}

/*
 * A new piece would also be drawn under its parent's other boxes, so that may have to split too.
 * Seeing it here saves a round for each level. Returns whether anything was split.
 */
static bool split_marked_boxes(struct splitter *splitter)
{
    bool changed = false;

    for (size_t i = splitter->boxes.len - 1; i > 0; i--) {
        struct call_box *box = &splitter->boxes.items[i];
        struct call_box *parent = &splitter->boxes.items[box->parent];
        double all_ns = piece_of(splitter, box->parent)->ns;

        if (!box->splitting)
            continue;
        changed = box->split = true;
        box->splitting = false;
        parent->splitting |= box->ns * (all_ns - parent->ns) > splitter->limit_ns * all_ns;
    }
    return changed;
}

/* A box of a function that is split, and how far up its callers have been compared. */
struct climber {
    uint32_t box, at, function; /* the function is that of `at` */
};

static int compare_climbers(const void *left, const void *right)
{
    const struct climber *a = left, *b = right;

    return COMPARE(a->function, b->function) ?: COMPARE(a->box, b->box);
}

static size_t count_alike(const struct climber *group, size_t count)
{
    size_t alike = 1;

    while (alike < count && group[alike].function == group[0].function)
        alike++;
    return alike;
}

static int add_mark(struct pstats_pieces *out, const char *callers, uint32_t *mark)
{
    CLEANUP(free_p) char *text = NULL;

    if (asprintf(&text, " [via %s]", callers) < 0)
        return -ENOMEM;
    const char *kept = strtab_intern(&out->texts, text);
    if (!kept || array_add(&out->marks, kept) < 0)
        return -ENOMEM;
    *mark = (uint32_t)out->marks.len;
    return 0;
}

/* Names a group's split boxes for the callers at which their paths part, after `callers`. */
static int name_group(struct splitter *splitter, struct climber *group, size_t count,
                      const char *callers, int named)
{
    struct call_box *boxes = splitter->boxes.items;
    bool wanted = false;
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++) {
        wanted |= boxes[group[i].box].split;
        if (boxes[group[i].box].split && (count == 1 || named == MAX_NAMED_CALLERS))
            result = add_mark(splitter->out, callers, &boxes[group[i].box].mark);
    }
    if (!wanted || count == 1 || named == MAX_NAMED_CALLERS)
        return result;
    do {
        for (size_t i = 0; i < count; i++) {
            group[i].at = boxes[group[i].at].parent;
            group[i].function = boxes[group[i].at].function;
        }
    } while (count_alike(group, count) == count);
    qsort(group, count, sizeof(*group), compare_climbers);
    for (size_t i = 0, alike; i < count && result == 0; i += alike) {
        const struct profile_frame *frame =
            &splitter->profile->frames.items[boxes[group[i].at].frame];
        const char *caller = group[i].at ? frame->brief : PSTATS_ROOT_NAME;
        CLEANUP(free_p) char *more = NULL;

        if (asprintf(&more, "%s%s%s", caller, named ? " > " : "", callers) < 0)
            return -ENOMEM;
        alike = count_alike(group + i, count - i);
        result = name_group(splitter, group + i, alike, more, named + 1);
    }
    return result;
}

/* The bare name would pass for the whole function, so what is left of one is marked too. */
static int name_function(struct splitter *splitter, struct climber *group, size_t count)
{
    struct call_box *boxes = splitter->boxes.items;
    uint32_t left = splitter->pieces.items[group->function].boxes, rest = 0;

    if (left > 1 && add_mark(splitter->out, "other callers", &rest) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        boxes[group[i].box].split |= left == 1;
        boxes[group[i].box].mark = rest;
    }
    return name_group(splitter, group, count, "", 0);
}

static int name_pieces(struct splitter *splitter)
{
    CLEANUP(free_p) bool *is_split = calloc(splitter->function_count, sizeof(*is_split));
    CLEANUP(free_p) struct climber *all = calloc(splitter->boxes.len, sizeof(*all));
    size_t count = 0;
    int result = 0;

    if (!is_split || !all)
        return -ENOMEM;
    array_each (box, &splitter->boxes)
        is_split[box->function] |= box->split;
    for (uint32_t i = 1; i < splitter->boxes.len; i++)
        if (is_split[splitter->boxes.items[i].function])
            all[count++] = (struct climber){i, i, splitter->boxes.items[i].function};
    qsort(all, count, sizeof(*all), compare_climbers);
    for (size_t i = 0, alike; i < count && result == 0; i += alike) {
        alike = count_alike(all + i, count - i);
        result = name_function(splitter, all + i, alike);
    }
    return result;
}

int pstats_pieces_find(const struct profile *profile, const uint32_t *functions, size_t count,
                       struct pstats_pieces *pieces)
{
    CLEANUP(splitter_free) struct splitter splitter = {
        .profile = profile,
        .out = pieces,
        .function_count = count,
        .limit_ns = TOLERANCE * (double)wall_ns(profile->nodes.items[PROFILE_ROOT].total_ns),
        .indexes = MAP_OF(uint64_t, uint32_t),
    };
    int round = 0;

    if (!array_extend(&pieces->of_node, profile->nodes.len) ||
        make_boxes(&splitter, functions, pieces->of_node.items) < 0)
        return -ENOMEM;
    do {
        if (add_up_pieces(&splitter) < 0)
            return -ENOMEM;
        mark_wrong_boxes(&splitter, round++ < CAREFUL_ROUNDS);
    } while (split_marked_boxes(&splitter));
    if (name_pieces(&splitter) < 0)
        return -ENOMEM;
    array_each (box, &pieces->of_node)
        *box = splitter.boxes.items[*box].mark;
    return 0;
}

void pstats_pieces_free(struct pstats_pieces *pieces)
{
    array_free(&pieces->of_node);
    array_free(&pieces->marks);
    strtab_free(&pieces->texts);
}
