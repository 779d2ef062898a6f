#include "go/tasks.h"

#include "base/clock.h"
#include "base/text.h"
#include "walker_table.h"

#include <errno.h>

#define MAX_ZEROED_SIZE (16 << 20)
#define MAX_SEARCHES 8
#define FIRST_REST_NS (5 * NS_PER_MS)
#define ORIGIN_WORD (GO_ORIGIN_OFFSET / sizeof(uint64_t))
#define LABELS_AFTER_START 6 /* words */
#define REASON_FRAMES 8

_Static_assert(sizeof(struct go_listing) <= CENSUS_SCRATCH_SIZE, "it is kept there");

struct go_known_function {
    char name[TASK_NAME_SIZE]; /* for a wrapper, that of the function which it calls */
    const char *reason;
};

/*
 * runtime.g has a reason too, but each version numbers them anew. Of the few frames above a park,
 * the outermost that is here counts.
 */
static const struct {
    const char *start, *reason;
} reasons[] = {
    {"time.Sleep", "timer"},
    {"runtime.netpollblock", "network"},
    {"runtime.chanrecv", "channel"},
    {"runtime.chansend", "channel"},
    {"runtime.selectgo", "channel"},
    {"runtime.semacquire", "lock"},
    {"sync.runtime_notifyListWait", "condition"},
    {"sync.(*WaitGroup).Wait", "task"},
};

struct go_task_program *go_task_program_new(const struct candidate *candidate,
                                            const struct go_table *table)
{
    struct go_task_program *program = malloc(sizeof(*program));

    if (!program)
        return NULL;
    *program = (struct go_task_program){binary_ref(candidate->binary), candidate->elf, *table,
                                        .functions = MAP_OF(uint64_t, struct go_known_function)};
    program->table.file = &program->file;
    for (size_t i = 0; i < program->file.segment_count; i++) {
        const Elf64_Phdr *segment = &program->file.segments[i];

        if (segment->p_type != PT_LOAD || segment->p_memsz <= segment->p_filesz)
            continue;
        program->zeroed_start = (segment->p_vaddr + segment->p_filesz) & ~(sizeof(uint64_t) - 1);
        program->zeroed_end =
            program->zeroed_start + MIN(segment->p_memsz - segment->p_filesz, MAX_ZEROED_SIZE);
    }
    return program;
}

void go_task_program_free(struct go_task_program *program)
{
    binary_unref(program->binary);
    map_free(&program->functions);
    free(program);
}

/* `start` is as the file numbers it. Valid until the next call; NULL without memory. */
static const struct go_known_function *function_at(struct go_task_program *program, uint64_t start)
{
    static const struct go_known_function unknown = {.name = "[unknown]"};
    struct go_known_function *known = map_get(&program->functions, &start);
    struct go_function function;

    if (known)
        return known;
    if (go_table_find(&program->table, start, &function) <= 0 || function.start != start ||
        go_table_find(&program->table, go_table_wrapped(&program->table, &function), &function) <=
            0)
        return &unknown;
    if (!(known = map_put(&program->functions, &start, NULL)))
        return NULL;
    go_table_name(&program->table, function.name, known->name, sizeof(known->name));
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (text_starts_with(known->name, reasons[i].start))
            known->reason = reasons[i].reason;
    return known;
}

/* The first goroutine began in runtime.main, which shows where the others say so. */
static bool learn_offsets(struct go_tasks *tasks, const struct go_search *search)
{
    for (size_t i = ORIGIN_WORD; i + LABELS_AFTER_START < GO_WORDS; i++) {
        const struct go_known_function *function =
            search->first[i] > tasks->bias
                ? function_at(tasks->program, search->first[i] - tasks->bias)
                : NULL;

        if (function && strcmp(function->name, "runtime.main") == 0) {
            tasks->at =
                (struct go_offsets){search->slice, search->id_word, i, i + LABELS_AFTER_START};
            return true;
        }
    }
    return false;
}

/* A program may have only just started, so this tries again, ever more seldom. */
static bool find_goroutines(struct go_tasks *tasks, struct census *census)
{
    struct go_search *search = census->scratch;

    if (tasks->at.slice || monotonic_ns() < tasks->search_due_ns)
        return tasks->at.slice;
    search->start = tasks->program->zeroed_start + tasks->bias;
    search->end = tasks->program->zeroed_end + tasks->bias;
    for (int i = 0;
         i < MAX_SEARCHES && probe_run(&census->probe, go_search_slice, search) && search->slice;
         i++)
        if (learn_offsets(tasks, search))
            return true;
    tasks->search_rest_ns = 2 * tasks->search_rest_ns ?: FIRST_REST_NS;
    tasks->search_due_ns = monotonic_ns() + tasks->search_rest_ns;
    return false;
}

/* Returns 0 for one of the runtime's own, such as the collector's, which Go's dumps leave out too.
 */
static int name_task(struct go_tasks *tasks, uint64_t start, struct task *out)
{
    const struct go_known_function *function = function_at(tasks->program, start - tasks->bias);

    if (!function)
        return -ENOMEM;
    bool is_main = strcmp(function->name, "runtime.main") == 0;
    (void)snprintf(out->name, sizeof(out->name), "%s", is_main ? "main.main" : function->name);
    return is_main || !text_starts_with(function->name, "runtime.");
}

static const char *reason_of(struct go_tasks *tasks, const struct merged_stack *stack)
{
    const char *reason = "other";

    for (size_t i = 0; i < MIN(stack->frames.len, REASON_FRAMES); i++) {
        const struct native_frame *frame = stack->frames.items[i].native;
        const struct go_known_function *function =
            frame->binary == tasks->program->binary
                ? function_at(tasks->program, frame->function_start)
                : NULL;

        reason = function && function->reason ? function->reason : reason;
    }
    return reason;
}

static int add_parked(struct go_tasks *tasks, struct census *census, const struct go_parked *parked,
                      double count)
{
    struct task task = {.count = count};
    struct snapshot snapshot = {
        .taken_ns = monotonic_ns(),
        .pid = tasks->pid,
        .user = USER_64BIT,
        .regs = {[DWREG_SP] = parked->sp, [DWREG_PC] = parked->pc},
        .stacks = {{parked->sp, parked->stack_size, parked->stack, NULL}},
    };
    int result = name_task(tasks, parked->start, &task);

    if (result == 0)
        tasks->own_starts[tasks->own_count++ % GO_MAX_OWN_STARTS] = parked->start;
    if (result <= 0)
        return result;
    if (!(task.stack = census->unwind(census, &snapshot)))
        return -ENOMEM;
    /* A stack that was copied whole leads to its start, unless it changed meanwhile. */
    if (!task.stack->complete && parked->stack_size < GO_STACK_LIMIT) {
        census->unread++;
        return 0;
    }
    task.reason = parked->is_ready ? NULL : reason_of(tasks, task.stack);
    memcpy(task.labels, parked->labels, sizeof(task.labels));
    return census->add(census, &task);
}

int go_tasks_list(struct go_tasks *tasks, struct census *census)
{
    struct go_listing *listing = census->scratch;
    int result = 0;

    if (!find_goroutines(tasks, census))
        return 0;
    listing->at = tasks->at;
    listing->own_starts = tasks->own_starts;
    listing->hits = tasks->hits;
    listing->random = random_next(&census->random);
    census->has_tasks = true;
    if (!probe_run(&census->probe, go_list_parked, listing)) {
        census->unread++;
        return 0;
    }
    draw_learn(&listing->draw, listing->count, &tasks->hits);
    census->is_partial |= listing->draw.count < listing->draw.size;
    census->unread += (int64_t)listing->torn;
    for (size_t i = 0; i < listing->count && result == 0; i++)
        result = add_parked(tasks, census, &listing->found[i], draw_weight(&listing->draw));
    return result;
}

int go_tasks_running(struct go_tasks *tasks, struct census *census, const struct snapshot *snapshot,
                     struct task *out)
{
    const struct go_stack *stack = snapshot_section(snapshot, WALKER_go, sizeof(*stack));
    struct go_labels *labels = census->scratch;

    if (!stack || !stack->program.high || !find_goroutines(tasks, census))
        return 0;
    labels->address = stack->origin[tasks->at.labels - ORIGIN_WORD];
    if (labels->address && probe_run(&census->probe, go_read_labels, labels))
        memcpy(out->labels, labels->text, sizeof(out->labels));

    int result = name_task(tasks, stack->origin[tasks->at.start - ORIGIN_WORD], out);
    if (result <= 0)
        *out = (struct task){0};
    return result;
}
