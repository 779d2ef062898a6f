/*
 * Off-CPU stacks. A blocked thread's stack doesn't change, so it is taken as the thread comes back,
 * when the wait's length is known and most waits can be passed over.
 */
#include "transitions.h"

__hidden void lose_sample(struct ledger *ledger, const struct sample_part *part, enum bpf_loss loss)
{
    if (!part->weight_ns)
        return;
    ledger->lost_ns[state_index(part->state)] += part->weight_ns;
    count_loss(loss);
}

__hidden void weigh_wait_by_length(struct ledger *ledger, __u32 level)
{
    struct sample_part *blocked = &ledger->parts[PART_BLOCKED];
    struct sample_part *queued = &ledger->parts[PART_QUEUED];

    blocked->weight_ns = ledger->blocked_ns << level;
    queued->weight_ns = ledger->queued_ns << level;
    blocked->measured = queued->measured = !level;
    blocked->level = queued->level = level;
}

__hidden bool finish_parts(struct ledger *ledger)
{
    struct sample_part *blocked = &ledger->parts[PART_BLOCKED];
    struct sample_part *queued = &ledger->parts[PART_QUEUED];

    blocked->state = ledger->blocked_state;
    blocked->time_ns = wait_start_ns(ledger);
    blocked->length_us = (__u64)(ledger->blocked_ns + 999) / 1000;
    queued->state = STATE_RUNQUEUE;
    queued->length_us = (__u64)(ledger->queued_ns + 999) / 1000;
    queued->time_ns = wait_start_ns(ledger) + ledger->blocked_ns;
    if (settings.wakers && ledger->stage != WAIT_WAKER_SEEN && blocked->weight_ns)
        count_loss(LOST_WAKERS);
    return blocked->weight_ns || queued->weight_ns;
}

static __always_inline void weigh_wait(struct ledger *ledger)
{
    struct sample_part *blocked = &ledger->parts[PART_BLOCKED];
    struct sample_part *queued = &ledger->parts[PART_QUEUED];

    if (ledger->stage != WAIT_WAKER_SEEN)
        weigh(ledger, blocked, ledger->blocked_ns);
    /* The stack will be taken anyway, so the rest of a long wait is exact too. */
    if (blocked->measured)
        weigh_wait_by_length(ledger, 0);
    else
        weigh(ledger, queued, ledger->queued_ns);
}

/* Called as the task is switched in, while the CPU still has the last task's address space. */
__hidden void plan_capture(struct ledger *ledger, __s64 queued_ns)
{
    ledger->queued_ns = queued_ns;
    if (is_announced(ledger)) {
        weigh_wait_by_length(ledger, 0);
    } else {
        ledger->announced = false;
        weigh_wait(ledger);
    }
    ledger->stage = finish_parts(ledger) ? WAIT_STACK_DUE : WAIT_UNSAMPLED;
}

__hidden void abandon_capture(struct ledger *ledger, enum bpf_loss loss)
{
    lose_sample(ledger, &ledger->parts[PART_BLOCKED], loss);
    lose_sample(ledger, &ledger->parts[PART_QUEUED], loss);
    ledger->stage = WAIT_UNSAMPLED;
}

__hidden void capture_wait(void *ctx, struct task_struct *task, struct ledger *ledger)
{
    struct request request = {
        .task = task, .ledger = ledger, .purpose = PURPOSE_SAMPLE, .wait = wait_number(ledger)};
    __s64 start_ns = (__s64)bpf_ktime_get_ns();

    __builtin_memcpy(request.parts, ledger->parts, sizeof(request.parts));
    ledger->stage = WAIT_UNSAMPLED;
    request.object = object_of_current(&request);

    int pages = snapshot_current(ctx, &request);
    __s64 length = request.parts[PART_BLOCKED].weight_ns ? ledger->blocked_ns : ledger->queued_ns;
    /* A sweep chose an announced one. Counting it would raise the level to no effect. */
    budget_charge(wait_budget(length), is_announced(ledger) ? UNCOUNTED : pages, start_ns);
    if (pages < 0) {
        lose_sample(ledger, &request.parts[PART_BLOCKED], LOST_SAMPLES);
        lose_sample(ledger, &request.parts[PART_QUEUED], LOST_SAMPLES);
    }
}

__hidden void capture_waker(void *ctx, struct ledger *sleeper)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct request request = {
        .task = task,
        .ledger = ledger_of(task),
        .sleeper = sleeper,
        .wait = wait_number(sleeper),
        .purpose = PURPOSE_WAKER,
    };
    __s64 start_ns = (__s64)bpf_ktime_get_ns();

    int result = settings.wakers && request.ledger ? snapshot_current(ctx, &request)
                                                   : snapshot_kernel(ctx, &request);
    if (result < 0 && settings.wakers)
        count_loss(LOST_WAKERS);
    budget_charge(wait_budget(sleeper->blocked_ns), UNCOUNTED, start_ns);
}

/* The sleeper can't run before the waker's hook returns, so its sleep can be sampled from there. */
__hidden bool sample_sleep(struct ledger *sleeper)
{
    weigh(sleeper, &sleeper->parts[PART_BLOCKED], sleeper->blocked_ns);
    sleeper->stage = WAIT_WAKER_SEEN;
    return sleeper->parts[PART_BLOCKED].weight_ns || is_announced(sleeper);
}
