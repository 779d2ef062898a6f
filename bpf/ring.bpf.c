/* The ring buffer: what may fill it, when its reader is woken, and the records without stacks. */
#include "dwell.h"

#define READ_ATTEMPTS 4

/* The last quarter is kept for ledgers, so that they outlive a stalled reader. */
__noinline bool ring_has_room_for_snapshot(__u64 size)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) + size <= settings.ring_size / 4 * 3;
}

/* The reader looks by itself several times a second. It is woken only as each eighth fills. */
__noinline __u64 ring_wakeup_flag(__u64 size)
{
    __u64 used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA), step = settings.ring_size / 8;

    return used >= step && (used & (step - 1)) < size + BPF_RINGBUF_HDR_SZ ? BPF_RB_FORCE_WAKEUP
                                                                           : BPF_RB_NO_WAKEUP;
}

static __always_inline void fill_header(struct record_header *header, enum record_type type)
{
    header->type = type;
    header->sent_ns = (__s64)bpf_ktime_get_ns();
}

__hidden void send_signal(enum record_type type)
{
    struct record_header header;

    fill_header(&header, type);
    bpf_ringbuf_output(&ring, &header, sizeof(header),
                       type == RECORD_NUDGE ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

__hidden void fill_sample(struct request *request, struct sample_record *record,
                          enum record_type type)
{
    fill_header(&record->header, type);
    if (request->ledger)
        identify(request->task, request->ledger, &record->identity);
    if (request->sleeper)
        record->sleeper = request->sleeper->identity;
    else if (request->ledger)
        record->queue = request->ledger->blame;
    __builtin_memcpy(record->parts, request->parts, sizeof(record->parts));
    record->wait = request->wait;
    record->purpose = request->purpose;
    record->open_part = request->open_part;
}

__hidden bool send_sample(struct request *request)
{
    struct sample_record *record;

    if (!ring_has_room_for_snapshot(sizeof(*record)))
        return false;
    record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
    if (!record)
        return false;
    fill_sample(request, record, RECORD_SAMPLE);
    bpf_ringbuf_submit(record, ring_wakeup_flag(sizeof(*record)));
    return true;
}

static __always_inline void read_totals(const struct ledger *ledger, struct totals *out)
{
    out->ns[STATE_CPU] = ledger->cpu_ns;
    out->ns[STATE_RUNQUEUE] = ledger->runqueue_ns;
    out->ns[STATE_UNINTERRUPTIBLE] = ledger->uninterruptible_ns;
    out->ns[STATE_SLEEP] = ledger->since_ns - ledger->identity.born_ns - ledger->cpu_ns -
                           ledger->runqueue_ns - ledger->uninterruptible_ns;
    out->switches = (__s64)(wait_number(ledger) - 1 - ledger->unrecorded_waits);
    __builtin_memcpy(out->lost_ns, ledger->lost_ns, sizeof(out->lost_ns));
}

static __always_inline bool read_ledger(struct ledger *ledger, __s64 time_ns,
                                        struct ledger_record *out)
{
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        /* Both loads pair with begin_change and end_change. */
        __u64 sequence = LOAD_IN_ORDER(ledger->sequence);
        out->open_ns = time_ns - ledger->since_ns;
        read_totals(ledger, &out->totals);
        out->wait = wait_number(ledger);
        out->state = ledger->state;
        if (!(sequence & 1) && sequence == LOAD_IN_ORDER(ledger->sequence))
            return true;
    }
    return false;
}

__hidden bool send_ledger(struct task_struct *task, struct ledger *ledger, __s64 time_ns,
                          bool ended)
{
    struct ledger_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

    if (!record)
        return false;
    fill_header(&record->header, RECORD_LEDGER);
    identify(task, ledger, &record->identity);
    record->ended = ended;
    /* Under a sweep, the ledger can end or begin anew. This pairs with begin_ledger. */
    if (!read_ledger(ledger, time_ns, record) ||
        (!ended && (LOAD_IN_ORDER(ledger->status) != LEDGER_ACTIVE ||
                    READ_ONCE(ledger->identity.id) != record->identity.id))) {
        bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
        return false;
    }
    bpf_ringbuf_submit(record, ring_wakeup_flag(sizeof(*record)));
    return true;
}
