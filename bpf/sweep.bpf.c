/*
 * A sweep visits every task from dwell's own context. It reads the ledgers, and takes the stacks
 * of threads that are in the middle of a wait, which the switch-in hook may never see the end of.
 */
#include "dwell.h"

#include "snapshot_record.h"

/*
 * How many waits a sweep announces, other than at an edge. This is their budget: their ends are
 * captured whatever the CPU has spent.
 */
#define MAX_ANNOUNCEMENTS 2048

/* A process whose memory has blocked a sweep is left alone for this long. */
#define STUCK_NS 5000000000LL

/* By pid: until when, on CLOCK_MONOTONIC. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MAX_STUCK_PROCESSES);
    __type(key, __u32);
    __type(value, __s64);
} stuck SEC(".maps");

/* Reading the iterator stops after so many bytes; one for each page sent paces it to the ring. */
static const char pace[MAX_STACK_PAGES + 2];

/*
 * What outlives the taking of a snapshot. The verifier follows the stack's values but not these, so
 * it checks that long code once rather than for each of their combinations. One sweep runs at a
 * time.
 */
static volatile struct {
    bool leaving, at_edge, again;
    __u32 announcements;
    __u32 reading_pid; /* whose memory is being read; a sweep that is abandoned leaves it set */
    __u64 repeated_id; /* the thread that the iterator was last asked to visit again */
} visit;

enum {
    NEXT_TASK,
    SAME_TASK,
};

static __always_inline bool is_worth_announcing(struct ledger *ledger, bool at_edge)
{
    __s64 length = shared.sweep.time_ns - wait_start_ns(ledger);

    if (ledger->state == STATE_CPU || length <= 0)
        return false;
    if (at_edge || is_announced(ledger))
        return true;
    __s64 tick_ns = (__s64)settings.tick_ns << budget_level(BUDGET_LONG, (__s64)bpf_ktime_get_ns());
    return length >= shared.sweep.long_wait_ns && length >= tick_ns &&
           visit.announcements++ < MAX_ANNOUNCEMENTS;
}

static __always_inline void describe_wait(struct ledger *ledger, struct request *request)
{
    request->wait = wait_number(ledger);
    request->open_part = ledger->state == STATE_RUNQUEUE;
    request->parts[0].state = ledger->blocked_state;
    request->parts[0].time_ns = wait_start_ns(ledger);
    request->parts[0].weight_ns = ledger->blocked_ns;
    request->parts[1].state = STATE_RUNQUEUE;
    request->parts[1].time_ns = wait_start_ns(ledger) + ledger->blocked_ns;
    request->parts[0].measured = request->parts[1].measured = true;
}

static __always_inline void note_stuck_process(void)
{
    __u32 pid = visit.reading_pid;
    __s64 until_ns = (__s64)bpf_ktime_get_ns() + STUCK_NS;

    bpf_map_update_elem(&stuck, &pid, &until_ns, BPF_ANY);
    visit.reading_pid = 0;
}

/* Global, so that the verifier checks what follows only once. */
int is_stuck(__u32 pid);
__noinline int is_stuck(__u32 pid)
{
    const __s64 *until_ns = bpf_map_lookup_elem(&stuck, &pid);

    return until_ns && *until_ns > shared.sweep.started_ns;
}

/* Returns as snapshot_other does. */
static __noinline int announce_wait(struct task_struct *task, struct ledger *ledger, bool at_edge)
{
    struct request request = {.task = task, .ledger = ledger, .purpose = PURPOSE_ONGOING};
    __u64 sequence = LOAD_IN_ORDER(ledger->sequence); /* pairs with end_change */

    if (sequence & 1)
        return SNAPSHOT_TORN;
    if (!is_worth_announcing(ledger, at_edge))
        return 0;
    describe_wait(ledger, &request);
    /* Should the thread wake from here on, its switch-in records the whole wait. */
    ledger->announced = true;
    __sync_lock_test_and_set(&ledger->announced_wait, request.wait);
    request.memory_is_stuck = is_stuck(ledger->identity.process.pid);
    visit.reading_pid = ledger->identity.process.pid;
    request.object = object_of_other(&request);

    int pages = snapshot_other(&request, sequence);
    if (is_abandoned())
        return SNAPSHOT_TORN;
    visit.reading_pid = 0;
    /* A peek sends no ledger, so it must not pass for the last word on this wait. */
    ledger->announced_sequence = sequence + (shared.sweep.kind == SWEEP_PEEK);
    if (pages == SNAPSHOT_NO_ROOM)
        send_sample(&request);
    if (pages != SNAPSHOT_TORN)
        ledger->swept_wait = request.wait;
    return pages;
}

/* False if the thread is in a wait that userspace knows all about. */
static __noinline bool read_ledger_if_changed(struct task_struct *task, struct ledger *ledger)
{
    bool still_waiting =
        is_announced(ledger) && ledger->announced_sequence == READ_ONCE(ledger->sequence);

    if (still_waiting && !visit.at_edge)
        return false;
    /* Userspace notices if a thread's last reading is missing; any other is made up by the next. */
    if (shared.sweep.kind != SWEEP_PEEK && !send_ledger(task, ledger, shared.sweep.time_ns, false))
        send_ledger(task, ledger, shared.sweep.time_ns, false);
    return true;
}

SEC("iter.s/task")
int dwell_sweep(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;
    int pages = 0;

    if (is_abandoned())
        return SAME_TASK;
    if (visit.reading_pid)
        note_stuck_process();
    learn_namespace();
    if (!task) {
        visit.announcements = 0;
        send_signal(RECORD_SWEPT);
        return NEXT_TASK;
    }
    visit.leaving = !admit(task);
    visit.at_edge = visit.leaving || shared.sweep.kind == SWEEP_EDGE;
    struct ledger *ledger = ledger_of(task);
    if (!ledger)
        return NEXT_TASK;
    visit.again = visit.repeated_id == ledger->identity.id;
    visit.repeated_id = 0;
    if (!visit.again && !read_ledger_if_changed(task, ledger))
        return NEXT_TASK;

    if (shared.sweep.kind != SWEEP_ADOPT)
        pages = announce_wait(task, ledger, visit.at_edge);
    if (is_abandoned())
        return SAME_TASK;
    /*
     * A thread that is woken meanwhile may stay in the run queue until dwell has gone, so it gets a
     * second try. A loop here would double the time that the program takes to load.
     */
    if (pages == SNAPSHOT_TORN && !visit.again) {
        visit.repeated_id = ledger->identity.id;
        return SAME_TASK;
    }
    if (visit.leaving)
        end_ledger(task, ledger, shared.sweep.time_ns);

    __u64 steps = pages > 0 ? pages + 1 : 1;
    if (steps <= sizeof(pace))
        bpf_seq_write(ctx->meta->seq, pace, steps);
    return NEXT_TASK;
}
