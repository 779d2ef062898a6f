#include "python/places.h"

#include "base/clock.h"

#include <errno.h>

#define VACANCY_NS (2 * NS_PER_S)
#define MAX_PLACES (2 * PYTHON_MAX_NEWCOMERS)

void python_places_free(struct python_places *places)
{
    array_free(&places->all);
    map_free(&places->indexes);
}

int python_places_add(struct python_places *places, uint64_t address, uint64_t identity,
                      int64_t now_ns)
{
    bool added;

    if (!places->indexes.key_size)
        places->indexes = MAP_OF(uint64_t, uint32_t);
    if (places->all.len >= MAX_PLACES && !map_get(&places->indexes, &address))
        return 0;

    uint32_t *index = array_reserve(&places->all, places->all.len + 1) < 0
                          ? NULL
                          : map_put(&places->indexes, &address, &added);
    if (!index)
        return -ENOMEM;
    if (added)
        *index = (uint32_t)places->all.len++;
    places->all.items[*index] = (struct python_place){address, identity, now_ns};
    return 0;
}

const struct python_place *python_places_find(const struct python_places *places, uint64_t address)
{
    const uint32_t *index = places->all.len ? map_get(&places->indexes, &address) : NULL;

    return index ? &places->all.items[*index] : NULL;
}

bool python_count_task(struct python_readings *readings, python_task_reader *reader,
                       uint64_t address, double count)
{
    uint32_t index;
    enum python_outcome outcome = reader(readings, address, &index);

    if (outcome == READ_WHOLE)
        readings->all[index].count = count;
    readings->unread += outcome == READ_TORN;
    readings->has_tasks |= outcome != READ_NOTHING;
    return outcome != READ_NOTHING;
}

void python_places_draw(struct python_places *places, struct python_readings *readings,
                        python_task_reader *reader)
{
    places->draw = draw_plan(places->all.len, places->hits);
    places->vacant_count = 0;
    readings->is_partial |= places->draw.count < places->draw.size;
    readings->has_tasks |= places->all.len > 0;
    for (size_t i = 0; i < places->draw.count; i++) {
        uint64_t address =
            places->all.items[draw_place(&places->draw, i, &readings->random)].address;

        if (!python_count_task(readings, reader, address, draw_weight(&places->draw)))
            places->vacant[places->vacant_count++] = address;
    }
}

void python_places_review(struct python_places *places, int64_t now_ns)
{
    draw_learn(&places->draw, places->draw.count - places->vacant_count, &places->hits);
    for (size_t i = 0; i < places->vacant_count; i++) {
        const uint32_t *found = map_get(&places->indexes, &places->vacant[i]);
        uint32_t index = found ? *found : 0;

        if (!found || now_ns - places->all.items[index].seen_ns < VACANCY_NS)
            continue;
        places->all.items[index] = places->all.items[--places->all.len];
        *(uint32_t *)map_get(&places->indexes, &places->all.items[index].address) = index;
        map_remove(&places->indexes, &places->vacant[i]);
    }
    places->draw.count = places->vacant_count = 0;
}
