#include "record/reader.h"

#include "base/clock.h"
#include "base/map.h"
#include "record/audit.h"
#include "record/census.h"

#include <errno.h>
#include <poll.h>

#define LOOK_INTERVAL_NS (250 * NS_PER_MS)
#define PEEK_INTERVAL_NS (40 * NS_PER_MS)
#define SWEEP_INTERVAL_NS NS_PER_S
/* With more busy threads than this, sweeps are further apart, unless someone is watching. */
#define LEDGERS_PER_INTERVAL 2000
#define MOST_INTERVALS 5
/*
 * The side-band tells of the whole machine, and each waking costs more than a sample. So the reader
 * rests between looks at it: briefly while the target is mapping files, or events are pouring in.
 */
#define SHORT_REST_NS (4 * NS_PER_MS)
#define LONG_REST_NS (100 * NS_PER_MS)
#define NS_PER_EVENT_IN_A_FLOOD (500 * NS_PER_US)
/* While stacks need what only a target's memory can tell, they are read before that changes. */
#define HASTY_REST_NS (10 * NS_PER_MS)
#define HASTE_NS (300 * NS_PER_MS)
#define EXIT_GRACE_NS (100 * NS_PER_MS)

#define BATCH_SIZE (128U << 10)
/* With this much unwritten, stacks are dropped, and their time is shown as lost. */
#define MAX_BACKLOG (48 << 20)

struct reader {
    struct capture *capture;
    struct stacks *stacks;
    struct censuses *censuses;
    struct audit audit;
    struct warner warner;
    struct outlet outlet;
    struct batch batch;
    int64_t backlog;

    struct map described; /* the process_keys sent since the last sweep */
    int64_t samples, ledgers_read;
    int64_t next_look_ns, next_sweep_ns;
    int64_t read_ns, sideband_events; /* the last step's time, and the events since */
    bool flooded, live;
};

DEFINE_CLEANUP(struct reader, reader_free)

static int flush(struct reader *reader)
{
    int64_t backlog = reader->outlet.send(reader->outlet.context, &reader->batch);

    reader->backlog = MAX(backlog, 0);
    return (int)MIN(backlog, 0);
}

static int flush_if_full(struct reader *reader)
{
    return reader->batch.bytes.len >= BATCH_SIZE ? flush(reader) : 0;
}

static void on_warning(void *context, const char *text)
{
    struct reader *reader = context;
    size_t size = strlen(text) + 1;
    struct note_entry *note = batch_add(&reader->batch, ENTRY_NOTE, sizeof(*note) + size);

    if (note)
        memcpy(note->text, text, size);
}

static int on_sideband(void *context, const struct sideband_event *event)
{
    struct reader *reader = context;

    reader->sideband_events++;
    return stacks_on_sideband(reader->stacks, event);
}

static int describe_process(struct reader *reader, const struct identity *identity)
{
    bool added = false;

    if (identity->id && !map_put(&reader->described, &identity->process, &added))
        return -ENOMEM;

    const struct image_info *info = added ? stacks_on_process(reader->stacks, identity) : NULL;
    if (!info)
        return 0;
    const char *title = stacks_process_title(reader->stacks, identity, info);
    size_t command = strlen(info->command) + 1, cgroup = strlen(info->cgroup) + 1;
    struct process_entry *entry = batch_add(&reader->batch, ENTRY_PROCESS,
                                            sizeof(*entry) + command + cgroup + strlen(title) + 1);
    if (!entry)
        return -ENOMEM;
    entry->identity = *identity;
    memcpy(entry->texts, info->command, command);
    memcpy(entry->texts + command, info->cgroup, cgroup);
    memcpy(entry->texts + command + cgroup, title, strlen(title) + 1);
    return 0;
}

static int describe_thread(struct reader *reader, const struct identity *identity,
                           const struct snapshot *snapshot)
{
    const char *title = stacks_thread_title(reader->stacks, snapshot);
    size_t size = strlen(title) + 1;

    if (!*title)
        return 0;
    struct thread_entry *entry = batch_add(&reader->batch, ENTRY_THREAD, sizeof(*entry) + size);
    if (!entry)
        return -ENOMEM;
    entry->identity = *identity;
    memcpy(entry->title, title, size);
    return 0;
}

static int on_ledger(void *context, const struct ledger_record *record)
{
    struct reader *reader = context;
    int result = describe_process(reader, &record->identity);

    if (result == 0)
        result = audit_add_ledger(&reader->audit, record);
    if (result < 0)
        return result;
    struct ledger_entry *entry = batch_add(&reader->batch, ENTRY_LEDGER, sizeof(*entry));
    if (!entry)
        return -ENOMEM;
    entry->record = *record;
    reader->ledgers_read += !record->ended;
    return censuses_watch(reader->censuses, &record->identity) ?: flush_if_full(reader);
}

static int on_sample(void *context, const struct sample_record *record,
                     const struct snapshot *snapshot)
{
    struct reader *reader = context;
    const struct raw_stack *stack = NULL;
    int result = describe_process(reader, &record->identity);

    if (result < 0)
        return result;
    if (snapshot && reader->backlog < MAX_BACKLOG &&
        (!(stack = stacks_unwind(reader->stacks, snapshot)) ||
         describe_thread(reader, &record->identity, snapshot) < 0))
        return -ENOMEM;

    if (stack && record->purpose != PURPOSE_WAKER &&
        (censuses_name_running(reader->censuses, &record->identity, snapshot, &reader->batch) < 0 ||
         censuses_watch(reader->censuses, &record->identity) < 0))
        return -ENOMEM;

    size_t size =
        stack ? raw_stack_size(stack->frame_count, stack->kernel_depth) + stack->object.name_size
              : 0;
    struct sample_entry *entry = batch_add(&reader->batch, ENTRY_SAMPLE, sizeof(*entry) + size);
    if (!entry)
        return -ENOMEM;
    entry->record = *record;
    if (stack) {
        memcpy(entry + 1, stack, size);
        raw_stack_hold(stack);
    }
    reader->samples += record->purpose == PURPOSE_SAMPLE;
    return flush_if_full(reader);
}

/* The second sweep corrects any thread that switched just as the first one came to it. */
static int adopt(struct reader *reader, const struct target_spec *spec, struct error *error)
{
    int result = 0;

    if (spec->kind == TARGET_SYSTEM || spec->kind == TARGET_COMMAND)
        result = stacks_watch(reader->stacks, spec->kind == TARGET_COMMAND ? spec->ids[0] : 0);
    for (int i = 0; i < 2 && result == 0; i++)
        result = capture_sweep(reader->capture, SWEEP_ADOPT, 0, error);
    capture_close_adoption(reader->capture);
    return result;
}

int reader_new(const struct capture_options *options, const struct outlet *outlet,
               struct reader **out, struct error *error)
{
    CLEANUP(reader_free_p) struct reader *reader = calloc(1, sizeof(*reader));

    if (!reader)
        return -ENOMEM;
    reader->outlet = *outlet;
    reader->live = options->live;
    reader->warner = (struct warner){on_warning, reader};
    audit_init(&reader->audit, target_spec(options->target)->kind != TARGET_THREADS);
    reader->described = MAP_OF(struct process_key, char);

    struct capture_handlers handlers = {reader, on_sideband, on_ledger, on_sample};
    int result = capture_new(options, &handlers, &reader->capture, error);
    if (result == 0)
        result = stacks_new(reader->capture, &reader->warner, &reader->stacks);
    /* A task belongs to its process, and to none of its threads. */
    uint32_t census_hz =
        target_spec(options->target)->kind == TARGET_THREADS ? 0 : options->frequency_hz;
    if (result == 0 && !(reader->censuses = censuses_new(reader->capture, reader->stacks,
                                                         &reader->warner, census_hz)))
        result = -ENOMEM;
    if (result == 0)
        result = adopt(reader, target_spec(options->target), error);
    if (result == 0)
        *out = TAKE(reader);
    return result;
}

void reader_free(struct reader *reader)
{
    if (!reader)
        return;
    batch_free(&reader->batch);
    censuses_free(reader->censuses);
    stacks_free(reader->stacks);
    capture_free(reader->capture);
    audit_free(&reader->audit);
    map_free(&reader->described);
    free(reader);
}

struct capture *reader_capture(const struct reader *reader)
{
    return reader->capture;
}

int64_t reader_samples(const struct reader *reader)
{
    return reader->samples;
}

/* The entry goes first: a record that is still in the ring may already reach past its time. */
static int sweep(struct reader *reader, enum sweep_kind kind, struct error *error)
{
    if (censuses_flush(reader->censuses, &reader->batch) < 0)
        return -ENOMEM;

    struct sweep_entry *entry = batch_add(&reader->batch, ENTRY_SWEEP, sizeof(*entry));

    if (!entry)
        return -ENOMEM;
    audit_before_sweep(&reader->audit);

    int64_t time_ns = capture_now(reader->capture);
    entry->time_ns = time_ns;
    entry->closing = kind == SWEEP_EDGE;
    map_clear(&reader->described);
    reader->ledgers_read = 0;

    int result = capture_sweep(reader->capture, kind, time_ns, error);
    if (result == 0)
        audit_after_sweep(&reader->audit, monotonic_ns() - capture_now(reader->capture),
                          &reader->warner);
    return result;
}

static int commit(struct reader *reader, struct store_writer *next, int64_t paused_ns)
{
    struct commit_entry *entry = batch_add(&reader->batch, ENTRY_COMMIT, sizeof(*entry));

    if (!entry)
        return -ENOMEM;
    capture_count(reader->capture, &entry->counters);
    entry->paused_ns = paused_ns;
    entry->next = next;
    return flush(reader);
}

static void wait_for_work(struct reader *reader, int wake_fd)
{
    int64_t now = monotonic_ns(), until = MIN(reader->next_look_ns, reader->next_sweep_ns);
    bool alert = reader->flooded || capture_after_exec(reader->capture);
    int64_t rested_ns = reader->read_ns + (alert ? SHORT_REST_NS : LONG_REST_NS);
    bool resting = now < rested_ns && (alert || reader->sideband_events);
    struct pollfd fds[] = {
        {.fd = resting ? -1 : capture_sideband_fd(reader->capture), .events = POLLIN},
        {.fd = capture_ring_fd(reader->capture), .events = POLLIN},
        {.fd = capture_target_fd(reader->capture), .events = POLLIN},
        {.fd = wake_fd, .events = POLLIN},
    };

    if (reader->backlog < MAX_BACKLOG)
        until = MIN(until, censuses_due_ns(reader->censuses));
    if (resting)
        until = MIN(until, rested_ns);
    if (now - stacks_fetched_ns(reader->stacks) < HASTE_NS)
        until = MIN(until, now + HASTY_REST_NS);
    ppoll(fds, COUNT_OF(fds), &(struct timespec){.tv_nsec = MAX(until - now, 0)}, NULL);
}

static int read_all(struct reader *reader, int64_t now)
{
    reader->sideband_events = 0;

    int result = capture_read(reader->capture);
    reader->flooded = reader->sideband_events * NS_PER_EVENT_IN_A_FLOOD > now - reader->read_ns;
    reader->read_ns = now;
    return result;
}

static int look_around(struct reader *reader, int64_t now, struct error *error)
{
    bool peek = capture_hook(reader->capture) == HOOK_SWITCH_OUT;
    int result = capture_tend_cpus(reader->capture, false, error);

    reader->next_look_ns = now + (peek ? PEEK_INTERVAL_NS : LOOK_INTERVAL_NS);
    if (result == 0 && peek)
        result = capture_sweep(reader->capture, SWEEP_PEEK, capture_now(reader->capture), error);
    return result;
}

int reader_step(struct reader *reader, int wake_fd, int64_t paused_ns, struct error *error)
{
    if (!reader->next_sweep_ns)
        reader->next_sweep_ns = monotonic_ns() + SWEEP_INTERVAL_NS;
    wait_for_work(reader, wake_fd);

    int64_t now = monotonic_ns();
    int result = read_all(reader, now);
    if (result == 0 && now >= censuses_due_ns(reader->censuses) && reader->backlog < MAX_BACKLOG)
        result = censuses_take(reader->censuses, &reader->batch) ?: flush_if_full(reader);
    if (result == 0 && capture_wants_sweep(reader->capture))
        result = sweep(reader, SWEEP_REGULAR, error);
    if (result == 0 && now >= reader->next_look_ns)
        result = look_around(reader, now, error);
    if (result < 0 || now < reader->next_sweep_ns)
        return result;

    reader->next_sweep_ns +=
        SWEEP_INTERVAL_NS * ((now - reader->next_sweep_ns) / SWEEP_INTERVAL_NS + 1);
    result = capture_tend_cpus(reader->capture, true, error);
    if (result == 0)
        result = sweep(reader, SWEEP_REGULAR, error);
    if (!reader->live)
        reader->next_sweep_ns +=
            SWEEP_INTERVAL_NS *
            MIN(reader->ledgers_read / LEDGERS_PER_INTERVAL, MOST_INTERVALS - 1);
    stacks_expire(reader->stacks, now - SWEEP_INTERVAL_NS);
    return result < 0 ? result : commit(reader, NULL, paused_ns);
}

int reader_close(struct reader *reader, struct store_writer *next, int64_t paused_ns,
                 struct error *error)
{
    int result =
        censuses_take(reader->censuses, &reader->batch) ?: sweep(reader, SWEEP_EDGE, error);
    int64_t limit = monotonic_ns() + (next ? 0 : EXIT_GRACE_NS);

    /*
     * A thread that was being switched in has yet to send its wait. One that was exiting is no
     * longer listed, and sends its ledger at its last switch.
     */
    while (result == 0) {
        usleep(200);
        bool all_seen = capture_threads_alive(reader->capture) <= reader->ledgers_read;
        result = capture_read(reader->capture);
        if (all_seen || monotonic_ns() >= limit)
            break;
    }
    if (result == 0)
        result = capture_tend_cpus(reader->capture, true, error);
    return result < 0 ? result : commit(reader, next, paused_ns);
}
