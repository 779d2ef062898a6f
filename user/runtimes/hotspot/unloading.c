#include "hotspot/unloading.h"

#include "base/clock.h"

#include <string.h>

#define COUNTER_NAME "java.cls.unloadedClasses"
#define MAX_COUNTERS 1024
#define TRUSTED_NS (100 * NS_PER_MS)
#define WARY_NS NS_PER_S
#define SEARCH_NS (5 * NS_PER_S)

/* The format that jstat reads, which is the same in every version. */
enum {
    FIRST_ENTRY = 24,
    ENTRY_COUNT = 28
};

struct counter_entry {
    uint32_t size, name, vector_length, kinds, data;
};

static uint64_t find_counter(struct memory *memory, const struct hotspot_layout *layout)
{
    uint64_t start = memory_word(memory, layout->counters);
    uint64_t count = start ? memory_number(memory, start + ENTRY_COUNT, 4) : 0;
    uint64_t at = count ? start + memory_number(memory, start + FIRST_ENTRY, 4) : 0;
    struct counter_entry entry;

    for (size_t i = 0; i < MIN(count, MAX_COUNTERS); i++, at += entry.size) {
        char name[sizeof(COUNTER_NAME)];

        if (!memory_read(memory, at, &entry, sizeof(entry)))
            break;
        if (memory_read(memory, at + entry.name, name, sizeof(name)) &&
            memcmp(name, COUNTER_NAME, sizeof(name)) == 0)
            return at + entry.data;
    }
    return 0;
}

int64_t hotspot_unloading_note_read(struct hotspot_unloading *unloading)
{
    return unloading->read_ns = monotonic_ns();
}

void hotspot_unloading_note_stale(struct hotspot_unloading *unloading)
{
    if (!unloading->counter)
        unloading->seen_ns = monotonic_ns();
}

bool hotspot_unloading_look(struct hotspot_unloading *unloading, struct memory *memory,
                            const struct hotspot_layout *layout, int64_t taken_ns)
{
    if (unloading->looked_ns >= MAX(taken_ns, unloading->read_ns))
        return false;

    unloading->looked_ns = monotonic_ns();
    if (!unloading->counter && unloading->looked_ns - unloading->searched_ns >= SEARCH_NS) {
        unloading->searched_ns = unloading->looked_ns;
        unloading->counter = find_counter(memory, layout);
    }
    if (!unloading->counter)
        return false;

    struct memory_piece piece = {unloading->counter, .size = sizeof(uint64_t)};
    memory_gather(memory, &piece, 1);
    if (!piece.was_read || piece.value == unloading->count)
        return false;
    unloading->count = piece.value;
    unloading->seen_ns = monotonic_ns();
    return true;
}

bool hotspot_unloading_is_recent(const struct hotspot_unloading *unloading, int64_t taken_ns)
{
    return unloading->seen_ns && taken_ns - unloading->seen_ns <= WARY_NS;
}

/*
 * Otherwise code is freed only once it has been replaced, and a later sweep finds it unused. An
 * unloaded class still passes a check until its memory is used again, so nothing is trusted for a
 * while.
 */
int64_t hotspot_unloading_horizon(const struct hotspot_unloading *unloading, int64_t taken_ns)
{
    bool is_calm = unloading->counter && !hotspot_unloading_is_recent(unloading, taken_ns);

    return is_calm ? taken_ns - TRUSTED_NS : taken_ns;
}
