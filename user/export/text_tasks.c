/* The summary's parts on tasks, and on code that held up an event loop. */
#include "base/clock.h"
#include "export/text_page.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define TASK_ROWS 6
#define STALL_ROWS 4
#define WAIT_ROWS 5
#define CHAIN_LENGTH 5
#define LEAST_STALL_NS (20 * NS_PER_MS)

static int put_task_states(const struct text_page *page)
{
    static const char *const meanings[STATE_COUNT] = {"on a CPU", "waiting for their turn",
                                                      "waiting, on no thread",
                                                      "waiting, and holding a thread"};
    const struct profile *profile = page->profile;
    CLEANUP(ranking_free) struct ranking reasons = {0};

    page_heading(page, "Task time by state (sampled)");
    for (int state = 0; state < STATE_COUNT; state++) {
        double ns = (double)profile->ledger_ns[state];

        (void)fprintf(page->out, "  %-15s %8s %6s  %s: %.2f tasks on average\n",
                      view_state_name(&profile->view, state),
                      time_words(profile->ledger_ns[state]).text,
                      share_words(ns, (double)wall_ns(profile->ledger_ns)).text, meanings[state],
                      ns / (double)MAX(profile->duration_ns, 1));
    }
    for (int i = WAIT_NONE + 1; i < WAIT_CLASS_COUNT; i++)
        ranking_add(&reasons, wait_class_name(i), profile->wait_ns[i]);
    return page_rank(page, "  waiting on: ", &reasons);
}

static int compare_lanes(const void *a, const void *b)
{
    const struct profile_thread *left = *(const struct profile_thread *const *)a,
                                *right = *(const struct profile_thread *const *)b;

    return COMPARE(wall_ns(right->ledger_ns), wall_ns(left->ledger_ns)) ?: COMPARE(left, right);
}

int page_tasks(const struct text_page *page)
{
    const struct profile *profile = page->profile;
    CLEANUP(free_p) const struct profile_thread **lanes =
        (const struct profile_thread **)calloc(profile->threads.len, sizeof(*lanes));
    size_t rows = MIN(page_rows(page, TASK_ROWS), profile->threads.len);

    if (!lanes || put_task_states(page) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < profile->threads.len; i++)
        lanes[i] = &profile->threads.items[i];
    qsort((void *)lanes, profile->threads.len, sizeof(*lanes), compare_lanes);
    page_heading(page, "%9s%10s%10s%10s  Tasks, by name or first function", "running", "ready",
                 "suspended", "blocked");
    for (size_t i = 0; i < rows; i++) {
        const struct profile_process *process = &profile->processes.items[lanes[i]->process];
        struct sentence name = {.used = 0};
        int room = page->width;

        for (int state = 0; state < STATE_COUNT; state++)
            room -= fprintf(page->out, "%9s ", cell_words(lanes[i]->ledger_ns[state]).text);
        if (profile->processes.len > 1)
            sentence_add(&name, "%s (%u) / ", process->name, process->pid);
        sentence_add(&name, "%s", lanes[i]->name);
        page_fit(page, name.text, room - fprintf(page->out, " "));
        (void)fputc('\n', page->out);
    }
    if (rows < profile->threads.len)
        (void)fprintf(page->out, "%41s%zu more\n", "", profile->threads.len - rows);
    return 0;
}

/* Innermost first, and then PROFILE_NONE. */
struct task_chain {
    uint32_t frames[CHAIN_LENGTH];
};

static struct task_chain chain_from(const struct text_page *page, uint32_t call, uint32_t own)
{
    const struct profile_node *nodes = page->profile->nodes.items;
    struct task_chain chain;
    size_t used = 0;

    memset(&chain, 0xff, sizeof(chain));
    if (call != PROFILE_ROOT)
        chain.frames[used++] = nodes[call].frame;
    for (; own != PROFILE_ROOT && used < CHAIN_LENGTH;
         own = site_caller(page->profile, page->sites, own))
        chain.frames[used++] = nodes[own].frame;
    return chain;
}

/* Ends the line. Only the frame at `located` gets its file, to leave room for callers. */
static void put_task_chain(const struct text_page *page, const struct task_chain *chain,
                           size_t located, int room)
{
    for (size_t i = 0; i < CHAIN_LENGTH && chain->frames[i] != PROFILE_NONE && room > WORTH_SHOWING;
         i++) {
        const struct profile_frame *frame = &page->profile->frames.items[chain->frames[i]];

        room -= fprintf(page->out, "%s", i ? " < " : "");
        room -= page_fit(page, i == located ? frame->label : frame->brief, room);
    }
    (void)fputc('\n', page->out);
}

struct task_wait {
    struct task_wait_key {
        struct task_chain chain;
        uint32_t has_call, state, wait_class;
    } key;
    int64_t ns;
};

static int compare_task_waits(const void *a, const void *b)
{
    const struct task_wait *left = a, *right = b;

    return COMPARE(right->ns, left->ns) ?: memcmp(&left->key, &right->key, sizeof(left->key));
}

static int put_task_waits(const struct text_page *page)
{
    const struct profile *profile = page->profile;
    CLEANUP(map_free) struct map sums = MAP_OF(struct task_wait_key, struct task_wait);
    CLEANUP(free_p) struct task_wait *rows = calloc(profile->nodes.len, sizeof(*rows));
    size_t count = 0;

    for (uint32_t i = PROFILE_ROOT + 1; rows && i < profile->nodes.len; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        const struct call_site *site = &page->sites[i];

        if (node->state == STATE_CPU || !node->self_ns)
            continue;
        struct task_wait_key key = {chain_from(page, site->call, site->own),
                                    site->call != PROFILE_ROOT, node->state, node->wait_class};
        struct task_wait *sum = map_put(&sums, &key, NULL);
        if (!sum)
            return -ENOMEM;
        *sum = (struct task_wait){key, sum->ns + node->self_ns};
    }
    if (!rows)
        return -ENOMEM;
    map_each (struct task_wait, sum, &sums)
        rows[count++] = *sum;
    qsort(rows, count, sizeof(*rows), compare_task_waits);
    if (count)
        page_heading(page, "%9s%9s  %-10s  Top task waits (function < caller)", "task time",
                     "tasks", "on");
    for (const struct task_wait *row = rows; row < rows + MIN(count, page_rows(page, WAIT_ROWS));
         row++) {
        const char *on = row->key.state == STATE_SLEEP
                             ? wait_class_name(row->key.wait_class)
                             : view_state_name(&profile->view, row->key.state);
        int used = fprintf(page->out, "%9s%9.1f  %-10s  ", time_words(row->ns).text,
                           (double)row->ns / (double)MAX(profile->duration_ns, 1), on);

        put_task_chain(page, &row->key.chain, row->key.has_call, page->width - used);
    }
    return 0;
}

int page_task_waits(const struct text_page *page)
{
    struct text_page other = *page;

    if (page->profile->view.tasks)
        return put_task_waits(page);
    if (!(other.profile = page->options->tasks))
        return 0;

    CLEANUP(free_p) struct call_site *sites = profile_sites(other.profile);
    other.sites = sites;
    return sites ? put_task_waits(&other) : -ENOMEM;
}

/* Stalls that differ only in the kernel's frames or the C library's are one row. */
struct stall_key {
    uint32_t own, wait_class, may_be_many;
};

struct stall_row {
    struct stall_key key;
    struct profile_stall sum;
};

static int compare_stalls(const void *a, const void *b)
{
    const struct stall_row *left = a, *right = b;

    return COMPARE(right->sum.ns, left->sum.ns) ?: COMPARE(left->sum.node, right->sum.node);
}

static void put_stall(const struct text_page *page, const struct stall_row *row)
{
    const struct profile_stall *sum = &row->sum;
    bool computed = page->profile->nodes.items[sum->node].state == STATE_CPU;
    char count[32] = "many";

    if (sum->count)
        (void)snprintf(count, sizeof(count), "%" PRId64 "%s", sum->count,
                       sum->uncounted_ns ? "+" : "");

    int room = page->width - fprintf(page->out, "%9s %6s %8s  %-10s  ", time_words(sum->ns).text,
                                     count, cell_words(sum->longest_ns).text,
                                     sum->may_be_many ? "busy"
                                     : computed       ? "computing"
                                                      : wait_class_name(row->key.wait_class));
    struct task_chain chain = chain_from(page, PROFILE_ROOT, row->key.own);
    put_task_chain(page, &chain, 0, room);
}

int page_stalls(const struct text_page *page)
{
    const struct profile *profile = page->profile;
    CLEANUP(map_free) struct map sums = MAP_OF(struct stall_key, struct stall_row);
    CLEANUP(free_p) struct stall_row *rows = calloc(profile->stalls.len + 1, sizeof(*rows));
    size_t count = 0;

    array_each (stall, &profile->stalls) {
        const struct profile_node *node = &profile->nodes.items[stall->node];
        struct stall_key key = {site_of_wait(profile, page->sites, stall->node)->own,
                                node->state == STATE_CPU ? WAIT_NONE : node->wait_class ?: WAIT_OTHER,
 stall->may_be_many};
        struct stall_row *row = map_put(&sums, &key, NULL);

        if (!row)
            return -ENOMEM;
        *row =
            (struct stall_row){key,
                               {stall->node, row->sum.ns + stall->ns, row->sum.count + stall->count,
                                MAX(row->sum.longest_ns, stall->longest_ns),
                                row->sum.uncounted_ns + stall->uncounted_ns, stall->may_be_many}};
    }
    if (!rows)
        return -ENOMEM;
    map_each (struct stall_row, row, &sums)
        if (row->sum.ns >= LEAST_STALL_NS)
            rows[count++] = *row;
    qsort(rows, count, sizeof(*rows), compare_stalls);
    if (count)
        page_heading(page, "%9s %6s %8s  %-10s  Blocked an event loop (function < its caller)",
                     "time", "times", "longest", "by");

    bool has_doubt = false;
    for (size_t i = 0; i < MIN(count, page_rows(page, STALL_ROWS)); i++) {
        put_stall(page, &rows[i]);
        has_doubt |= rows[i].sum.may_be_many;
    }
    if (has_doubt)
        page_wrap(page, "busy: ",
                  "one callback kept the thread busy for that long at a stretch. If that was many "
                  "short calls, the loop ran between them and wasn't blocked.");
    return 0;
}
