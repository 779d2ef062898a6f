#include "store/copy.h"

#include "base/strtab.h"

#include <errno.h>

enum copied_table {
    PROCESSES,
    THREADS,
    MODULES,
    FUNCTIONS,
    STACKS,
    CAUSES,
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
};

static void copier_free(struct copier *copier)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        array_free(&copier->ids[table]);
    strtab_free(&copier->loss_names);
    array_free(&copier->loss_counts);
}

static uint32_t new_id(const struct copier *copier, enum copied_table table, uint32_t id)
{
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

/* A process or thread that goes on gets a second row, which readers merge with its first. */
static int copy_process(void *context, const struct process_row *row)
{
    struct copier *copier = context;
    struct process_row copy = *row;

    copy.id = 0;
    return renumber(copier, PROCESSES, row->id, store_put_process(copier->to, &copy));
}

static int copy_thread(void *context, const struct thread_row *row)
{
    struct copier *copier = context;
    struct thread_row copy = *row;

    copy.id = 0;
    copy.process = new_id(copier, PROCESSES, row->process);
    return renumber(copier, THREADS, row->id, store_put_thread(copier->to, &copy));
}

static int copy_module(void *context, const struct module_row *row)
{
    struct copier *copier = context;

    return renumber(copier, MODULES, row->id, store_intern_module(copier->to, row));
}

static int copy_function(void *context, const struct function_row *row)
{
    struct copier *copier = context;
    struct function_row copy = *row;

    copy.module = new_id(copier, MODULES, row->module);
    return renumber(copier, FUNCTIONS, row->id, store_intern_function(copier->to, &copy));
}

static int copy_stack(void *context, const struct stack_row *row)
{
    struct copier *copier = context;
    struct stack_row copy = *row;

    copy.parent = new_id(copier, STACKS, row->parent);
    copy.function = new_id(copier, FUNCTIONS, row->function);
    return renumber(copier, STACKS, row->id, store_intern_stack(copier->to, &copy));
}

static int copy_cause(void *context, const struct cause_row *row)
{
    struct copier *copier = context;

    return renumber(copier, CAUSES, row->id, store_intern_cause(copier->to, row));
}

static int copy_ledger(void *context, const struct ledger_row *row)
{
    struct copier *copier = context;
    struct ledger_row copy = *row;

    copy.thread = new_id(copier, THREADS, row->thread);
    copy.start_ns += copier->start_ns;
    store_add_ledger(copier->to, &copy);
    return 0;
}

static int copy_sample(void *context, const struct sample_row *row)
{
    struct copier *copier = context;
    struct sample_row copy = *row;

    copy.thread = new_id(copier, THREADS, row->thread);
    copy.time_ns += copier->start_ns;
    copy.stack = new_id(copier, STACKS, row->stack);
    copy.waker = new_id(copier, STACKS, row->waker);
    copy.waker_thread = new_id(copier, THREADS, row->waker_thread);
    copy.cause = new_id(copier, CAUSES, row->cause);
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
    if (ledger.ns[row->state] > 0)
        copy_ledger(copier, &ledger);
    return sample.weight_ns > 0 ? copy_sample(copier, &sample) : 0;
}

static void copy_info(struct copier *copier, const struct store_info *info)
{
    struct store_writer *to = copier->to;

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
    store_set_number(to, META_FREQUENCY, info->frequency_hz);
    store_set_number(to, META_CPUS, info->cpus);
    store_set_number(to, META_WAKERS, info->wakers);
    store_set_text(to, META_TARGET, info->target);
    store_set_text(to, META_HOST, info->host);
    store_set_text(to, META_KERNEL, info->kernel);
    store_set_text(to, META_HOOK, info->hook);
    store_set_text(to, META_WRITER, DWELL_VERSION);
    if (is_imported(&info->origin))
        store_set_origin(to, &info->origin);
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
    copy_info(copier, store_reader_info(reader));
    result = store_read(reader, &cursor, &visitor, copier);
    if (result < 0)
        return error_system(error, result, "can't copy %s", path);
    if (cursor.cut_short || cursor.bad_rows)
        store_add_note(copier->to, "this is a copy of a damaged recording, and lacks some rows");
    copier->start_ns += copier->length_ns;
    return 0;
}

int store_copy(const char *const *paths, size_t count, const struct function_namer *namer,
               struct store_writer *to, struct error *error)
{
    CLEANUP(copier_free) struct copier copier = {.to = to, .namer = namer};
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++)
        result = append(&copier, paths[i], error);
    return result < 0 ? result : store_finish(to, copier.start_ns, error);
}
