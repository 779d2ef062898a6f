#include "record/accounts.h"

#include "base/clock.h"
#include "record/cause_names.h"
#include "record/roster.h"

#include <errno.h>
#include <string.h>

struct accounts {
    struct roster roster;
    struct cause_names names;
    struct store_writer *store;
    int64_t start_ns, end_ns; /* of the recording; the end is INT64_MAX until it is known */
    int64_t sweep_ns;
    bool last;
    struct account_counters counters;
};

struct accounts *accounts_new(void)
{
    struct accounts *accounts = calloc(1, sizeof(*accounts));

    if (accounts)
        roster_init(&accounts->roster);
    return accounts;
}

void accounts_free(struct accounts *accounts)
{
    if (!accounts)
        return;
    roster_free(&accounts->roster);
    cause_names_free(&accounts->names);
    free(accounts);
}

void accounts_begin(struct accounts *accounts, struct store_writer *store, int64_t start_ns)
{
    accounts->store = store;
    accounts->start_ns = accounts->sweep_ns = start_ns;
    accounts->end_ns = INT64_MAX;
    accounts->counters = (struct account_counters){0};
    roster_begin(&accounts->roster, store);
    cause_names_free(&accounts->names);
    map_each (struct member *, slot, &accounts->roster.members) {
        struct member *member = *slot;
        member->held = member->waker = (struct kept_stack){0};
        member->is_ongoing = member->has_ongoing_row = false;
    }
}

const struct account_counters *accounts_counters(const struct accounts *accounts)
{
    return &accounts->counters;
}

int accounts_add_process(struct accounts *accounts, const struct identity *identity,
                         const char *command, const char *cgroup, const char *title)
{
    return roster_describe(&accounts->roster, identity, command, cgroup, title);
}

uint32_t accounts_process_row(struct accounts *accounts, const struct process_key *key)
{
    return roster_process_row(&accounts->roster, key);
}

int accounts_title_thread(struct accounts *accounts, const struct identity *identity,
                          const char *title)
{
    return roster_title_thread(&accounts->roster, identity, title);
}

static uint32_t lost_stack(struct accounts *accounts)
{
    struct function_row marker = {.kind = FUNCTION_MARKER, .name = MARKER_LOST};
    struct stack_row row = {.function = store_intern_function(accounts->store, &marker)};

    return store_intern_stack(accounts->store, &row);
}

/* Writes what of the part lies in this recording, under the row's stacks. Returns if any did. */
static bool write_part(struct accounts *accounts, struct member *member,
                       const struct sample_part *part, struct sample_row row)
{
    int64_t from = part->time_ns, weight = part->weight_ns;

    if (part->measured) {
        from = MAX(from, accounts->start_ns);
        weight = MIN(part->time_ns + weight, accounts->end_ns) - from;
        row.flags |= SAMPLE_MEASURED;
    }
    if (weight <= 0 || from < accounts->start_ns || from >= accounts->end_ns)
        return false;
    if (!part->measured && part->level)
        accounts->counters.widest_tick_ns = MAX(accounts->counters.widest_tick_ns, weight);
    row.thread = roster_row(&accounts->roster, member);
    row.state = (enum thread_state)part->state;
    row.time_ns = from - accounts->start_ns;
    row.weight_ns = weight;
    if (!part->measured)
        row.length_us = part->length_us;
    store_add_sample(accounts->store, &row);
    return true;
}

static uint32_t cause_id(struct accounts *accounts, const struct cause_row *cause)
{
    return cause->kind || cause->ending ? store_intern_cause(accounts->store, cause) : 0;
}

/* The row for a part of the wait that a sweep found the thread in, and that has not been seen to
 * end. */
static struct sample_row unfinished_row(struct accounts *accounts, const struct member *member,
                                        int part)
{
    struct sample_row row = {.stack = member->held.stack, .flags = member->held.flags};
    struct cause_row cause = part == 0 ? member->held.cause : (struct cause_row){0};

    if (part == member->open_part) {
        cause.ending = ENDING_UNFINISHED;
    } else if (member->waker.wait == member->held.wait) {
        cause.ending = member->waker.cause.ending;
        cause.outsider = member->waker.cause.outsider;
        row.waker_thread = member->waker.thread;
    }
    row.cause = cause_id(accounts, &cause);
    return row;
}

static int64_t sum(const __s64 ns[STATE_COUNT])
{
    return ns[STATE_CPU] + ns[STATE_RUNQUEUE] + ns[STATE_SLEEP] + ns[STATE_UNINTERRUPTIBLE];
}

static int64_t written_until(const struct member *member)
{
    return member->identity.born_ns + sum(member->written.ns);
}

/*
 * Takes the next `length_ns` of the totals that aren't written yet, and marks it written. A busy
 * thread's ledger is read a moment after the time that was asked for. That moment is left for the
 * next slice, from the longest state, so the sum over slices stays exact.
 */
static void take_slice(struct member *member, const struct totals *totals, int64_t length_ns,
                       int64_t slice[STATE_COUNT])
{
    int64_t excess = -length_ns;

    for (int state = 0; state < STATE_COUNT; state++) {
        slice[state] = MAX(totals->ns[state] - member->written.ns[state], 0);
        excess += slice[state];
    }
    while (excess > 0) {
        int longest = 0;
        for (int state = 1; state < STATE_COUNT; state++)
            longest = slice[state] > slice[longest] ? state : longest;
        int64_t kept_back = MIN(excess, slice[longest]);
        slice[longest] -= kept_back;
        excess -= kept_back;
    }
    for (int state = 0; state < STATE_COUNT; state++)
        member->written.ns[state] += slice[state];
}

static void write_lost_time(struct accounts *accounts, struct member *member,
                            const struct totals *totals, int64_t time_ns)
{
    for (uint32_t state = 0; state < STATE_COUNT; state++) {
        struct sample_part part = {
            .state = (uint8_t)state,
            .time_ns = time_ns,
            .weight_ns = totals->lost_ns[state] - member->written.lost_ns[state],
        };
        if (part.weight_ns > 0 &&
            write_part(accounts, member, &part, (struct sample_row){.stack = lost_stack(accounts)}))
            member->written.lost_ns[state] = totals->lost_ns[state];
    }
}

static void write_slice(struct accounts *accounts, struct member *member,
                        const struct totals *totals, int64_t until_ns)
{
    struct ledger_row row = {0};

    if (written_until(member) < accounts->start_ns)
        take_slice(member, totals, accounts->start_ns - written_until(member), row.ns);

    int64_t from = written_until(member);
    write_lost_time(accounts, member, totals, MAX(MIN(from, until_ns - 1), accounts->start_ns));
    if (until_ns <= from)
        return;
    take_slice(member, totals, until_ns - from, row.ns);
    row.thread = roster_row(&accounts->roster, member);
    row.start_ns = from - accounts->start_ns;
    row.switches = MAX(totals->switches - member->written.switches, 0);
    member->written.switches += row.switches;
    store_add_ledger(accounts->store, &row);
}

int accounts_add_ledger(struct accounts *accounts, const struct ledger_record *record)
{
    struct member *member = roster_enter(&accounts->roster, &record->identity);
    struct totals totals = record->totals;

    if (!member)
        return -ENOMEM;
    if (member->ended)
        return 0;
    totals.ns[record->state % STATE_COUNT] += MAX(record->open_ns, 0);

    int64_t read_at = record->identity.born_ns + sum(totals.ns);
    int64_t until = MIN(read_at, record->ended ? accounts->end_ns : accounts->sweep_ns);
    write_slice(accounts, member, &totals, until);
    member->ended = record->ended && until == read_at;
    member->absences = 0;

    if (!member->is_ongoing)
        return 0;
    if (record->ended && record->wait == member->held.wait && record->state != STATE_CPU) {
        /* It has left the target in the middle of the wait, so no sample will come. */
        member->ongoing[member->open_part].weight_ns =
            read_at - member->ongoing[member->open_part].time_ns;
        for (int i = 0; i < SAMPLE_PARTS; i++)
            write_part(accounts, member, &member->ongoing[i], unfinished_row(accounts, member, i));
    }
    member->is_ongoing =
        !record->ended && record->wait == member->held.wait && record->state != STATE_CPU;
    member->ongoing_changed = true;
    return 0;
}

/* Fills in the ending and the thread's row. */
static int blame_task(struct accounts *accounts, const struct identity *task,
                      struct kept_stack *out)
{
    char name[COMM_SIZE + 1] = "";

    if (!task->id) {
        memcpy(name, task->name, COMM_SIZE);
        out->cause.ending = ENDING_OUTSIDER;
        out->cause.outsider =
            cause_names_keep(&accounts->names, OBJECT_NONE, task->tid ? name : UNSEEN_TASK, 0);
        return 0;
    }

    /* What is known of it may be fresher. */
    struct member *member =
        roster_find(&accounts->roster, task->id) ?: roster_enter(&accounts->roster, task);
    if (!member)
        return -ENOMEM;
    out->cause.ending = ENDING_THREAD;
    out->thread = roster_row(&accounts->roster, member);
    return 0;
}

static int64_t part_length_ns(const struct sample_part *part)
{
    return part->measured ? part->weight_ns : part->length_us * NS_PER_US;
}

static struct kept_stack keep(struct accounts *accounts, const struct sample_record *record,
                              const struct named_stack *stack)
{
    struct kept_stack kept = {
        .wait = record->wait, .stack = stack->id, .flags = stack->sample_flags};

    kept.cause.kind = stack->object_kind;
    /* A child's pid is new each time, and the thread that ends the wait says which it was. */
    if (stack->object_kind == OBJECT_CHILD)
        kept.cause.object = "child";
    else if (stack->object_kind)
        kept.cause.object = cause_names_keep(
            &accounts->names, stack->object_kind, stack->object,
            record->purpose == PURPOSE_ONGOING ? INT64_MAX : part_length_ns(&record->parts[0]));
    return kept;
}

/* Returns how many rows it wrote. */
static int write_blamed(struct accounts *accounts, struct member *member,
                        const struct sample_part *part, const struct kept_stack *own,
                        const struct kept_stack *blamed)
{
    bool blocked = part->state >= STATE_SLEEP;
    struct cause_row cause = blamed->cause;
    struct sample_row row = {.stack = own->stack,
                             .flags = own->flags,
                             .waker = blamed->stack,
                             .waker_thread = blamed->thread};

    if (part->weight_ns <= 0)
        return 0;
    cause.kind = blocked ? own->cause.kind : OBJECT_NONE;
    cause.object = blocked ? own->cause.object : NULL;
    row.cause = cause_id(accounts, &cause);
    return write_part(accounts, member, part, row);
}

/* When in the wait it was throttled isn't known, so that part is put first. */
static int write_queued(struct accounts *accounts, struct member *member,
                        const struct sample_record *record, const struct kept_stack *own,
                        const struct kept_stack *holder)
{
    static const struct kept_stack quota = {.cause.ending = ENDING_THROTTLED};
    struct sample_part throttled = record->parts[1], rest = record->parts[1];
    int64_t whole_ns = part_length_ns(&rest),
            throttled_ns = MIN(record->queue.throttled_ns, whole_ns);

    if (throttled_ns <= 0)
        return write_blamed(accounts, member, &rest, own, holder);
    throttled.weight_ns = (int64_t)((__int128)rest.weight_ns * throttled_ns / whole_ns);
    throttled.length_us = (uint32_t)((throttled_ns + NS_PER_US - 1) / NS_PER_US);
    rest.time_ns += throttled_ns;
    rest.weight_ns -= throttled.weight_ns;
    rest.length_us -= throttled.length_us;
    return write_blamed(accounts, member, &throttled, own, &quota) +
           write_blamed(accounts, member, &rest, own, holder);
}

static void write_sample(struct accounts *accounts, struct member *member,
                         const struct sample_record *record, const struct named_stack *stack,
                         const struct kept_stack *holder)
{
    static const struct kept_stack nobody;
    bool held = record->wait && member->held.wait == record->wait;
    bool woken = record->wait && member->waker.wait == record->wait;
    struct kept_stack own = stack->present ? keep(accounts, record, stack)
                            : held         ? member->held
                                           : (struct kept_stack){.stack = lost_stack(accounts)};
    int rows =
        write_blamed(accounts, member, &record->parts[0], &own, woken ? &member->waker : &nobody) +
        write_queued(accounts, member, record, &own, holder);

    if (!stack->present && !held)
        accounts->counters.lost_samples += rows;
    if (record->wait) {
        member->finished_wait = record->wait;
        member->is_ongoing = member->is_ongoing && member->held.wait > record->wait;
    }
}

static void keep_stack(struct accounts *accounts, struct member *member,
                       const struct sample_record *record, const struct named_stack *stack)
{
    bool ongoing = record->purpose == PURPOSE_ONGOING;

    /* A sweep's record can arrive after the wait's own. */
    if (ongoing && (record->wait <= member->finished_wait || member->ended))
        return;
    if (stack->present) {
        member->held = keep(accounts, record, stack);
    } else if (member->held.wait != record->wait) {
        member->held = (struct kept_stack){.wait = record->wait, .stack = lost_stack(accounts)};
        accounts->counters.lost_samples++;
    }
    member->is_ongoing = member->ongoing_changed = ongoing;
    member->open_part = record->open_part != 0;
    for (int i = 0; i < SAMPLE_PARTS; i++)
        member->ongoing[i] = record->parts[i];
}

static int keep_waker(struct accounts *accounts, const struct sample_record *record,
                      const struct named_stack *stack)
{
    struct kept_stack waker = {
        .wait = record->wait, .stack = stack->id, .cause.ending = stack->ending};

    if (stack->ending == ENDING_THREAD && blame_task(accounts, &record->identity, &waker) < 0)
        return -ENOMEM;

    struct member *sleeper = roster_enter(&accounts->roster, &record->sleeper);
    if (!sleeper)
        return -ENOMEM;
    sleeper->waker = waker;
    return 0;
}

int accounts_add_sample(struct accounts *accounts, const struct sample_record *record,
                        const struct named_stack *stack)
{
    if (record->purpose == PURPOSE_WAKER)
        return stack->present ? keep_waker(accounts, record, stack) : 0;

    struct kept_stack holder = {0};
    if (record->purpose == PURPOSE_SAMPLE && record->parts[1].weight_ns) {
        if (record->queue.holder == HOLDER_IDLE)
            holder.cause.ending = ENDING_IDLE_CPU;
        else if (record->queue.holder == HOLDER_TASK &&
                 record->queue.task.id != record->identity.id &&
                 blame_task(accounts, &record->queue.task, &holder) < 0)
            return -ENOMEM;
    }

    struct member *member = roster_enter(&accounts->roster, &record->identity);
    if (!member)
        return -ENOMEM;
    if (record->purpose == PURPOSE_SAMPLE)
        write_sample(accounts, member, record, stack, &holder);
    else
        keep_stack(accounts, member, record, stack);
    return 0;
}

void accounts_sweep(struct accounts *accounts, int64_t time_ns, bool closing)
{
    accounts->sweep_ns = time_ns;
    if (closing)
        accounts->end_ns = time_ns;
}

static void close_ongoing(struct accounts *accounts, struct member *member)
{
    for (int i = 0; i <= member->open_part; i++) {
        struct sample_part part = member->ongoing[i];
        if (i == member->open_part)
            part.weight_ns = accounts->end_ns - part.time_ns;
        write_part(accounts, member, &part, unfinished_row(accounts, member, i));
    }
    member->is_ongoing = false;
}

static void update_ongoing_row(struct accounts *accounts, struct member *member)
{
    const struct sample_part *open = &member->ongoing[member->open_part];

    if (member->is_ongoing && member->ongoing_changed) {
        struct ongoing_row row = {
            .thread = roster_row(&accounts->roster, member),
            .state = (enum thread_state)open->state,
            .wait_ns = MAX(open->time_ns - accounts->start_ns, 0),
            .ledger_ns = MAX(written_until(member) - accounts->start_ns, 0),
            .flags = member->held.flags | SAMPLE_MEASURED,
            .stack = member->held.stack,
            .cause = unfinished_row(accounts, member, member->open_part).cause,
        };
        store_set_ongoing(accounts->store, &row);
    } else if (!member->is_ongoing && member->has_ongoing_row) {
        store_clear_ongoing(accounts->store, member->row);
    }
    member->has_ongoing_row = member->is_ongoing;
    member->ongoing_changed = false;
}

/* Returns whether to forget the thread. */
static bool settle_member(void *value, void *context)
{
    struct accounts *accounts = context;
    struct member *member = value;
    bool closing = accounts->end_ns != INT64_MAX;

    if (closing && member->is_ongoing)
        close_ongoing(accounts, member);
    update_ongoing_row(accounts, member);

    /* An ended thread stays for a sweep more, to absorb a reading that was taken before its end. */
    if (member->ended)
        return member->absences++ > 0;
    if (!closing || written_until(member) >= accounts->end_ns)
        return false;
    /* A thread that is exiting escapes the sweep, and its last ledger may be yet to come. */
    if (member->absences++ == 0 && !accounts->last)
        return false;
    accounts->counters.lost_ledgers++;
    return true;
}

void accounts_settle(struct accounts *accounts, bool last)
{
    accounts->last = last;
    roster_remove_if(&accounts->roster, settle_member, accounts);
}
