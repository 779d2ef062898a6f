#include "record/scribe.h"

#include "base/child.h"
#include "base/clock.h"
#include "base/strtab.h"
#include "base/wall_clock.h"
#include "record/losses.h"
#include "record/task_book.h"

#include <errno.h>
#include <sys/utsname.h>

#define MAX_FORESEEN 1024
/* 13 MB. A program that keeps compiling new functions has no end of stacks. */
#define MAX_REMEMBERED_STACKS 350000

struct scribe {
    struct scribe_options options;
    struct warner user_warner;
    struct warner warner;   /* also puts the warning in the recording */
    struct strtab standing; /* warnings from before the start, which hold for every recording */
    struct namer *namer;
    struct accounts *accounts;
    struct task_book tasks;
    struct scribe_counters counters;
    int64_t started_unix_ns; /* when the clock was at 0, by the present date */
    struct wall_clock wall_clock;

    struct store_writer *store;
    int64_t start_ns, own_cpu_before_ns, lost_before;
    struct capture_counters counters_before;

    struct sweep_entry sweep;
    /* What arrives during a closing sweep may reach past its time, into the next recording. */
    struct batch straddling;
};

DEFINE_CLEANUP(struct scribe, scribe_free)

static void note(void *context, const char *text)
{
    struct scribe *scribe = context;

    if (!scribe->started_unix_ns) {
        (void)strtab_add(&scribe->standing, text);
        return;
    }
    warn_user(&scribe->user_warner, "%s", text);
    if (scribe->store)
        store_add_note(scribe->store, text);
}

static void begin_recording(struct scribe *scribe, struct store_writer *store, int64_t start_ns)
{
    const struct scribe_options *options = &scribe->options;
    struct utsname system = {0};

    scribe->store = store;
    scribe->start_ns = start_ns;
    accounts_begin(scribe->accounts, store, start_ns);
    namer_begin(scribe->namer, store);
    task_book_begin(&scribe->tasks, scribe->namer, scribe->accounts, store, start_ns);
    for (size_t i = 0; i < strtab_len(&scribe->standing); i++)
        store_add_note(store, strtab_get(&scribe->standing, (int)i));
    uname(&system);
    store_set_number(store, META_STARTED, scribe->started_unix_ns + start_ns);
    store_set_number(store, META_FREQUENCY, options->frequency_hz);
    store_set_number(store, META_CPUS, sysconf(_SC_NPROCESSORS_ONLN));
    store_set_number(store, META_WAKERS, options->wakers);
    store_set_text(store, META_TARGET, options->target);
    store_set_text(store, META_HOST, system.nodename);
    store_set_text(store, META_KERNEL, system.release);
    store_set_text(store, META_HOOK, hook_name(options->hook));
    store_set_text(store, META_WRITER, DWELL_VERSION);
}

int scribe_new(const struct warner *warner, struct scribe **out)
{
    CLEANUP(scribe_free_p) struct scribe *scribe = calloc(1, sizeof(*scribe));

    if (!scribe || !(scribe->accounts = accounts_new()))
        return -ENOMEM;
    scribe->user_warner = *warner;
    scribe->warner = (struct warner){note, scribe};

    int result = namer_new(&scribe->warner, &scribe->namer);
    if (result == 0)
        *out = TAKE(scribe);
    return result;
}

int scribe_start(struct scribe *scribe, const struct scribe_options *options,
                 struct store_writer *store, int64_t started_unix_ns, struct error *error)
{
    scribe->options = *options;
    scribe->started_unix_ns = started_unix_ns;
    scribe->wall_clock = wall_clock_read();
    for (size_t i = 0; i < strtab_len(&scribe->standing); i++)
        warn_user(&scribe->user_warner, "%s", strtab_get(&scribe->standing, (int)i));
    begin_recording(scribe, store, 0);
    return store_commit(store, 0, error);
}

void scribe_free(struct scribe *scribe)
{
    if (!scribe)
        return;
    batch_free(&scribe->straddling);
    strtab_free(&scribe->standing);
    task_book_free(&scribe->tasks);
    namer_free(scribe->namer);
    accounts_free(scribe->accounts);
    free(scribe);
}

const struct scribe_counters *scribe_counters(const struct scribe *scribe)
{
    return &scribe->counters;
}

static int write_sample(struct scribe *scribe, const struct sample_entry *entry)
{
    const struct sample_record *record = &entry->record;
    const struct raw_stack *raw = entry_stack(&entry->entry);
    struct named_stack stack = {.present = raw != NULL,
                                .sample_flags = raw ? raw->sample_flags : 0};
    int result = 0;

    if (raw && record->purpose == PURPOSE_WAKER) {
        char name[COMM_SIZE + 1] = "";
        memcpy(name, record->identity.name, COMM_SIZE);
        result = namer_waker(scribe->namer, raw, record->identity.tid ? name : UNSEEN_TASK,
                             scribe->options.wakers ? &stack.id : NULL, &stack.ending);
    } else if (raw) {
        result = namer_stack(scribe->namer, raw, record->wait != 0, &stack.id)
                     ?: task_book_mark(&scribe->tasks, &record->identity, raw, &stack.sample_flags);
        stack.object_kind = (enum object_kind)raw->object.kind;
        if (result == 0 && !(stack.object = namer_object(scribe->namer, raw)))
            result = -ENOMEM;
    }
    return result < 0 ? result : accounts_add_sample(scribe->accounts, record, &stack);
}

static int write_record(struct scribe *scribe, const struct entry *entry)
{
    if (entry->kind == ENTRY_TASK)
        return task_book_add(&scribe->tasks, (const struct task_entry *)entry);
    if (entry->kind == ENTRY_SAMPLE)
        return write_sample(scribe, (const struct sample_entry *)entry);
    return accounts_add_ledger(scribe->accounts, &((const struct ledger_entry *)entry)->record);
}

static int go_on_in(struct scribe *scribe, const struct commit_entry *commit)
{
    int result = 0;

    scribe->counters_before = commit->counters;
    scribe->own_cpu_before_ns = own_cpu_ns();
    scribe->lost_before = scribe->counters.lost_samples;
    begin_recording(scribe, commit->next, scribe->sweep.time_ns);
    for (const struct entry *entry = NULL;
         result == 0 && (entry = batch_next(&scribe->straddling, entry));)
        result = write_record(scribe, entry);
    batch_clear(&scribe->straddling);
    return result;
}

/* Between two recordings. The note goes into the older, which may now pass for the latest. */
static void follow_date(struct scribe *scribe)
{
    int64_t jump_ns = wall_clock_jump_ns(&scribe->wall_clock);

    if (jump_ns < 0)
        warn_user(&scribe->warner,
                  "the date was set back by %.1f s, so recordings made since then bear earlier "
                  "times than some made before",
                  (double)-jump_ns / NS_PER_S);
    scribe->started_unix_ns += jump_ns;
}

static int write_commit(struct scribe *scribe, const struct commit_entry *commit,
                        struct error *error)
{
    const struct account_counters *accounts = accounts_counters(scribe->accounts);
    struct store_writer *store = scribe->store;
    int64_t duration_ns = scribe->sweep.time_ns - scribe->start_ns;
    bool closing = scribe->sweep.closing;

    accounts_settle(scribe->accounts, closing && !commit->next);
    int result = namer_review(scribe->namer, closing);
    if (result < 0)
        return result;
    task_book_write(&scribe->tasks);
    store_forget_stacks(store, MAX_REMEMBERED_STACKS);
    losses_write(store, &scribe->counters_before, &commit->counters, accounts);
    store_set_number(store, META_PAUSED, commit->paused_ns);
    store_set_number(store, META_WIDEST_TICK,
                     MAX(NS_PER_S / scribe->options.frequency_hz, accounts->widest_tick_ns));
    store_set_number(store, META_OWN_CPU, own_cpu_ns() - scribe->own_cpu_before_ns);
    store_set_number(store, META_BPF_CPU,
                     commit->counters.busy_ns - scribe->counters_before.busy_ns);
    scribe->counters.lost_samples = scribe->lost_before + accounts->lost_samples;
    scribe->counters.commits++;
    if (!closing)
        return store_commit(store, duration_ns, error);

    if (commit->next)
        follow_date(scribe);
    scribe->store = NULL;
    scribe->sweep.closing = false;
    result = store_finish(store, duration_ns, error);
    if (result == 0 && commit->next)
        result = go_on_in(scribe, commit);
    if (result == 0 && commit->next)
        result = store_commit(commit->next, 0, error);
    scribe->counters.closings += result == 0;
    return result;
}

static int write_process(struct scribe *scribe, const struct process_entry *entry)
{
    const char *cgroup = strchr(entry->texts, '\0') + 1, *title = strchr(cgroup, '\0') + 1;

    return accounts_add_process(scribe->accounts, &entry->identity, entry->texts, cgroup, title);
}

static int write_entry(struct scribe *scribe, const struct entry *entry, struct error *error)
{
    const struct thread_entry *thread = (const struct thread_entry *)entry;

    switch (entry->kind) {
    case ENTRY_NOTE:
        note(scribe, ((const struct note_entry *)entry)->text);
        return 0;
    case ENTRY_PROCESS:
        return write_process(scribe, (const struct process_entry *)entry);
    case ENTRY_THREAD:
        return accounts_title_thread(scribe->accounts, &thread->identity, thread->title);
    case ENTRY_SWEEP:
        scribe->sweep = *(const struct sweep_entry *)entry;
        accounts_sweep(scribe->accounts, scribe->sweep.time_ns, scribe->sweep.closing);
        return 0;
    case ENTRY_COMMIT:
        return write_commit(scribe, (const struct commit_entry *)entry, error);
    default:
        if (scribe->sweep.closing && batch_copy(&scribe->straddling, entry) < 0)
            return -ENOMEM;
        return write_record(scribe, entry);
    }
}

/* Shows the namer the stacks from `entry` on, up to a commit. Returns the first entry left out. */
static const struct entry *foresee(struct scribe *scribe, const struct batch *batch,
                                   const struct entry *entry)
{
    bool committed = false;

    for (int i = 0; entry && !committed && i < MAX_FORESEEN; i++) {
        if (entry_stack(entry))
            namer_foresee(scribe->namer, entry_stack(entry));
        committed = entry->kind == ENTRY_COMMIT;
        entry = batch_next(batch, entry);
    }
    return entry;
}

int scribe_write(struct scribe *scribe, const struct batch *batch, struct error *error)
{
    const struct entry *unforeseen = batch_next(batch, NULL);
    int result = 0;

    for (const struct entry *entry = NULL; result == 0 && (entry = batch_next(batch, entry));) {
        if (entry == unforeseen)
            unforeseen = foresee(scribe, batch, entry);
        result = write_entry(scribe, entry, error);
    }
    return result;
}
