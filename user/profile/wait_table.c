#include "profile/wait_table.h"

#include "profile/loader.h"

#include <errno.h>
#include <string.h>

#define WAKER_CHAIN_LENGTH 3
/* A lone thread is taken to be idle if it spends this much of its life looking for work. */
#define IDLE_SHARE 0.9

/* A tally, under its group. What it is `by` is put in the order that its sums need. */
struct filed_tally {
    uint32_t group, kind;
    uint32_t by[1 + WAKER_CHAIN_LENGTH];
    struct wait_tally tally;
};

struct table_maker {
    const struct profile *profile;
    const struct call_site *sites;
    struct wait_table *table;
    struct map groups; /* a site to its index, plus 1 */
    uint32_t *by_node; /* likewise, twice for each node: for threads that ran, and never ran */
    ARRAY(struct filed_tally) tallies;
};

static void maker_free(struct table_maker *maker)
{
    map_free(&maker->groups);
    free(maker->by_node);
    array_free(&maker->tallies);
}

void wait_table_free(struct wait_table *table)
{
    array_free(&table->groups);
    array_free(&table->longest);
}

static const struct profile_frame *frame_of(const struct profile *profile, uint32_t node)
{
    return &profile->frames.items[profile->nodes.items[node].frame];
}

/* A script's frames may be its libraries', and the program is better known by its own. */
static enum frame_rank best_rank(const struct table_maker *maker, const struct call_site *site)
{
    enum frame_rank best = RANK_NONE;

    for (uint32_t node = site->own; site->level == LEVEL_SCRIPT && node != PROFILE_ROOT;
         node = site_caller(maker->profile, maker->sites, node))
        best = MAX(best, frame_rank(maker->profile, frame_of(maker->profile, node)));
    return best;
}

/* Sets `call` to the outermost frame that it passed over before the first. */
static struct site_chain chain_of(const struct table_maker *maker, const struct call_site *site,
                                  uint32_t from, size_t length, uint32_t *call)
{
    const struct profile *profile = maker->profile;
    enum frame_rank least = best_rank(maker, site);
    struct site_chain chain;
    size_t used = 0;

    memset(&chain, 0xff, sizeof(chain));
    *call = site->call ? profile->nodes.items[site->call].frame : PROFILE_NONE;
    for (uint32_t node = from; node != PROFILE_ROOT && used < length;
         node = site_caller(profile, maker->sites, node)) {
        const struct profile_frame *frame = frame_of(profile, node);

        /* Every wake-up passes through the same few functions, which say nothing of its cause. */
        if (site->waker && frame->kind == FRAME_KERNEL && strstr(frame->name, "wake"))
            continue;
        if (frame_rank(profile, frame) >= least)
            chain.frames[used++] = profile->nodes.items[node].frame;
        else if (!used)
            *call = profile->nodes.items[node].frame;
    }
    return chain;
}

static struct wait_site site_of(const struct table_maker *maker, uint32_t index, bool never_ran)
{
    const struct profile_node *node = &maker->profile->nodes.items[index];
    const struct call_site *site = &maker->sites[index];
    struct wait_site key = {.process = site->root,
                            .runnable = node->state == STATE_RUNQUEUE,
                            .wait_class = node->wait_class,
                            .never_ran = never_ran};

    key.chain = chain_of(maker, site, key.runnable ? site->named ?: site->own : site->own,
                         key.runnable ? 1 : SITE_CHAIN_LENGTH, &key.call);
    /* A thread is preempted anywhere, so the exact place would only split the row. */
    if (key.runnable)
        key.call = PROFILE_NONE;
    return key;
}

/* NULL without memory. */
static struct wait_group *group_of(struct table_maker *maker, uint32_t node, bool never_ran)
{
    uint32_t *known = &maker->by_node[2 * (size_t)node + never_ran];

    if (!*known) {
        struct wait_group group = {.site = site_of(maker, node, never_ran), .idle = never_ran};
        uint32_t *index = map_put(&maker->groups, &group.site, NULL);

        if (!index || (!*index && array_add(&maker->table->groups, group) < 0))
            return NULL;
        *known = *index = *index ?: (uint32_t)maker->table->groups.len;
    }
    return &maker->table->groups.items[*known - 1];
}

static int file_tally(struct table_maker *maker, const struct tally_key *key,
                      const struct wait_tally *tally)
{
    const struct wait_group *group = group_of(maker, key->node, key->never_ran);

    if (!group)
        return -ENOMEM;

    struct filed_tally filed = {(uint32_t)(group - maker->table->groups.items),
                                key->kind,
                                {key->by[0], key->by[1], key->by[2]},
                                *tally};
    if (key->kind == TALLY_CAUSE) {
        /* Many threads in one function are one cause. */
        bool known = key->by[2] != PROFILE_NONE;
        uint32_t by[] = {key->by[2], known ? 0 : key->by[0], key->by[0], key->by[1]};

        memcpy(filed.by, by, sizeof(by));
    } else if (key->kind == TALLY_WAKER) {
        const struct call_site *site = &maker->sites[key->by[0]];
        uint32_t call;
        struct site_chain chain = chain_of(maker, site, site->own, WAKER_CHAIN_LENGTH, &call);

        filed.by[0] = maker->profile->nodes.items[site->waker].frame;
        memcpy(filed.by + 1, chain.frames, WAKER_CHAIN_LENGTH * sizeof(*chain.frames));
    }
    return array_add(&maker->tallies, filed);
}

static int compare_tallies(const void *a, const void *b)
{
    const struct filed_tally *left = a, *right = b;
    int order = COMPARE(left->group, right->group) ?: COMPARE(left->kind, right->kind);

    for (size_t i = 0; !order && i < COUNT_OF(left->by); i++)
        order = COMPARE(left->by[i], right->by[i]);
    /* They come in a hash table's order, which differs from run to run. */
    return order ?: COMPARE(left->tally.longest_ns, right->tally.longest_ns)
                 ?: COMPARE(left->tally.count, right->tally.count);
}

static void add_lengths(struct wait_group *group, const struct filed_tally *run, size_t count)
{
    double below = 0;

    for (size_t i = 0; i < count; i++) {
        group->ns += run[i].tally.ns;
        group->count += run[i].tally.count;
        group->estimated |= run[i].tally.estimated;
        group->longest_ns = MAX(group->longest_ns, run[i].tally.longest_ns);
    }
    for (size_t i = 0; i < count; i++) {
        if (below < 0.5 * group->count)
            group->median_ns = run[i].tally.longest_ns;
        if (below < 0.99 * group->count)
            group->p99_ns = run[i].tally.longest_ns;
        below += run[i].tally.count;
    }
}

/* Threads that mostly wait for each other are taking turns, not waiting for work. */
static void judge_idle(const struct table_maker *maker, struct wait_group *group,
                       const struct filed_tally *run, size_t count)
{
    int64_t ns = 0, life_ns = maker->profile->duration_ns / 2;

    for (size_t i = 0; i < count; i++) {
        size_t place = COUNT_BEFORE(at, count, run[at].by[0] < run[i].by[1]);

        ns += place < count && run[place].by[0] == run[i].by[1] ? 0 : run[i].tally.ns;
        life_ns = MAX(life_ns, run[i].tally.longest_ns);
    }
    bool several = run[0].by[0] != run[count - 1].by[0];
    group->idle |= ns > group->ns / 2 && (several || (double)ns >= IDLE_SHARE * (double)life_ns);
}

static void rank_part(struct wait_part parts[WAIT_PARTS], struct wait_part part)
{
    for (size_t rank = 0; rank < WAIT_PARTS; rank++) {
        struct wait_part lesser = parts[rank];

        if (part.ns > lesser.ns) {
            parts[rank] = part;
            part = lesser;
        }
    }
}

static void add_parts(struct wait_part parts[WAIT_PARTS], const struct filed_tally *run,
                      size_t count)
{
    size_t compared = run->kind == TALLY_CAUSE ? 2 * sizeof(*run->by) : sizeof(run->by);

    for (size_t first = 0, end; first < count; first = end) {
        const struct filed_tally *most = &run[first];
        struct wait_part part = {0};
        bool several = false;

        for (end = first; end < count && memcmp(run[end].by, run[first].by, compared) == 0; end++) {
            part.ns += run[end].tally.ns;
            several |= run[end].by[3] != run[first].by[3];
            most = run[end].tally.ns > most->tally.ns ? &run[end] : most;
        }
        if (run->kind == TALLY_OBJECT) {
            part.object = most->by[0];
        } else if (run->kind == TALLY_CAUSE) {
            part.cause = (struct wait_cause){most->by[2], most->by[3], most->by[0], several};
        } else {
            part.waker.frame = most->by[0];
            memset(&part.waker.chain, 0xff, sizeof(part.waker.chain));
            memcpy(part.waker.chain.frames, most->by + 1, WAKER_CHAIN_LENGTH * sizeof(*most->by));
        }
        rank_part(parts, part);
    }
}

static void add_up_tallies(struct table_maker *maker)
{
    const struct filed_tally *all = maker->tallies.items;

    array_sort(&maker->tallies, compare_tallies);
    for (size_t first = 0, count; first < maker->tallies.len; first += count) {
        const struct filed_tally *run = &all[first];
        struct wait_group *group = &maker->table->groups.items[run->group];

        for (count = 1; first + count < maker->tallies.len && run[count].group == run->group &&
                        run[count].kind == run->kind;)
            count++;
        if (run->kind == TALLY_LENGTH)
            add_lengths(group, run, count);
        else if (run->kind == TALLY_THREAD)
            judge_idle(maker, group, run, count);
        else
            add_parts(run->kind == TALLY_OBJECT  ? group->objects
                      : run->kind == TALLY_CAUSE ? group->causes
                                                 : group->wakers,
                      run, count);
    }
}

static int list_longest(struct table_maker *maker)
{
    map_each (struct long_waits, kept, &maker->profile->loader->tallies.longest) {
        for (size_t i = 0; i < LONGEST_KEPT && kept->all[i].length_ns; i++) {
            const struct long_wait *wait = &kept->all[i];
            const struct wait_group *group = group_of(maker, wait->node, wait->never_ran);

            if (!group)
                return -ENOMEM;

            /* It only waits for all the rest to be done. */
            bool oversees =
                (group->site.wait_class == WAIT_JOIN || group->site.wait_class == WAIT_CHILD) &&
                (double)wait->length_ns >= IDLE_SHARE * (double)maker->profile->duration_ns;
            struct listed_wait listed = {*wait, group->site, group->idle || oversees};
            if (array_add(&maker->table->longest, listed) < 0)
                return -ENOMEM;
        }
    }
    return 0;
}

static int compare_groups(const void *a, const void *b)
{
    const struct wait_group *left = a, *right = b;

    return COMPARE(left->idle + left->site.never_ran, right->idle + right->site.never_ran)
               ?: COMPARE(right->ns, left->ns) ?: memcmp(&left->site, &right->site, sizeof(left->site));
}

static int compare_listed(const void *a, const void *b)
{
    const struct listed_wait *left = a, *right = b;

    return COMPARE(left->idle + left->site.never_ran, right->idle + right->site.never_ran)
               ?: COMPARE(right->wait.length_ns, left->wait.length_ns)
               ?: COMPARE(left->wait.time_ns, right->wait.time_ns)
               ?: COMPARE(left->wait.tid, right->wait.tid);
}

int wait_table_make(const struct profile *profile, const struct call_site *sites,
                    struct wait_table *table)
{
    CLEANUP(maker_free) struct table_maker maker = {
        profile, sites, table, MAP_OF(struct wait_site, uint32_t),
        .by_node = calloc(2 * profile->nodes.len, sizeof(uint32_t))};
    const struct map *sums = &profile->loader->tallies.sums;

    if (!maker.by_node)
        return -ENOMEM;
    map_each (struct wait_tally, tally, sums)
        if (file_tally(&maker, map_key(sums, tally), tally) < 0)
            return -ENOMEM;
    add_up_tallies(&maker);
    if (list_longest(&maker) < 0)
        return -ENOMEM;
    array_sort(&table->groups, compare_groups);
    array_sort(&table->longest, compare_listed);
    return 0;
}

const char *wait_site_class(const struct wait_site *site)
{
    if (site->runnable)
        return state_name(STATE_RUNQUEUE);
    return site->wait_class == WAIT_NONE ? "several" : wait_class_name(site->wait_class);
}
