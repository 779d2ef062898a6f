#include "record/task_book.h"

#include <errno.h>

/* Past the first of these, new tasks lose their labels; past the second, they are all one. */
#define MAX_LABELLED_TASKS 100000
#define MAX_TASKS 200000

_Static_assert(2 * MAX_TASKS < UINT32_MAX >> SAMPLE_TASK_SHIFT, "a sample's flags hold the id");

struct task_sum_key {
    const char *reason;
    uint32_t task, stack;
};

void task_book_begin(struct task_book *book, struct namer *namer, struct accounts *accounts,
                     struct store_writer *store, int64_t start_ns)
{
    task_book_free(book);
    *book = (struct task_book){namer, accounts, store, start_ns,
                               .sums = MAP_OF(struct task_sum_key, struct census_row)};
}

void task_book_free(struct task_book *book)
{
    map_free(&book->sums);
}

/* 0 if its process has been forgotten. */
static uint32_t row_of(struct task_book *book, const struct task_entry *entry, uint32_t awaiters,
                       uint32_t base)
{
    struct task_row row = {
        .process = accounts_process_row(book->accounts, &entry->process),
        .awaiters = book->last_id < MAX_TASKS ? awaiters : 0,
        .base = book->last_id < MAX_TASKS ? base : 0,
        .name = book->last_id < MAX_TASKS ? entry->task.name : "[other tasks]",
        .labels = book->last_id < MAX_LABELLED_TASKS ? entry->task.labels : "",
    };
    uint32_t id = row.process ? store_intern_task(book->store, &row) : 0;

    book->last_id = MAX(book->last_id, id);
    return id;
}

int task_book_add(struct task_book *book, const struct task_entry *entry)
{
    struct task_sum_key key = {.reason = entry->task.reason};
    bool added;

    book->unread += entry->unread;
    if (entry->unread)
        return 0;
    if (namer_stack(book->namer, entry_stack(&entry->entry), false, &key.stack) < 0)
        return -ENOMEM;
    if (!entry->reads) {
        book->has_running = true;
        book->running = *entry;
        book->awaiters = key.stack;
        return 0;
    }
    if (!(key.task = row_of(book, entry, 0, 0)))
        return 0;

    struct census_row *sum = map_put(&book->sums, &key, &added);
    if (!sum)
        return -ENOMEM;
    if (added)
        *sum = (struct census_row){.task = key.task,
                                   .stack = key.stack,
                                   .state = key.reason ? STATE_SLEEP : STATE_RUNQUEUE,
                                   .time_ns = MAX(entry->from_ns - book->start_ns, 0),
                                   .reason = key.reason ?: ""};
    sum->span_ns = MAX(entry->to_ns - book->start_ns - sum->time_ns, 1);
    sum->weight_ns += (int64_t)((double)(entry->to_ns - entry->from_ns) * entry->task.count);
    sum->reads += entry->reads;
    return 0;
}

int task_book_mark(struct task_book *book, const struct identity *identity,
                   const struct raw_stack *stack, uint32_t *flags)
{
    const struct task *task = &book->running.task;
    uint32_t base;

    if (!book->has_running || !stack)
        return 0;
    book->has_running = false;
    if (task->turn)
        *flags |= (task->turn % SAMPLE_TURNS + 1) << SAMPLE_TURN_SHIFT;
    if (!*task->name)
        return 0;
    if (accounts_add_process(book->accounts, identity, "", "", "") < 0 ||
        namer_outer_frames(book->namer, stack, task->outer_frames, &base) < 0)
        return -ENOMEM;
    *flags |= row_of(book, &book->running, book->awaiters, base) << SAMPLE_TASK_SHIFT;
    return 0;
}

void task_book_write(struct task_book *book)
{
    struct loss_row loss = {LOSS_TASKS, book->unread,
                            "readings of tasks were dropped, because the task kept changing or was "
                            "of an unknown kind; task time lacks them"};

    map_each (struct census_row, sum, &book->sums)
        store_add_census(book->store, sum);
    map_clear(&book->sums);
    if (loss.count)
        store_set_loss(book->store, &loss);
}
