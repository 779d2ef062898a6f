#include "record/census.h"

#include "base/clock.h"
#include "base/map.h"

#include <errno.h>

/* Of one CPU, in thousandths, at the default frequency. A higher one raises both in proportion. */
#define CENSUS_BUDGET 10
#define NAMING_BUDGET 5
#define DEFAULT_HZ 99
/* A round stops after this much CPU time, and the next goes on from there. */
#define ROUND_NS (2 * NS_PER_MS)
#define LONGEST_REST_NS NS_PER_S
/* A pace that followed the cost closely would keep step with bursts of tasks, and count them low.
 */
#define COST_SMOOTHING 32
#define COST_SURGE 4
/* A process that has had no tasks for the first of these is looked at as seldom as the second. */
#define EMPTY_AFTER_NS NS_PER_S
#define EMPTY_REST_NS (100 * NS_PER_MS)
#define LASTING_REST_NS (500 * NS_PER_MS)
#define LASTING_AFTER_NS (5 * NS_PER_S)
/* A round that is later than the first of these was held up; the second is worth a warning. */
#define STALL_NS (100 * NS_PER_MS)
#define LONG_STALL_NS NS_PER_S

struct watched_process {
    struct identity identity;
    clockid_t clock;
    int64_t cpu_ns;         /* by that clock, just before its last census */
    int64_t from_ns, to_ns; /* the time that `held` stands for; the next census starts there */
    int64_t occupied_ns;    /* when it last had tasks, or was first seen */
    int64_t stalled_ns;     /* the censuses' own figure, at `to_ns` */
    bool has_had_tasks;
    bool was_empty; /* at `to_ns`; so is a process that has just begun */
    uint32_t reads; /* how many times `held` was found to be true; 0 if it is no guide */
    struct batch held;
};

struct censuses {
    struct capture *capture;
    struct stacks *stacks;
    const struct warner *warner; /* NULL once it has been used */
    struct census census;
    uint32_t frequency_hz;

    ARRAY(struct watched_process) watched;
    struct map keys; /* of those */
    size_t next;
    struct watched_process *current;
    int64_t due_ns, cost_ns;
    int64_t stalled_ns;     /* by how much rounds have been held up, in all */
    int64_t naming_paid_ns; /* until when the budget for naming has been spent */
};

static int add_entry(struct batch *batch, const struct process_key *process,
                     const struct task *task, uint32_t unread)
{
    size_t depth = task->stack ? task->stack->frames.len : 0;
    struct task_entry *entry =
        batch_add(batch, ENTRY_TASK, sizeof(*entry) + raw_stack_size(depth, 0));

    if (!entry)
        return -ENOMEM;
    struct raw_stack *raw = (struct raw_stack *)(entry + 1);
    *entry = (struct task_entry){entry->entry, *process, *task, .unread = unread};
    entry->task.stack = NULL;
    *raw = (struct raw_stack){.taken_ns = monotonic_ns(), .complete = true, .stop = STOP_TOO_DEEP};
    if (task->stack)
        stacks_fill(raw, task->stack);
    raw_stack_hold(raw);
    return 0;
}

static int add_found(struct census *census, const struct task *task)
{
    struct watched_process *watched = ((struct censuses *)census->context)->current;

    return add_entry(&watched->held, &watched->identity.process, task, 0);
}

struct censuses *censuses_new(struct capture *capture, struct stacks *stacks,
                              const struct warner *warner, uint32_t frequency_hz)
{
    struct censuses *censuses = calloc(1, sizeof(*censuses));
    void *scratch = malloc(CENSUS_SCRATCH_SIZE); /* its pages cost nothing until they are used */

    if (!censuses || !scratch) {
        free(censuses);
        free(scratch);
        return NULL;
    }
    *censuses = (struct censuses){
        .capture = capture,
        .stacks = stacks,
        .warner = warner,
        .census = {.scratch = scratch,
                   .random = (uint64_t)monotonic_ns(),
                   .add = add_found,
                   .context = censuses},
        .frequency_hz = frequency_hz,
        .keys = MAP_OF(struct process_key, char),
        .due_ns = INT64_MAX,
    };
    return censuses;
}

void censuses_free(struct censuses *censuses)
{
    if (!censuses)
        return;
    array_each (watched, &censuses->watched)
        batch_free(&watched->held);
    array_free(&censuses->watched);
    map_free(&censuses->keys);
    free(censuses->census.scratch);
    free(censuses);
}

static int64_t period_ns(const struct censuses *censuses)
{
    return 2 * NS_PER_S / censuses->frequency_hz;
}

/* How long it takes to earn this much CPU time. */
static int64_t earning_ns(const struct censuses *censuses, int64_t cost_ns, int64_t budget)
{
    return cost_ns * 1000 / MIN(budget * MAX(censuses->frequency_hz, DEFAULT_HZ) / DEFAULT_HZ, 250);
}

int censuses_watch(struct censuses *censuses, const struct identity *identity)
{
    if (!censuses->frequency_hz || !identity->id || map_get(&censuses->keys, &identity->process))
        return 0;

    const struct image *image = stacks_live_image(censuses->stacks, identity);
    int64_t asked_ns = capture_now(censuses->capture);
    struct watched_process watched = {.identity = *identity,
                                      .was_empty = identity->creator_tid != 0};
    if (!image || !dispatch_may_have_tasks(stacks_runtimes(censuses->stacks), image) ||
        clock_getcpuclockid((pid_t)identity->process.pid, &watched.clock) != 0)
        return 0;
    /* Recognising a runtime can take long, and a new process had no tasks before that. */
    watched.to_ns = watched.occupied_ns =
        watched.was_empty ? capture_now(censuses->capture) : asked_ns;
    watched.stalled_ns = censuses->stalled_ns;
    censuses->due_ns =
        MIN(censuses->due_ns,
            monotonic_ns() +
                MAX(period_ns(censuses), earning_ns(censuses, censuses->cost_ns, CENSUS_BUDGET)));
    return map_put(&censuses->keys, &identity->process, NULL)
               ? array_add(&censuses->watched, watched)
               : -ENOMEM;
}

int censuses_name_running(struct censuses *censuses, const struct identity *identity,
                          const struct snapshot *snapshot, struct batch *out)
{
    struct census *census = &censuses->census;
    struct task task = {0};
    int64_t spent_ns = census->probe.spent_ns, now = monotonic_ns();

    census->is_over_budget = censuses->naming_paid_ns > now + LONGEST_REST_NS;

    int found = dispatch_running_task(stacks_runtimes(censuses->stacks), census, snapshot, &task);
    censuses->naming_paid_ns =
        MAX(censuses->naming_paid_ns, now) +
        earning_ns(censuses, census->probe.spent_ns - spent_ns, NAMING_BUDGET);
    return found > 0 ? add_entry(out, &identity->process, &task, 0) : found;
}

int64_t censuses_due_ns(const struct censuses *censuses)
{
    return censuses->due_ns;
}

static int release(struct watched_process *watched, struct batch *out)
{
    for (const struct entry *entry = NULL; (entry = batch_next(&watched->held, entry));) {
        struct task_entry *task = (struct task_entry *)entry;

        task->from_ns = watched->from_ns;
        task->to_ns = watched->to_ns;
        task->reads = MAX(watched->reads, 1);
    }
    if (watched->held.bytes.len)
        watched->reads = 0;

    int result = batch_move(out, &watched->held);
    batch_free(&watched->held);
    return result;
}

int censuses_flush(struct censuses *censuses, struct batch *out)
{
    array_each (watched, &censuses->watched)
        if (release(watched, out) < 0)
            return -ENOMEM;
    return 0;
}

/* How long to leave a process alone. */
static int64_t rest_ns(const struct watched_process *watched)
{
    int64_t empty_ns = watched->to_ns - watched->occupied_ns;

    if (empty_ns < EMPTY_AFTER_NS)
        return 0;
    return empty_ns < LASTING_AFTER_NS || watched->has_had_tasks ? EMPTY_REST_NS : LASTING_REST_NS;
}

/* Where the time starts that a census, taken `now`, stands for. */
static int64_t start_of_census(struct censuses *censuses, const struct watched_process *watched,
                               int64_t now)
{
    int64_t stalled_ns = MIN(censuses->stalled_ns - watched->stalled_ns, now - watched->to_ns);
    /* Nothing says when in a stall the tasks began, so they get none of it. */
    int64_t unseen_ns = watched->was_empty ? stalled_ns : 0, from_ns = watched->to_ns + unseen_ns;

    if (unseen_ns >= LONG_STALL_NS && censuses->census.has_tasks)
        warn_user(TAKE(censuses->warner),
                  "the tasks of process %u began while dwell was held up for %.1f s, so task time "
                  "lacks up to that much of each",
                  watched->identity.process.pid, (double)unseen_ns / NS_PER_S);
    /* Tasks that are found after a long rest began, on average, in the middle of it. */
    return rest_ns(watched) ? (from_ns + now) / 2 : from_ns;
}

/* Returns 1 if the process has gone. */
static int count_tasks(struct censuses *censuses, struct watched_process *watched,
                       struct batch *out)
{
    struct census *census = &censuses->census;
    int64_t now = capture_now(censuses->capture);

    if (now <= watched->to_ns + rest_ns(watched) / 2)
        return 0;

    /* Tasks change only when their process runs. */
    int64_t cpu_ns = clock_ns(watched->clock);
    if (cpu_ns && cpu_ns == watched->cpu_ns && watched->reads) {
        watched->occupied_ns = watched->held.bytes.len ? now : watched->occupied_ns;
        watched->to_ns = now;
        watched->stalled_ns = censuses->stalled_ns;
        watched->reads++;
        return 0;
    }

    const struct image *image =
        cpu_ns ? stacks_live_image(censuses->stacks, &watched->identity) : NULL;
    if (release(watched, out) < 0)
        return -ENOMEM;
    if (!image)
        return 1;
    censuses->current = watched;
    census->has_tasks = census->is_partial = census->is_over_budget = false;
    census->is_still = cpu_ns == watched->cpu_ns;
    census->unread = 0;

    int result = dispatch_list_tasks(stacks_runtimes(censuses->stacks), image, census);
    if (result == 0 && census->unread)
        result = add_entry(&watched->held, &watched->identity.process, &(struct task){0},
                           (uint32_t)census->unread);
    watched->from_ns = start_of_census(censuses, watched, now);
    watched->to_ns = now;
    watched->stalled_ns = censuses->stalled_ns;
    watched->was_empty = !census->has_tasks;
    watched->cpu_ns = cpu_ns;
    watched->reads = !census->is_partial && !census->unread;
    watched->occupied_ns = census->has_tasks ? now : watched->occupied_ns;
    watched->has_had_tasks |= census->has_tasks;
    return result;
}

static int64_t spent_ns(const struct censuses *censuses)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID) + censuses->census.probe.spent_ns;
}

/* A program's own timers would keep step with a fixed interval. */
static void plan_round(struct censuses *censuses, int64_t cost_ns)
{
    int64_t wait_ns = LASTING_REST_NS;

    /* Listing a great many tasks for the first time is dear, and isn't done again. */
    cost_ns = MIN(cost_ns, MAX(ROUND_NS, COST_SURGE * censuses->cost_ns));
    censuses->cost_ns += (cost_ns - censuses->cost_ns) / COST_SMOOTHING;
    array_each (watched, &censuses->watched)
        wait_ns = MIN(wait_ns, rest_ns(watched));
    wait_ns = MAX(MAX(wait_ns, period_ns(censuses)),
                  earning_ns(censuses, censuses->cost_ns, CENSUS_BUDGET));
    wait_ns = wait_ns / 2 + (int64_t)(random_next(&censuses->census.random) % (uint64_t)wait_ns);
    censuses->due_ns = censuses->watched.len ? monotonic_ns() + wait_ns : INT64_MAX;
}

int censuses_take(struct censuses *censuses, struct batch *out)
{
    int64_t before = spent_ns(censuses);
    int64_t late_ns = monotonic_ns() - censuses->due_ns;

    if (!censuses->watched.len)
        return 0;
    censuses->stalled_ns += late_ns > STALL_NS ? late_ns : 0;
    for (size_t left = censuses->watched.len; left && spent_ns(censuses) - before < ROUND_NS;
         left--) {
        struct watched_process *watched =
            &censuses->watched.items[censuses->next %= censuses->watched.len];
        int result = count_tasks(censuses, watched, out);

        if (result < 0)
            return result;
        if (result == 0) {
            censuses->next++;
            continue;
        }
        map_remove(&censuses->keys, &watched->identity.process);
        *watched = censuses->watched.items[--censuses->watched.len];
    }
    plan_round(censuses, spent_ns(censuses) - before);
    return 0;
}
