#include "symbols/kernel_jit.h"

#include "base/macros.h"
#include "capture/broker.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>

/* Another dwell announces some hundreds of functions as it starts. */
#define RING_PAGES 32
#define MAX_PIECES 8192
#define MAX_RECORD 1024

struct piece {
    uint64_t start, end, time;
    char *name;
    bool is_bpf;
};

struct announcement {
    struct perf_event_header header;
    uint64_t address;
    uint32_t size;
    uint16_t type, flags;
    char name[MAX_RECORD]; /* padded, and followed by the time */
};

struct kernel_jit {
    ARRAY(struct perf_event_mmap_page *) rings;
    size_t ring_size;
    ARRAY(struct piece) pieces; /* none overlap */
};

DEFINE_CLEANUP(struct kernel_jit, kernel_jit_free)

static int listen_on(struct kernel_jit *jit, int cpu)
{
    CLEANUP(close_p) int fd = broker_open(&(struct event_request){EVENT_KERNEL_CODE, cpu, 0});
    void *ring;

    if (fd < 0)
        return 0;
    /* The mapping keeps the event alive. */
    ring = mmap(NULL, jit->ring_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED || array_add(&jit->rings, ring) == 0)
        return 0;
    munmap(ring, jit->ring_size);
    return -ENOMEM;
}

int kernel_jit_new(struct kernel_jit **out)
{
    CLEANUP(kernel_jit_free_p) struct kernel_jit *jit = calloc(1, sizeof(*jit));
    long cpus = sysconf(_SC_NPROCESSORS_CONF);

    if (!jit)
        return -ENOMEM;
    jit->ring_size = (size_t)getpagesize() * (1 + RING_PAGES);
    for (int cpu = 0; cpu < cpus; cpu++)
        if (listen_on(jit, cpu) < 0)
            return -ENOMEM;
    *out = TAKE(jit);
    return 0;
}

static void forget_pieces(struct kernel_jit *jit)
{
    array_each (piece, &jit->pieces)
        free(piece->name);
    array_free(&jit->pieces);
}

void kernel_jit_free(struct kernel_jit *jit)
{
    if (!jit)
        return;
    array_each (ring, &jit->rings)
        munmap(*ring, jit->ring_size);
    array_free(&jit->rings);
    forget_pieces(jit);
    free(jit);
}

static bool overlap(const struct piece *a, const struct piece *b)
{
    return a->start < b->end && b->start < a->end;
}

static bool add_piece(struct kernel_jit *jit, const struct announcement *record, uint64_t time)
{
    struct piece piece = {.start = record->address,
                          .end = record->address + record->size,
                          .time = time,
                          .is_bpf = record->type == PERF_RECORD_KSYMBOL_TYPE_BPF};
    size_t kept = 0;

    /* The rings are read one after another, so newer code may be known already. */
    array_each (other, &jit->pieces)
        if (overlap(other, &piece) && other->time > piece.time)
            return true;
    for (size_t i = 0; i < jit->pieces.len; i++) {
        if (overlap(&jit->pieces.items[i], &piece))
            free(jit->pieces.items[i].name);
        else
            jit->pieces.items[kept++] = jit->pieces.items[i];
    }
    jit->pieces.len = kept;
    piece.name = strndup(record->name, sizeof(record->name));
    if (piece.name && kept < MAX_PIECES && array_add(&jit->pieces, piece) == 0)
        return true;
    free(piece.name);
    return false;
}

static bool drain(struct kernel_jit *jit, struct perf_event_mmap_page *ring, int64_t until_ns,
                  bool *changed)
{
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE), tail = ring->data_tail;
    /* The kernel reports a loss only with its next record, so a full ring counts as one. */
    bool whole = head - tail + MAX_RECORD < ring->data_size;
    struct announcement record;
    uint64_t time;

    if (tail == head)
        return true;
    for (; whole && tail < head; tail += record.header.size) {
        event_ring_copy(ring, tail, &record.header, sizeof(record.header));
        if (record.header.type != PERF_RECORD_KSYMBOL || record.header.size > sizeof(record))
            continue;
        event_ring_copy(ring, tail + record.header.size - sizeof(time), &time, sizeof(time));
        if ((int64_t)time > until_ns)
            break;
        *changed = true;
        event_ring_copy(ring, tail, &record, record.header.size);
        if (!(record.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
            whole = add_piece(jit, &record, time);
    }
    __atomic_store_n(&ring->data_tail, whole ? tail : head, __ATOMIC_RELEASE);
    return whole;
}

bool kernel_jit_update(struct kernel_jit *jit, int64_t until_ns, bool *changed)
{
    bool whole = true;

    array_each (ring, &jit->rings)
        whole &= drain(jit, *ring, until_ns, changed);
    *changed |= !whole;
    if (!whole)
        forget_pieces(jit);
    return whole;
}

bool kernel_jit_find(struct kernel_jit *jit, uint64_t address, struct kallsyms_entry *entry)
{
    array_each (piece, &jit->pieces) {
        if (address >= piece->start && address < piece->end) {
            *entry = (struct kallsyms_entry){piece->name, piece->is_bpf ? "[bpf]" : ""};
            return true;
        }
    }
    return false;
}
