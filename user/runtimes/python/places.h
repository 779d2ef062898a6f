/*
 * The addresses at which tasks have been seen, for a list that can't be entered at random. The
 * allocator uses the same ones again, so a census reads whichever task is at each by then, and one
 * that lives briefly is as likely to be read as any other.
 */
#pragma once

#include "base/map.h"
#include "python/readings.h"

struct python_place {
    uint64_t address;
    uint64_t identity; /* of the task that was last seen there; 0 if unknown */
    int64_t seen_ns;
};

/* A zeroed one is empty. */
struct python_places {
    ARRAY(struct python_place) all;
    struct map indexes; /* by address */
    double hits;

    /* What the last walk drew, and of that, the places that held nothing. */
    struct draw draw;
    size_t vacant_count;
    uint64_t vacant[CENSUS_PLACES];
};

void python_places_free(struct python_places *places);

/* Returns 0 or -ENOMEM. */
int python_places_add(struct python_places *places, uint64_t address, uint64_t identity,
                      int64_t now_ns);

/* Walks may call these two. */
const struct python_place *python_places_find(const struct python_places *places, uint64_t address);

typedef enum python_outcome python_task_reader(struct python_readings *readings, uint64_t address,
                                               uint32_t *index);
void python_places_draw(struct python_places *places, struct python_readings *readings,
                        python_task_reader *reader);

/* After such a walk: forgets places that have long been empty. */
void python_places_review(struct python_places *places, int64_t now_ns);

/* Reads a task that stands for `count`. Returns whether there was one. */
bool python_count_task(struct python_readings *readings, python_task_reader *reader,
                       uint64_t address, double count);
