#include "profile/tasks.h"

#include "profile/loader.h"
#include "profile/threads.h"

#include <errno.h>
#include <string.h>

#define MAX_CENSUS_PARTS 64

static int share_labels(struct profile *profile, const char *text, uint32_t *out)
{
    const char *labels = strtab_intern(&profile->loader->texts, text);
    uint32_t *index =
        labels ? map_put(&profile->loader->task_labels, (const void *)&labels, NULL) : NULL;

    if (!index || (!*index && array_add(&profile->task_labels, labels) < 0))
        return -ENOMEM;
    *out = *index = *index ?: (uint32_t)profile->task_labels.len;
    return 0;
}

int source_take_task(void *context, const struct task_row *row)
{
    struct source *source = context;
    struct source_task *task = array_slot(&source->tasks, row->id);
    struct thread_row lane = {.process = row->process, .name = row->name, .title = ""};

    if (!task || (*row->labels && share_labels(source->profile, row->labels, &task->labels) < 0))
        return -ENOMEM;
    source->profile->has_tasks = task->lane.known = true;
    task->base = row->base;
    task->awaiters = row->awaiters;
    return source->profile->view.tasks ? source_fill_thread(source, &task->lane, &lane) : 0;
}

struct source_task *source_task(struct source *source, uint32_t id)
{
    if (id < source->tasks.len && source->tasks.items[id].lane.known)
        return &source->tasks.items[id];
    source->cursor.bad_rows++;
    return NULL;
}

struct source_task *source_task_of(struct source *source, uint32_t sample_flags)
{
    uint32_t id = sample_flags >> SAMPLE_TASK_SHIFT;

    return id ? source_task(source, id) : NULL;
}

enum thread_state task_state_on_thread(enum thread_state state)
{
    return state == STATE_SLEEP ? STATE_UNINTERRUPTIBLE : state;
}

enum wait_class task_wait_class(const struct census_row *row)
{
    if (row->state != STATE_SLEEP)
        return WAIT_NONE;
    for (int i = WAIT_NONE + 1; i < WAIT_CLASS_COUNT; i++)
        if (strcmp(row->reason, wait_class_name(i)) == 0)
            return i;
    return WAIT_OTHER;
}

int64_t census_parts(const struct census_row *row)
{
    return MAX(MIN(row->reads, MAX_CENSUS_PARTS), 1);
}

void task_count(struct profile *profile, const struct profile_sample *sample)
{
    struct profile_thread *lane = &profile->threads.items[sample->thread];
    int64_t end_ns = sample->time_ns + (sample->measured ? sample->weight_ns : 1);

    lane->start_ns =
        wall_ns(lane->ledger_ns) ? MIN(lane->start_ns, sample->time_ns) : sample->time_ns;
    lane->end_ns = MAX(lane->end_ns, end_ns);
    lane->ledger_ns[sample->state] += sample->weight_ns;
}
