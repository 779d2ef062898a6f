#include "runtimes/residents.h"

#include "base/clock.h"
#include "runtimes/candidate.h"

#include <errno.h>

#define HOUSEHOLD_LIFE_NS (60 * NS_PER_S)
#define BINARY_LIFE_NS (HOUSEHOLD_LIFE_NS + NS_PER_S)

struct known_binary {
    int64_t used_ns;
    struct recognised {
        struct elf_file elf;
        void *programs[RUNTIME_MAX];
    } *held; /* NULL for most */
};

#define each_hooks(row, hooks)                      \
    for (size_t row = 0; runtime_table[row]; row++) \
        for (const struct process_hooks *hooks = runtime_table[row]->process; hooks; hooks = NULL)

static void release(void (*hook)(void *), void *object)
{
    if (object)
        (hook ?: free)(object);
}

int residents_init(struct residents *residents)
{
    residents->binaries = MAP_OF(uint32_t, struct known_binary);
    residents->households = MAP_OF(uint64_t, struct household);
    residents->now_ns = monotonic_ns();
    each_hooks (row, hooks)
        if (hooks->open && hooks->open(&residents->services, &residents->states[row]) < 0)
            return -ENOMEM;
    return 0;
}

static bool drop_household(void *value, void *context)
{
    struct household *household = value;

    if (household->used_ns >= *(const int64_t *)context - HOUSEHOLD_LIFE_NS)
        return false;
    for (size_t i = 0; i < household->count; i++)
        release(household->residents[i].hooks->leave, household->residents[i].guest);
    return true;
}

static bool drop_binary(void *value, void *context)
{
    struct known_binary *known = value;

    if (known->used_ns >= *(const int64_t *)context - BINARY_LIFE_NS)
        return false;
    each_hooks (row, hooks)
        release(hooks->forget, known->held ? known->held->programs[row] : NULL);
    free(known->held);
    return true;
}

static void drop_stale(struct residents *residents, int64_t time_ns)
{
    map_remove_if(&residents->households, drop_household, &time_ns);
    map_remove_if(&residents->binaries, drop_binary, &time_ns);
}

void residents_free(struct residents *residents)
{
    drop_stale(residents, INT64_MAX);
    map_free(&residents->households);
    map_free(&residents->binaries);
    each_hooks (row, hooks)
        release(hooks->close, residents->states[row]);
}

void residents_expire(struct residents *residents, int64_t time_ns)
{
    residents->now_ns = monotonic_ns();
    drop_stale(residents, time_ns);
    each_hooks (row, hooks)
        if (hooks->expire)
            hooks->expire(residents->states[row], time_ns);
}

static int recognise(struct residents *residents, struct binary *binary, struct known_binary *known)
{
    if (runtimes_are_off())
        return 0;

    CLEANUP(candidate_free) struct candidate candidate = {0};
    int result = candidate_open(&candidate, binary, residents->services.warner);

    if (result < 0)
        return result == -ENOMEM ? result : 0;
    each_hooks (row, hooks) {
        void *program = NULL;

        if (hooks->recognise(&candidate, &program) < 0)
            return -ENOMEM;
        if (!program)
            continue;
        if (!known->held && !(known->held = calloc(1, sizeof(*known->held)))) {
            release(hooks->forget, program);
            return -ENOMEM;
        }
        known->held->elf = candidate.elf;
        known->held->programs[row] = program;
    }
    return 0;
}

static bool holds(const struct household *household, size_t row)
{
    for (size_t i = 0; i < household->count; i++)
        if (household->residents[i].runtime == 1U << row)
            return true;
    return false;
}

static int search_mapping(struct residents *residents, struct household *household,
                          const struct image *image, const struct mapping *mapping)
{
    struct host host = {.image = image, .pid = image_info(image)->pid};
    bool added;
    struct known_binary *known = map_put(&residents->binaries, &mapping->binary->id, &added);

    if (!known || (added && recognise(residents, mapping->binary, known) < 0))
        return -ENOMEM;
    known->used_ns = residents->now_ns;
    if (!known->held || !elf_file_bias(&known->held->elf, mapping->start, mapping->end,
                                       mapping->offset, PF_X, &host.bias))
        return 0;
    each_hooks (row, hooks) {
        struct resident resident = {1U << row, hooks, .binary_id = mapping->binary->id};

        host.program = known->held->programs[row];
        if (!host.program || holds(household, row) || household->count == MAX_RESIDENTS)
            continue;
        if (hooks->enter(residents->states[row] ?: &residents->services, &host, &resident.guest) <
            0)
            return -ENOMEM;
        if (resident.guest)
            household->residents[household->count++] = resident;
    }
    return 0;
}

struct household *residents_of(struct residents *residents, const struct image *image)
{
    const struct image_info *info = image_info(image);
    struct household *household = map_put(&residents->households, &info->id, NULL);
    const struct mapping *mapping;

    if (!household)
        return NULL;
    /* A program is kept for as long as any image that runs it. */
    for (size_t i = 0; household->used_ns != residents->now_ns && i < household->count; i++)
        ((struct known_binary *)map_get(&residents->binaries, &household->residents[i].binary_id))
            ->used_ns = residents->now_ns;
    household->used_ns = residents->now_ns;
    if (household->generation == info->generation + 1)
        return household;
    household->generation = info->generation + 1;
    /* A program lies below its libraries, and its own symbols win over theirs: so take the first.
     */
    for (size_t i = 0; (mapping = image_mapping(image, i)); i++)
        if (mapping->binary->kind == BINARY_FILE &&
            search_mapping(residents, household, image, mapping) < 0)
            return NULL;
    return household;
}
