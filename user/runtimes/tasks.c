#include "runtimes/tasks.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define LEAST_HITS ((double)CENSUS_TASKS / CENSUS_PLACES)
#define LEARNING_RATE 0.25

/* Steele, Lea and Flood's SplitMix64. */
uint64_t random_next(uint64_t *state)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15;

    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

struct draw draw_plan(uint64_t size, double hits)
{
    uint64_t count = (uint64_t)(CENSUS_TASKS / (hits > 0 ? MAX(hits, LEAST_HITS) : 1));

    /* Reading them all costs little more than reading most, and has no error. */
    return (struct draw){size, MIN(size < count + count / 2 ? size : count, CENSUS_PLACES)};
}

uint64_t draw_place(const struct draw *draw, uint64_t index, uint64_t *random)
{
    return (index * draw->size + random_next(random) % draw->size) / draw->count;
}

void draw_learn(const struct draw *draw, size_t found, double *hits)
{
    double now = draw->count ? MAX((double)found / (double)draw->count, LEAST_HITS) : *hits;

    *hits = *hits > 0 ? *hits + LEARNING_RATE * (now - *hits) : now;
}

void task_set_name(struct task *task, const char *name)
{
    char plain[TEXT_MAX];
    size_t used = 0;

    for (size_t step; *name && used < sizeof(plain) - 1; name += step) {
        size_t digits = strspn(name, "0123456789");
        bool is_in_word = used && isalnum((unsigned char)plain[used - 1]) && name[digits];

        step = digits && !is_in_word ? digits : 1;
        plain[used++] = (char)(digits && !is_in_word ? '*' : *name);
    }
    plain[used] = '\0';
    text_clean(task->name, sizeof(task->name), plain, sizeof(plain));
}

/* Returns the new length, which may be past the end. */
static size_t add_escaped(char *labels, size_t used, const char *lead, const char *text)
{
    if (used < TASK_LABELS_SIZE)
        used += (size_t)snprintf(labels + used, TASK_LABELS_SIZE - used, "%s", lead);
    for (; *text && used < TASK_LABELS_SIZE; text++)
        used += (size_t)snprintf(labels + used, TASK_LABELS_SIZE - used,
                                 strchr("%&=", *text) ? "%%%02X" : "%c", *text);
    return used;
}

void task_add_label(char labels[TASK_LABELS_SIZE], const char *key, const char *value)
{
    size_t before = strlen(labels);

    if (add_escaped(labels, add_escaped(labels, before, before ? "&" : "", key), "=", value) >=
        TASK_LABELS_SIZE)
        labels[before] = '\0';
}
