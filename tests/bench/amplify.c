/*
 * Linked into a copy of dwell, this plays the part of a large machine. It keeps each thread's
 * latest real snapshot, and hands them to the reader in turn, as ticks, at BENCH_RATE a second. As
 * dwell exits, it prints how many it sent, how many a ring would have had no room for, and its own
 * bytes.
 */
#include "../replay/wrap.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "snapshot_record.h"

#include <bpf/libbpf.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The part of the ring of 256 CPUs that snapshots may fill. */
#define RING_ROOM (INT64_C(192) << 20)
#define TICK_NS (NS_PER_S / 99)

struct kept_record {
    struct snapshot_record *record;
    size_t size;
};

/* Only the reader comes here. */
static struct {
    struct ring_buffer *ring;
    ring_buffer_sample_fn take;
    void *context;
    struct map places; /* by thread */
    ARRAY(struct kept_record) kept;
    int64_t bytes, rate, began_ns, latest_ns, busy_since_ns;
    int64_t sent, lost;
} amplifier;

static int keep(void *context, void *data, size_t size)
{
    const struct snapshot_record *record = data;

    if (record->sample.header.type != RECORD_SNAPSHOT || record->user_mode == MODE_NONE)
        return amplifier.take(context, data, size);

    size_t *place = map_put(&amplifier.places, &record->sample.identity.id, NULL);
    if (!place || (!*place && !array_push(&amplifier.kept)))
        abort();
    *place = *place ?: amplifier.kept.len;

    struct kept_record *kept = &amplifier.kept.items[*place - 1];
    amplifier.bytes += (int64_t)size - (int64_t)kept->size;
    free(kept->record);
    *kept = (struct kept_record){malloc(size), size};
    if (!kept->record)
        abort();
    memcpy(kept->record, data, size);
    amplifier.latest_ns = record->sample.parts[0].time_ns > amplifier.latest_ns
                              ? record->sample.parts[0].time_ns
                              : amplifier.latest_ns;
    return amplifier.take(context, data, size);
}

static void report(void)
{
    (void)fprintf(stderr, "amplified %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n",
                  amplifier.sent, amplifier.lost, amplifier.bytes,
                  amplifier.busy_since_ns - amplifier.began_ns);
}

WRAP(struct ring_buffer *, ring_buffer__new, int fd, ring_buffer_sample_fn take, void *context,
     const struct ring_buffer_opts *options)
{
    if (amplifier.ring)
        return REAL(ring_buffer__new)(fd, take, context, options);
    amplifier.take = take;
    amplifier.context = context;
    amplifier.places = MAP_OF(uint64_t, size_t);
    amplifier.rate = strtol(getenv("BENCH_RATE") ?: "0", NULL, 10);
    amplifier.began_ns = monotonic_ns() + strtol(getenv("BENCH_AFTER") ?: "0", NULL, 10) * NS_PER_S;
    (void)atexit(report);
    return amplifier.ring = REAL(ring_buffer__new)(fd, keep, context, options);
}

WRAP(int, ring_buffer__consume, struct ring_buffer *ring)
{
    int64_t now = monotonic_ns();
    int result = REAL(ring_buffer__consume)(ring);

    if (ring != amplifier.ring || !amplifier.kept.len || now < amplifier.began_ns)
        return result;

    int64_t due = (now - amplifier.began_ns) / NS_PER_US * amplifier.rate / 1000000 -
                  amplifier.sent - amplifier.lost;
    int64_t room = RING_ROOM / (amplifier.bytes / (int64_t)amplifier.kept.len);
    amplifier.lost += due > room ? due - room : 0;
    amplifier.busy_since_ns = now;
    for (int64_t i = 0; i < due && i < room; i++) {
        const struct kept_record *kept =
            &amplifier.kept.items[amplifier.sent++ % amplifier.kept.len];
        struct sample_record *sample = &kept->record->sample;

        /* Just before this reading began, as the last records in a ring are. */
        sample->header.sent_ns = now - NS_PER_MS;
        sample->purpose = PURPOSE_SAMPLE;
        sample->wait = 0;
        sample->parts[0] =
            (struct sample_part){.time_ns = amplifier.latest_ns, .weight_ns = TICK_NS};
        sample->parts[1] = (struct sample_part){0};
        (void)amplifier.take(amplifier.context, kept->record, kept->size);
    }
    return result;
}
