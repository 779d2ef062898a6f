/* The summary's table of waits, each known by its class and the program's frames above it. */
#include "export/text_page.h"

#include <errno.h>
#include <string.h>

#define WAIT_ROWS 5
#define CHAIN_LENGTH 6
#define NUMBER_COLUMNS 23
#define WAKER_ROWS 2
#define WAKER_CHAIN_LENGTH 3

/* Frames, innermost first, and then PROFILE_NONE. */
struct chain {
    uint32_t frames[CHAIN_LENGTH];
};

struct wait_key {
    struct chain chain;
    uint32_t process; /* its node, or PROFILE_ROOT */
    uint8_t runnable, wait_class;
    uint16_t idle;
};

struct waker_key {
    struct wait_key wait;
    struct chain chain;
    uint32_t frame;
};

struct waker {
    struct waker_key key;
    int64_t ns;
};

struct wait {
    struct wait_key key;
    int64_t ns;
    const struct waker *wakers[WAKER_ROWS]; /* those that ended the most of it */
};

/* Every wake-up passes through the same few functions, which say nothing of its cause. */
static bool is_waking(const struct call_site *site, const struct profile_frame *frame)
{
    return site->waker && frame->kind == FRAME_KERNEL && strstr(frame->name, "wake");
}

static struct chain chain_of(const struct text_page *page, const struct call_site *site,
                             size_t length, bool with_call)
{
    const struct profile_node *nodes = page->profile->nodes.items;
    struct chain chain;
    size_t used = 0;

    memset(&chain, 0xff, sizeof(chain));
    if (with_call && site->call)
        chain.frames[used++] = nodes[site->call].frame;
    for (uint32_t node = site->own; node != PROFILE_ROOT && used < length;
         node = site_caller(page->profile, page->sites, node))
        if (!is_waking(site, page_frame_of(page, node)))
            chain.frames[used++] = nodes[node].frame;
    return chain;
}

static struct wait_key key_of(const struct text_page *page, uint32_t index)
{
    const struct profile_node *nodes = page->profile->nodes.items;
    const struct call_site *site = site_of_wait(page->profile, page->sites, index);
    bool runnable = nodes[index].state == STATE_RUNQUEUE;
    /* A thread is preempted anywhere, so the exact place would only split the row. */
    struct call_site preempted = {.own = site->named ?: site->own};

    return (struct wait_key){
        .chain = runnable ? chain_of(page, &preempted, 1, false)
                          : chain_of(page, site, CHAIN_LENGTH, true),
        .process = site->root,
        .runnable = runnable,
        .wait_class = nodes[index].wait_class,
    };
}

struct wait_table {
    struct map waits, wakers;
    bool with_processes; /* the waits are in more than one */
};

static void table_free(struct wait_table *table)
{
    map_free(&table->waits);
    map_free(&table->wakers);
}

static int add_wait(const struct text_page *page, struct wait_table *table, uint32_t node,
                    bool idle, int64_t ns)
{
    const struct call_site *site = &page->sites[node];

    if (!ns)
        return 0;
    struct waker_key key = {.wait = key_of(page, node)};
    key.wait.idle = idle;
    struct wait *wait = map_put(&table->waits, &key.wait, NULL);
    if (!wait)
        return -ENOMEM;
    *wait = (struct wait){.key = key.wait, .ns = wait->ns + ns};
    if (!site->waker || key.wait.runnable)
        return 0;

    key.chain = chain_of(page, site, WAKER_CHAIN_LENGTH, false);
    key.frame = page->profile->nodes.items[site->waker].frame;
    struct waker *waker = map_put(&table->wakers, &key, NULL);
    if (!waker)
        return -ENOMEM;
    *waker = (struct waker){key, waker->ns + ns};
    return 0;
}

static bool outranks(const struct waker *waker, const struct waker *other)
{
    return !other || (COMPARE(waker->ns, other->ns)
                          ?: memcmp(&waker->key, &other->key, sizeof(waker->key))) > 0;
}

static int group_waits(const struct text_page *page, struct wait_table *table)
{
    const struct profile_node *nodes = page->profile->nodes.items;
    size_t processes = 0;

    for (uint32_t i = PROFILE_ROOT + 1; i < page->profile->nodes.len; i++) {
        processes += page->sites[i].root == i;
        if (nodes[i].state != STATE_CPU &&
            (add_wait(page, table, i, false, nodes[i].self_ns - nodes[i].idle_ns) < 0 ||
             add_wait(page, table, i, true, nodes[i].idle_ns) < 0))
            return -ENOMEM;
    }
    table->with_processes = processes > 1;
    map_each (struct waker, each, &table->wakers) {
        struct wait *wait = map_get(&table->waits, &each->key.wait);
        const struct waker *waker = each;

        for (size_t rank = 0; rank < WAKER_ROWS && waker; rank++) {
            const struct waker *holder = wait->wakers[rank];
            if (outranks(waker, holder)) {
                wait->wakers[rank] = waker;
                waker = holder;
            }
        }
    }
    return 0;
}

static int compare_waits(const void *a, const void *b)
{
    const struct wait *left = a, *right = b;

    if (left->key.idle != right->key.idle)
        return COMPARE(left->key.idle, right->key.idle);
    return left->ns != right->ns ? COMPARE(right->ns, left->ns)
                                 : memcmp(&left->key, &right->key, sizeof(left->key));
}

/* Only the innermost of a script's frames gets its file, to leave room for callers. */
static void put_chain(const struct text_page *page, const struct chain *chain, int room)
{
    bool located = false;

    for (size_t i = 0; i < CHAIN_LENGTH && chain->frames[i] != PROFILE_NONE; i++) {
        const struct profile_frame *frame = &page->profile->frames.items[chain->frames[i]];
        if (i && room < 3 + MIN(text_columns(frame->brief), WORTH_SHOWING))
            break;
        room -= fprintf(page->out, "%s", i ? " < " : "");
        bool whole = !located && text_columns(frame->label) <= room;
        room -= page_fit(page, whole ? frame->label : frame->brief, room);
        located |= frame->kind == FRAME_SCRIPT || frame->line;
    }
}

static void put_waker(const struct text_page *page, const struct waker *waker, int64_t wait_ns)
{
    int room = page->width - fprintf(page->out, "%*s  ", NUMBER_COLUMNS - 2,
                                     share_words((double)waker->ns, (double)wait_ns).text);

    room -= page_fit(page, page->profile->frames.items[waker->key.frame].label, room);
    if (waker->key.chain.frames[0] != PROFILE_NONE && room > WORTH_SHOWING) {
        room -= fprintf(page->out, " in ");
        put_chain(page, &waker->key.chain, room);
    }
    (void)fputc('\n', page->out);
}

static void put_wait(const struct text_page *page, const struct wait *wait, bool with_process)
{
    const struct wait_key *key = &wait->key;
    const struct profile_node *process = &page->profile->nodes.items[key->process];
    const char *tail = key->idle ? "  (never ran)" : "";
    const char *kind = key->runnable                  ? state_name(STATE_RUNQUEUE)
                       : key->wait_class == WAIT_NONE ? "several"
                                                      : wait_class_name(key->wait_class);
    int room = page->width - NUMBER_COLUMNS - (int)strlen(tail);

    (void)fprintf(page->out, "%9s  %-10s  ", time_words(wait->ns).text, kind);
    if (key->process && process->parent) {
        room -= page_fit(page, page_frame_of(page, process->parent)->label, room / 3);
        room -= fprintf(page->out, " / ");
        with_process = true;
    }
    if (with_process && process->frame != key->chain.frames[0]) {
        room -= page_fit(page, page_frame_of(page, key->process)->label, room / 2);
        room -= fprintf(page->out, ": ");
    }
    (void)fputs(key->chain.frames[0] == PROFILE_NONE ? PROFILE_NO_FRAMES : "", page->out);
    put_chain(page, &key->chain, room);
    (void)fprintf(page->out, "%s\n", tail);
    for (size_t rank = 0; rank < WAKER_ROWS && wait->wakers[rank]; rank++)
        if (!rank || wait->wakers[rank]->ns > wait->ns / 5)
            put_waker(page, wait->wakers[rank], wait->ns);
}

int page_waits(const struct text_page *page)
{
    CLEANUP(table_free) struct wait_table table = {.waits = MAP_OF(struct wait_key, struct wait),
                                                   .wakers =
                                                       MAP_OF(struct waker_key, struct waker)};
    CLEANUP(free_p) struct wait *rows = NULL;
    size_t count = 0, first_idle = 0, limit = page_rows(page, WAIT_ROWS);

    if (group_waits(page, &table) < 0 || !(rows = calloc(table.waits.len + 1, sizeof(*rows))))
        return -ENOMEM;
    map_each (struct wait, wait, &table.waits)
        rows[count++] = *wait;
    if (!count)
        return 0;
    qsort(rows, count, sizeof(*rows), compare_waits);
    page_heading(page, "%9s  %-10s  Top waits (function < its caller)", "time", "on");

    /* Threads that never ran come last, but their longest wait is shown: it may be a hang. */
    while (first_idle < count && !rows[first_idle].key.idle)
        first_idle++;
    if (first_idle < count && first_idle >= limit && limit > 1)
        rows[limit - 1] = rows[first_idle];
    for (size_t i = 0; i < MIN(count, limit); i++)
        put_wait(page, &rows[i], table.with_processes);
    return 0;
}
