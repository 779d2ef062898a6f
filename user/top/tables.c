#include "top/tables.h"

#include <errno.h>
#include <string.h>

struct filling {
    struct tables *tables;
    const struct profile *profile;
    const struct call_site *sites;
    const struct choices *choices;
    struct map row_of;     /* the index of each thread that is shown, to its row's place */
    struct map votes;      /* a struct vote to its time */
    struct map rows;       /* a thread_line's id to its place, plus one */
    struct map node_ns;    /* the time of the threads that are shown */
    struct map stack_rows; /* a struct stack_look to its row's place, plus one */
    struct map wait_rows;  /* likewise, with a frame for its node */
    bool second_round; /* the time has been added up, and what depends on a leader is voted on */
};

enum contest {
    FOR_HEAVIEST,
    FOR_OBJECT,
    FOR_CAUSE,
    FOR_HOLDER,
};

enum row_kind {
    ROW_THREAD,
    ROW_STACK,
    ROW_WAIT,
};

struct vote {
    uint32_t row_kind, row, contest, frame;
};

struct stack_look {
    uint32_t node, state;
};

static void filling_free(struct filling *filling)
{
    map_free(&filling->row_of);
    map_free(&filling->votes);
    map_free(&filling->wait_rows);
    map_free(&filling->rows);
    map_free(&filling->node_ns);
    map_free(&filling->stack_rows);
}

static void add_times(struct thread_times *sum, const struct thread_times *times)
{
    for (int state = 0; state < STATE_COUNT; state++)
        sum->ledger_ns[state] += times->ledger_ns[state];
    for (int i = 0; i < ACTIVITY_MAX; i++)
        sum->activity_ns[i] += times->activity_ns[i];
}

static bool passes(const char *filter, const struct profile_thread *thread,
                   const struct profile_process *process)
{
    char *end;
    unsigned long number = strtoul(filter, &end, 10);

    return strcasestr(thread->name, filter) || strcasestr(process->name, filter) ||
           (!*end && (number == thread->tid || number == process->pid));
}

static int add_thread(struct filling *filling, uint32_t index, const struct thread_times *times)
{
    const struct choices *choices = filling->choices;
    const struct profile_thread *thread = &filling->profile->threads.items[index];
    const struct profile_process *process = &filling->profile->processes.items[thread->process];
    struct tables *tables = filling->tables;
    struct thread_line row = {
        .id = choices->by_process ? thread->process : index,
        .number = choices->by_process ? process->pid : thread->tid,
        .name = choices->by_process ? process->name : thread->name,
        .process = process->name,
    };
    bool idle = !times->ledger_ns[STATE_CPU] && !times->ledger_ns[STATE_RUNQUEUE];

    if ((idle && choices->hide_idle) || !passes(choices->thread_filter, thread, process))
        return 0;
    size_t *own_place = map_put(&filling->row_of, &index, NULL);
    size_t *place = map_put(&filling->rows, &row.id, NULL);
    if (!own_place || !place || (!*place && array_add(&tables->threads, row) < 0))
        return -ENOMEM;
    if (!*place)
        *place = tables->threads.len;
    *own_place = *place - 1;
    add_times(&tables->threads.items[*place - 1].times, times);
    add_times(&tables->sum, times);
    return 0;
}

static bool hides(const struct filling *filling, const struct profile_node *node)
{
    const struct profile_frame *frame = &filling->profile->frames.items[node->frame];

    return node->in_waker || frame->kind == FRAME_STATE ||
           (frame->kind == FRAME_KERNEL &&
            (filling->choices->no_kernel || is_interrupt_plumbing(frame->name)));
}

/* The node, or the nearest above it, that is a function on show; or else the root. */
static uint32_t shown_node(const struct filling *filling, uint32_t node)
{
    const struct profile_node *nodes = filling->profile->nodes.items;

    while (node != PROFILE_ROOT && hides(filling, &nodes[node]))
        node = nodes[node].parent;
    return node;
}

/* Whose own time a node's is. A wait is the program's, not the kernel's that all waits end in. */
static uint32_t owner_frame(const struct filling *filling, uint32_t node)
{
    const struct profile_node *nodes = filling->profile->nodes.items;

    if (nodes[node].state != STATE_CPU)
        node = site_of_wait(filling->profile, filling->sites, node)->own;
    return nodes[shown_node(filling, node)].frame;
}

/* In a stripped program, the C library's function says more about a wait than an offset does. */
static uint32_t telling_frame(const struct filling *filling, uint32_t node)
{
    const struct profile *profile = filling->profile;
    uint32_t frame = owner_frame(filling, node);
    uint32_t call = site_of_wait(profile, filling->sites, node)->call;

    if (profile->nodes.items[node].state == STATE_CPU || !call || frame == PROFILE_NONE ||
        !profile->frames.items[frame].unnamed)
        return frame;
    return profile->nodes.items[call].frame;
}

static int cast_vote(struct filling *filling, struct leader *leader, struct vote vote, int64_t ns)
{
    if (vote.frame == PROFILE_NONE)
        return 0;
    int64_t *sum = map_put(&filling->votes, &vote, NULL);
    if (!sum)
        return -ENOMEM;
    *sum += ns;
    if (*sum > leader->ns)
        *leader = (struct leader){vote.frame, *sum};
    return 0;
}

/* A pool's threads take turns, so their function says more than any one of them does. */
static int add_reasons(struct filling *filling, struct reasons *reasons, enum row_kind kind,
                       size_t row, const struct thread_stack *key, int64_t ns)
{
    struct vote object = {kind, (uint32_t)row, FOR_OBJECT, key->object};
    struct vote cause = {kind, (uint32_t)row, FOR_CAUSE,
                         key->function == PROFILE_NONE ? key->cause : key->function};
    struct vote holder = {kind, (uint32_t)row, FOR_HOLDER, key->cause};

    if (filling->second_round)
        return key->function == reasons->cause.frame
                   ? cast_vote(filling, &reasons->holder, holder, ns)
                   : 0;
    return cast_vote(filling, &reasons->object, object, ns)
               ?: cast_vote(filling, &reasons->cause, cause, ns);
}

static int add_stack(struct filling *filling, const struct thread_stack *key, int64_t ns)
{
    const struct profile_node *leaf = &filling->profile->nodes.items[key->node];
    struct stack_look look = {leaf->in_waker ? key->node : shown_node(filling, key->node),
                              (uint32_t)leaf->state << 8 | leaf->wait_class};
    struct tables *tables = filling->tables;
    size_t *place = map_put(&filling->stack_rows, &look, NULL);

    if (!place ||
        (!*place && array_add(&tables->stacks, (struct stack_line){.node = key->node}) < 0))
        return -ENOMEM;
    *place = *place ?: tables->stacks.len;

    struct stack_line *row = &tables->stacks.items[*place - 1];
    row->ns += filling->second_round ? 0 : ns;
    tables->stacks_ns += filling->second_round ? 0 : ns;
    return add_reasons(filling, &row->reasons, ROW_STACK, *place, key, ns);
}

/* A library's function that all its callers wait in gives way to the program's own. */
static uint32_t waiting_frame(const struct filling *filling, uint32_t node)
{
    const struct profile *profile = filling->profile;
    uint32_t best = telling_frame(filling, node);

    if (best == PROFILE_NONE || profile->frames.items[best].kind != FRAME_SCRIPT)
        return best;
    for (uint32_t own = site_of_wait(profile, filling->sites, node)->own; own != PROFILE_ROOT;
         own = site_caller(profile, filling->sites, own)) {
        uint32_t frame = profile->nodes.items[own].frame;

        if (frame_rank(profile, &profile->frames.items[frame]) >
            frame_rank(profile, &profile->frames.items[best]))
            best = frame;
    }
    return best;
}

static int add_wait(struct filling *filling, const struct thread_stack *key, int64_t ns)
{
    struct stack_look look = {waiting_frame(filling, key->node),
                              filling->profile->nodes.items[key->node].wait_class};
    struct wait_line fresh = {.frame = look.node, .wait_class = look.state};
    struct tables *tables = filling->tables;
    size_t *place = map_put(&filling->wait_rows, &look, NULL);

    if (!place || (!*place && array_add(&tables->waits, fresh) < 0))
        return -ENOMEM;
    *place = *place ?: tables->waits.len;

    struct wait_line *row = &tables->waits.items[*place - 1];
    row->ns += filling->second_round ? 0 : ns;
    return add_reasons(filling, &row->reasons, ROW_WAIT, *place, key, ns);
}

static bool is_in_focus(const struct filling *filling, const struct thread_line *row, uint32_t leaf)
{
    const struct profile_node *nodes = filling->profile->nodes.items;
    const struct choices *choices = filling->choices;

    if (choices->focus != FOCUS_FUNCTION)
        return choices->focus == FOCUS_THREAD && choices->focus_id == row->id;
    uint32_t node = shown_node(filling, leaf);
    while (node != PROFILE_ROOT && nodes[node].frame != choices->focus_id)
        node = shown_node(filling, nodes[node].parent);
    return node != PROFILE_ROOT ||
           (choices->focus_id == PROFILE_NONE && shown_node(filling, leaf) == PROFILE_ROOT);
}

static int add_to_thread(struct filling *filling, struct thread_line *row,
                         const struct thread_stack *key, int64_t ns)
{
    struct vote heaviest = {ROW_THREAD, row->id, FOR_HEAVIEST, telling_frame(filling, key->node)};
    struct vote object = {ROW_THREAD, row->id, FOR_OBJECT, key->object};

    if (filling->second_round)
        return heaviest.frame == row->heaviest.frame ? cast_vote(filling, &row->object, object, ns)
                                                     : 0;
    int64_t *sum = map_put(&filling->node_ns, &key->node, NULL);
    if (!sum)
        return -ENOMEM;
    *sum += ns;
    return cast_vote(filling, &row->heaviest, heaviest, ns);
}

static int weigh_stacks(struct filling *filling)
{
    const struct map *stacks = &filling->tables->period->stacks;

    map_each (int64_t, ns, stacks) {
        const struct thread_stack *key = map_key(stacks, ns);
        const size_t *place = map_get(&filling->row_of, &key->thread);
        enum thread_state state = filling->profile->nodes.items[key->node].state;

        if (!place || filling->choices->mode == (state == STATE_CPU ? MODE_OFF_CPU : MODE_CPU))
            continue;
        struct thread_line *row = &filling->tables->threads.items[*place];
        bool blocked = state != STATE_CPU && state != STATE_RUNQUEUE;
        if (add_to_thread(filling, row, key, *ns) < 0 ||
            (blocked && add_wait(filling, key, *ns) < 0) ||
            (is_in_focus(filling, row, key->node) && add_stack(filling, key, *ns) < 0))
            return -ENOMEM;
    }
    return 0;
}

/* `places` has an entry for PROFILE_NONE, and then one for each frame. NULL without memory. */
static struct function_line *function_line(struct filling *filling, size_t *places, uint32_t frame)
{
    struct tables *tables = filling->tables;
    size_t *place = &places[frame == PROFILE_NONE ? 0 : frame + 1];

    if (!*place) {
        struct function_line row = {.frame = frame, .label = PROFILE_NO_FRAMES};
        if (frame != PROFILE_NONE) {
            row.label = filling->profile->frames.items[frame].label;
            row.kernel = filling->profile->frames.items[frame].kind == FRAME_KERNEL;
        }
        if (array_add(&tables->functions, row) < 0)
            return NULL;
        *place = tables->functions.len;
    }
    return &tables->functions.items[*place - 1];
}

static int add_functions(struct filling *filling, size_t *places, uint32_t leaf, int64_t ns)
{
    const struct profile_node *nodes = filling->profile->nodes.items;
    enum side side = nodes[leaf].state == STATE_CPU ? ON_CPU : OFF_CPU;
    uint32_t node = shown_node(filling, leaf);
    struct function_line *row = function_line(filling, places, owner_frame(filling, leaf));

    if (!row)
        return -ENOMEM;
    row->self_ns[side] += ns;
    do {
        row = function_line(filling, places, nodes[node].frame);
        if (!row)
            return -ENOMEM;
        /* A function that recurs in a stack gets its time once. */
        if (row->last_stack != leaf) {
            row->last_stack = leaf;
            row->total_ns[side] += ns;
        }
        node = node == PROFILE_ROOT ? node : shown_node(filling, nodes[node].parent);
    } while (node != PROFILE_ROOT);
    return 0;
}

/* By plain sums, sleepers would push out every function that ran. */
static void find_shares(struct tables *tables)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        int64_t all_ns = 1;

        array_each (row, &tables->functions)
            all_ns += row->self_ns[side];
        array_each (row, &tables->functions)
            row->share += (double)row->self_ns[side] / (double)all_ns;
    }
}

static int fill_functions(struct filling *filling)
{
    CLEANUP(free_p) size_t *places = calloc(filling->profile->frames.len + 1, sizeof(*places));
    struct tables *tables = filling->tables;
    size_t kept = 0;

    if (!places || weigh_stacks(filling) < 0)
        return -ENOMEM;
    filling->second_round = true;
    if (weigh_stacks(filling) < 0)
        return -ENOMEM;
    map_each (int64_t, ns, &filling->node_ns) {
        const uint32_t *node = map_key(&filling->node_ns, ns);
        if (add_functions(filling, places, *node, *ns) < 0)
            return -ENOMEM;
    }
    find_shares(tables);
    array_each (row, &tables->functions)
        if (strcasestr(row->label, filling->choices->function_filter))
            tables->functions.items[kept++] = *row;
    tables->functions.len = kept;
    return 0;
}

static int64_t thread_weight(const struct thread_line *row, enum thread_sort sort)
{
    static const enum thread_state states[] = {STATE_CPU, STATE_RUNQUEUE, STATE_SLEEP,
                                               STATE_UNINTERRUPTIBLE};

    if (sort < COUNT_OF(states))
        return row->times.ledger_ns[states[sort]];
    return sort == THREADS_BY_OFF_CPU ? off_cpu_ns(row->times.ledger_ns) : 0;
}

static int compare_threads(const void *a, const void *b, void *context)
{
    const struct thread_line *left = a, *right = b;
    enum thread_sort sort = *(const enum thread_sort *)context;
    int order = sort == THREADS_BY_NAME
                    ? strcmp(left->name, right->name)
                    : COMPARE(thread_weight(right, sort), thread_weight(left, sort));

    if (!order)
        order = COMPARE(left->number, right->number);
    return order ? order : COMPARE(left->id, right->id);
}

static int64_t function_weight(const struct function_line *row, enum export_sort sort)
{
    bool total = sort == SORT_TOTAL || sort == SORT_CPU_TOTAL || sort == SORT_OFF_CPU_TOTAL;
    const int64_t *ns = total ? row->total_ns : row->self_ns;

    if (sort == SORT_CPU || sort == SORT_CPU_TOTAL)
        return ns[ON_CPU];
    if (sort == SORT_OFF_CPU || sort == SORT_OFF_CPU_TOTAL)
        return ns[OFF_CPU];
    return ns[ON_CPU] + ns[OFF_CPU];
}

static int compare_functions(const void *a, const void *b, void *context)
{
    const struct function_line *left = a, *right = b;
    enum export_sort sort = *(const enum export_sort *)context;
    const int orders[] = {
        sort == SORT_DEFAULT ? 0
                             : COMPARE(function_weight(right, sort), function_weight(left, sort)),
        COMPARE(right->share, left->share),
        COMPARE(left->kernel, right->kernel),
        COMPARE(function_weight(right, SORT_TOTAL), function_weight(left, SORT_TOTAL)),
    };

    for (size_t i = 0; i < COUNT_OF(orders) && sort != SORT_NAME; i++)
        if (orders[i])
            return orders[i];
    int order = strcmp(left->label, right->label);
    return order ? order : COMPARE(left->frame, right->frame);
}

static int compare_stacks(const void *a, const void *b)
{
    const struct stack_line *left = a, *right = b;

    return left->ns != right->ns ? COMPARE(right->ns, left->ns) : COMPARE(left->node, right->node);
}

static int compare_waits(const void *a, const void *b)
{
    const struct wait_line *left = a, *right = b;

    return COMPARE(right->ns, left->ns) ?: COMPARE(left->frame, right->frame) ?: COMPARE(left->wait_class, right->wait_class);
}

static void sort_rows(struct tables *tables, enum thread_sort threads, enum export_sort functions)
{
    if (tables->threads.len)
        qsort_r(tables->threads.items, tables->threads.len, sizeof(struct thread_line),
                compare_threads, &threads);
    if (tables->functions.len)
        qsort_r(tables->functions.items, tables->functions.len, sizeof(struct function_line),
                compare_functions, &functions);
    array_sort(&tables->waits, compare_waits);
    array_sort(&tables->stacks, compare_stacks);
}

int tables_fill(struct tables *tables, const struct tally *tally, const struct choices *choices)
{
    CLEANUP(filling_free) struct filling filling = {
        .tables = tables,
        .profile = tally->profile,
        .sites = tally->sites,
        .choices = choices,
        .row_of = MAP_OF(uint32_t, size_t),
        .votes = MAP_OF(struct vote, int64_t),
        .wait_rows = MAP_OF(struct stack_look, size_t),
        .rows = MAP_OF(uint32_t, size_t),
        .node_ns = MAP_OF(uint32_t, int64_t),
        .stack_rows = MAP_OF(struct stack_look, size_t),
    };
    const struct period *period = choices->since_start ? &tally->whole : &tally->latest;

    tables_free(tables);
    tables->period = period;
    map_each (struct thread_times, times, &period->threads) {
        const uint32_t *index = map_key(&period->threads, times);
        if (add_thread(&filling, *index, times) < 0)
            return -ENOMEM;
    }
    if (fill_functions(&filling) < 0)
        return -ENOMEM;
    sort_rows(tables, choices->thread_sort, choices->function_sort);
    return 0;
}

void tables_free(struct tables *tables)
{
    array_free(&tables->threads);
    array_free(&tables->functions);
    array_free(&tables->waits);
    array_free(&tables->stacks);
    *tables = (struct tables){0};
}
