#include "store/copy.h"

#include "base/clock.h"
#include "base/strtab.h"
#include "base/text.h"
#include "store/thinner.h"

#include <errno.h>

#define THINNING_FACTOR 4

enum copied_table {
    PROCESSES,
    THREADS,
    MODULES,
    FUNCTIONS,
    STACKS,
    CAUSES,
    TASKS,
    TABLE_COUNT,
};

struct copier {
    struct store_writer *to;
    const struct function_namer *namer;
    int64_t start_ns, length_ns; /* of the recording that is being read, within the copy */
    int64_t own_cpu_ns, bpf_cpu_ns, widest_tick_ns;
    ARRAY(uint32_t) ids[TABLE_COUNT]; /* each of its rows' id in the copy */
    struct strtab loss_names;
    ARRAY(int64_t) loss_counts;

    /* These are written once something refers to them. */
    ARRAY(struct function_row) functions;
    ARRAY(struct stack_row) stacks;
    ARRAY(uint32_t) path; /* scratch, as long as `stacks` */
    struct strtab texts;

    bool thins;
    struct thinner *thinner;
    struct strtab identities; /* of processes and threads */
    ARRAY(uint32_t) rows;     /* by those */
};

static void copier_free(struct copier *copier)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        array_free(&copier->ids[table]);
    strtab_free(&copier->loss_names);
    array_free(&copier->loss_counts);
    array_free(&copier->functions);
    array_free(&copier->stacks);
    array_free(&copier->path);
    strtab_free(&copier->texts);
    thinner_free(copier->thinner);
    strtab_free(&copier->identities);
    array_free(&copier->rows);
}

static uint32_t write_function(struct copier *copier, uint32_t id)
{
    if (id >= copier->functions.len || !copier->functions.items[id].name)
        return 0;

    uint32_t *copy = &copier->ids[FUNCTIONS].items[id];
    return *copy = *copy ?: store_intern_function(copier->to, &copier->functions.items[id]);
}

/* A parent has a lower id, and is written first. */
static void write_stack(struct copier *copier, uint32_t id)
{
    uint32_t *copies = copier->ids[STACKS].items;
    size_t depth = 0;

    for (; id < copier->stacks.len && copier->stacks.items[id].id && !copies[id];
         id = copier->stacks.items[id].parent)
        copier->path.items[depth++] = id;
    while (depth-- > 0) {
        struct stack_row row = copier->stacks.items[copier->path.items[depth]];

        row.parent = copies[row.parent];
        row.function = write_function(copier, row.function);
        copies[row.id] = store_intern_stack(copier->to, &row);
    }
}

static uint32_t new_id(struct copier *copier, enum copied_table table, uint32_t id)
{
    if (table == STACKS)
        write_stack(copier, id);
    return id < copier->ids[table].len ? copier->ids[table].items[id] : 0;
}

static int renumber(struct copier *copier, enum copied_table table, uint32_t id, uint32_t copy)
{
    uint32_t *slot = array_slot(&copier->ids[table], id);

    if (!slot)
        return -ENOMEM;
    *slot = copy;
    return 0;
}

static int copy_loss(void *context, const struct loss_row *row)
{
    struct copier *copier = context;
    struct loss_row copy = *row;
    int index = strtab_add(&copier->loss_names, row->name);

    if (index < 0 ||
        ((size_t)index == copier->loss_counts.len && !array_push(&copier->loss_counts)))
        return -ENOMEM;
    copy.count = copier->loss_counts.items[index] += row->count;
    store_set_loss(copier->to, &copy);
    return 0;
}

static int copy_note(void *context, const char *text)
{
    store_add_note(((struct copier *)context)->to, text);
    return 0;
}

/*
 * Where the row of a process or thread is kept; NULL without memory. One that goes on gets a second
 * row, which readers merge with its first, unless it is thinned: then its rows must join up.
 */
static uint32_t *row_of(struct copier *copier, uint32_t process, uint32_t id, const char *name,
                        const char *title)
{
    char identity[3 * TEXT_MAX];

    (void)snprintf(identity, sizeof(identity), "%u %u %s\n%s", process, id, name, title);
    int index = strtab_add(&copier->identities, identity);
    uint32_t *row = index < 0 ? NULL : array_slot(&copier->rows, (size_t)index);
    if (row && !copier->thins)
        *row = 0;
    return row;
}

static int copy_process(void *context, const struct process_row *row)
{
    struct copier *copier = context;
    struct process_row copy = *row;
    uint32_t *id = row_of(copier, 0, row->pid, row->name, row->title);

    if (!id)
        return -ENOMEM;
    copy.id = *id;
    return renumber(copier, PROCESSES, row->id, *id = store_put_process(copier->to, &copy));
}

static int copy_thread(void *context, const struct thread_row *row)
{
    struct copier *copier = context;
    struct thread_row copy = *row;

    copy.process = new_id(copier, PROCESSES, row->process);
    uint32_t *id = row_of(copier, copy.process + 1, row->tid, row->name, row->title);
    if (!id)
        return -ENOMEM;
    copy.id = *id;
    return renumber(copier, THREADS, row->id, *id = store_put_thread(copier->to, &copy));
}

static int copy_module(void *context, const struct module_row *row)
{
    struct copier *copier = context;

    return renumber(copier, MODULES, row->id, store_intern_module(copier->to, row));
}

static int copy_function(void *context, const struct function_row *row)
{
    struct copier *copier = context;
    struct function_row *copy = array_slot(&copier->functions, row->id);

    if (!copy)
        return -ENOMEM;
    *copy = *row;
    copy->module = new_id(copier, MODULES, row->module);

    const char **texts[] = {&copy->name, &copy->file, &copy->language, &copy->signature,
                            &copy->unit};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (!(*texts[i] = strtab_intern(&copier->texts, *texts[i])))
            return -ENOMEM;
    return renumber(copier, FUNCTIONS, row->id, 0);
}

static int copy_stack(void *context, const struct stack_row *row)
{
    struct copier *copier = context;
    struct stack_row *copy = array_slot(&copier->stacks, row->id);

    if (!copy || array_reserve(&copier->path, copier->stacks.len) < 0)
        return -ENOMEM;
    *copy = *row;
    return renumber(copier, STACKS, row->id, 0);
}

static int copy_cause(void *context, const struct cause_row *row)
{
    struct copier *copier = context;

    return renumber(copier, CAUSES, row->id, store_intern_cause(copier->to, row));
}

static int copy_task(void *context, const struct task_row *row)
{
    struct copier *copier = context;
    struct task_row copy = *row;

    copy.process = new_id(copier, PROCESSES, row->process);
    copy.base = new_id(copier, STACKS, row->base);
    copy.awaiters = new_id(copier, STACKS, row->awaiters);
    return renumber(copier, TASKS, row->id, store_intern_task(copier->to, &copy));
}

static int copy_census(void *context, const struct census_row *row)
{
    struct copier *copier = context;
    struct census_row copy = *row;

    copy.task = new_id(copier, TASKS, row->task);
    copy.stack = new_id(copier, STACKS, row->stack);
    copy.time_ns += copier->start_ns;
    if (copier->thinner)
        return thinner_add_census(copier->thinner, &copy);
    store_add_census(copier->to, &copy);
    return 0;
}

static int copy_ledger(void *context, const struct ledger_row *row)
{
    struct copier *copier = context;
    struct ledger_row copy = *row;

    copy.thread = new_id(copier, THREADS, row->thread);
    copy.start_ns += copier->start_ns;
    if (copier->thinner)
        return thinner_add_ledger(copier->thinner, &copy);
    store_add_ledger(copier->to, &copy);
    return 0;
}

static int copy_sample(void *context, const struct sample_row *row)
{
    struct copier *copier = context;
    struct sample_row copy = *row;

    copy.thread = new_id(copier, THREADS, row->thread);
    copy.time_ns += copier->start_ns;

    int chosen = copier->thinner ? thinner_choose(copier->thinner, &copy) : 1;
    if (chosen <= 0)
        return chosen;
    copy.stack = new_id(copier, STACKS, row->stack);
    copy.waker = new_id(copier, STACKS, row->waker);
    copy.waker_thread = new_id(copier, THREADS, row->waker_thread);
    copy.cause = new_id(copier, CAUSES, row->cause);

    uint32_t task = new_id(copier, TASKS, row->flags >> SAMPLE_TASK_SHIFT);
    copy.flags &= (1U << SAMPLE_TASK_SHIFT) - 1;
    copy.flags |= task <= UINT32_MAX >> SAMPLE_TASK_SHIFT ? task << SAMPLE_TASK_SHIFT : 0;
    if (copier->thinner)
        return thinner_add_sample(copier->thinner, &copy, row->time_ns == 0);
    store_add_sample(copier->to, &copy);
    return 0;
}

/* A finished recording has no ongoing waits, but the rows that they stand for. */
static int copy_ongoing(void *context, const struct ongoing_row *row)
{
    struct copier *copier = context;
    struct ledger_row ledger = {.thread = row->thread, .start_ns = row->ledger_ns};
    struct sample_row sample = {
        .thread = row->thread,
        .state = row->state,
        .time_ns = row->wait_ns,
        .weight_ns = copier->length_ns - row->wait_ns,
        .flags = row->flags | SAMPLE_MEASURED,
        .stack = row->stack,
        .cause = row->cause,
    };

    ledger.ns[row->state] = copier->length_ns - row->ledger_ns;
    if (ledger.ns[row->state] > 0 && copy_ledger(copier, &ledger) < 0)
        return -ENOMEM;
    return sample.weight_ns > 0 ? copy_sample(copier, &sample) : 0;
}

static int copy_info(struct copier *copier, const struct store_info *info)
{
    struct store_writer *to = copier->to;
    int64_t hz = copier->thins ? MAX(info->frequency_hz / THINNING_FACTOR, 1) : info->frequency_hz;

    if (copier->thins && !copier->thinner && !(copier->thinner = thinner_new(to, NS_PER_S / hz)))
        return -ENOMEM;
    if (copier->thins || info->thinned)
        store_set_number(to, META_THINNED, info->thinned + copier->thins);
    copier->length_ns = info->duration_ns;
    copier->own_cpu_ns += info->own_cpu_ns;
    copier->bpf_cpu_ns += info->bpf_cpu_ns;
    copier->widest_tick_ns = MAX(copier->widest_tick_ns, info->widest_tick_ns);
    if (!copier->start_ns)
        store_set_number(to, META_STARTED, info->started_unix_ns);
    store_set_number(to, META_PAUSED, info->paused_ns);
    store_set_number(to, META_OWN_CPU, copier->own_cpu_ns);
    store_set_number(to, META_BPF_CPU, copier->bpf_cpu_ns);
    store_set_number(to, META_WIDEST_TICK, copier->widest_tick_ns);
    store_set_number(to, META_FREQUENCY, hz);
    store_set_number(to, META_CPUS, info->cpus);
    store_set_number(to, META_WAKERS, info->wakers);
    store_set_text(to, META_TARGET, info->target);
    store_set_text(to, META_HOST, info->host);
    store_set_text(to, META_KERNEL, info->kernel);
    store_set_text(to, META_HOOK, info->hook);
    store_set_text(to, META_WRITER, DWELL_VERSION);
    if (is_imported(&info->origin))
        store_set_origin(to, &info->origin);
    return 0;
}

static int append(struct copier *copier, const char *path, struct error *error)
{
    static const struct store_visitor visitor = {
        .loss = copy_loss,
        .note = copy_note,
        .process = copy_process,
        .thread = copy_thread,
        .module = copy_module,
        .function = copy_function,
        .stack = copy_stack,
        .cause = copy_cause,
        .task = copy_task,
        .census = copy_census,
        .ledger = copy_ledger,
        .sample = copy_sample,
        .ongoing = copy_ongoing,
    };
    CLEANUP(store_reader_free_p) struct store_reader *reader = NULL;
    struct store_cursor cursor = {0};
    int result = store_reader_open(path, &reader, error);

    if (result < 0)
        return result;
    for (int table = 0; table < TABLE_COUNT; table++)
        copier->ids[table].len = 0;
    store_reader_use_namer(reader, copier->namer);
    copier->functions.len = copier->stacks.len = 0;
    result = copy_info(copier, store_reader_info(reader))
                 ?: store_read(reader, &cursor, &visitor, copier);
    if (result < 0)
        return error_system(error, result, "can't copy %s", path);
    if (cursor.cut_short || cursor.bad_rows)
        store_add_note(copier->to, "this is a copy of a damaged recording, and lacks some rows");
    copier->start_ns += copier->length_ns;
    return 0;
}

static int append_all(struct copier *copier, const char *const *paths, size_t count,
                      struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++)
        result = append(copier, paths[i], error);
    if (copier->thinner)
        thinner_flush(copier->thinner);
    return result < 0 ? result : store_finish(copier->to, copier->start_ns, error);
}

int store_copy(const char *const *paths, size_t count, const struct function_namer *namer,
               struct store_writer *to, struct error *error)
{
    CLEANUP(copier_free) struct copier copier = {.to = to, .namer = namer};

    return append_all(&copier, paths, count, error);
}

int store_copy_thinned(const char *const *paths, size_t count, struct store_writer *to,
                       struct error *error)
{
    CLEANUP(copier_free) struct copier copier = {.to = to, .thins = true};

    return append_all(&copier, paths, count, error);
}
