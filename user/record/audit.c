#include "record/audit.h"

#include "base/clock.h"

#include <errno.h>

/* The kernel's count and the ledgers are read at different moments, and from different clocks. */
#define SLACK_NS (50 * NS_PER_MS)
#define SLACK_SHARE 50
#define NOTICEABLE_PAUSE_NS NS_PER_MS
#define MAX_WARNINGS 3
#define UNKNOWN (-1)

/*
 * The kernel's count is read after a sweep to begin a comparison, and before a sweep to end one, so
 * it covers less time than the ledgers do. Those count the run queue too, since the kernel's CPU
 * time takes in the end of each wait there.
 */
struct audited_process {
    uint32_t pid, threads;
    int64_t first_ns, latest_ns; /* the kernel's count */
    int64_t ledgers_ns;          /* since the first */
    int shortfalls;              /* in a row: one sweep may fail to read a busy ledger */
    bool compared, warned;
};

struct audited_thread {
    struct process_key process;
    int64_t runnable_ns;
};

void audit_init(struct audit *audit, bool enabled)
{
    *audit = (struct audit){
        .enabled = enabled,
        .processes = MAP_OF(struct process_key, struct audited_process),
        .threads = MAP_OF(__u64, struct audited_thread),
    };
}

void audit_free(struct audit *audit)
{
    map_free(&audit->processes);
    map_free(&audit->threads);
}

int audit_add_ledger(struct audit *audit, const struct ledger_record *record)
{
    const struct identity *identity = &record->identity;
    bool added;

    if (!audit->enabled)
        return 0;
    struct audited_process *process = map_put(&audit->processes, &identity->process, NULL);
    struct audited_thread *thread =
        process ? map_put(&audit->threads, &identity->id, &added) : NULL;
    if (!thread)
        return -ENOMEM;

    int64_t runnable_ns = record->totals.ns[STATE_CPU] + record->totals.ns[STATE_RUNQUEUE] +
                          (record->state <= STATE_RUNQUEUE ? MAX(record->open_ns, 0) : 0);
    process->pid = identity->process.pid;
    process->ledgers_ns += runnable_ns - thread->runnable_ns;
    process->threads += added;
    *thread = (struct audited_thread){identity->process, runnable_ns};
    if (record->ended) {
        map_remove(&audit->threads, &identity->id);
        if (--process->threads == 0)
            map_remove(&audit->processes, &identity->process);
    }
    return 0;
}

/* It takes no lock that the process could hold. */
static int64_t kernel_count(uint32_t pid)
{
    struct timespec used;
    clockid_t clock;

    if (clock_getcpuclockid((pid_t)pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        return UNKNOWN;
    return timespec_ns(used);
}

static bool has_gone(void *value, void *context)
{
    struct audited_process *process = value;

    (void)context;
    process->latest_ns = kernel_count(process->pid);
    return process->latest_ns == UNKNOWN;
}

static bool is_orphan(void *value, void *context)
{
    return !map_get(context, &((struct audited_thread *)value)->process);
}

void audit_before_sweep(struct audit *audit)
{
    size_t count = audit->processes.len;

    map_remove_if(&audit->processes, has_gone, NULL);
    if (audit->processes.len != count)
        map_remove_if(&audit->threads, is_orphan, &audit->processes);
}

static void compare(struct audit *audit, struct audited_process *process,
                    const struct warner *warner)
{
    int64_t used_ns = process->latest_ns - process->first_ns;
    bool falls_short = used_ns - process->ledgers_ns > SLACK_NS + used_ns / SLACK_SHARE;

    process->shortfalls = falls_short ? process->shortfalls + 1 : 0;
    if (process->shortfalls < 2 || process->warned || audit->warnings >= MAX_WARNINGS)
        return;
    process->warned = true;
    audit->warnings++;
    warn_user(warner,
              "process %u has CPU time that the recording lacks: the kernel counted %.2f s while "
              "dwell saw at most %.2f s, so some of its threads were missed",
              process->pid, (double)used_ns / NS_PER_S, (double)process->ledgers_ns / NS_PER_S);
}

void audit_after_sweep(struct audit *audit, int64_t stopped_ns, const struct warner *warner)
{
    bool paused = llabs(stopped_ns - audit->stopped_ns) > NOTICEABLE_PAUSE_NS;

    audit->stopped_ns = stopped_ns;
    map_each (struct audited_process, process, &audit->processes) {
        if (process->compared && !paused) {
            compare(audit, process, warner);
            continue;
        }
        process->first_ns = kernel_count(process->pid);
        process->ledgers_ns = process->shortfalls = 0;
        process->compared = process->first_ns != UNKNOWN;
    }
}
