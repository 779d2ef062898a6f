#include "python/tasks.h"

#include "base/clock.h"
#include "base/text.h"
#include "python/absent.h"
#include "python/awaits.h"

#include <errno.h>

#define CODES_LIMIT ((size_t)4 << 20)
/* A class can be freed, and another made in its place. */
#define TYPES_LIFE_NS NS_PER_S
#define SEARCH_REST_NS (50 * NS_PER_MS)
#define SCAN_REST_NS (200 * NS_PER_MS)
#define MAX_CHAIN 16
/* Of the C stack outside a task's first frame: what holds the task, and what lasts for its turn. */
#define CALLER_WORDS 192
#define MARKER_COMPILED "[compiled coroutine]"

struct stamped_code {
    struct stamped stamped;
    struct script_function *function;
};

/* The first that fits the innermost frame counts. A function's name may have its class before it.
 */
static const struct {
    const char *file, *function, *reason;
} reasons[] = {
    {"/asyncio/tasks.py", "sleep", "timer"},
    {"/asyncio/tasks.py", "_wait", "task"},
    {"/asyncio/tasks.py", "wait_for", "task"},
    {"/asyncio/taskgroups.py", "", "task"},
    {"/asyncio/locks.py", "acquire", "lock"},
    {"/asyncio/locks.py", "", "condition"},
    {"/asyncio/queues.py", "", "channel"},
    {"/asyncio/streams.py", "", "network"},
    {"/asyncio/selector_events.py", "", "network"},
    {"/asyncio/base_events.py", "_create_connection_transport", "network"},
    {"/asyncio/base_events.py", "getaddrinfo", "network"},
    {"/asyncio/base_events.py", "serve_forever", "network"},
    {"/asyncio/base_subprocess.py", "", "child"},
    {"/aiohttp/streams.py", "", "network"},
    {"/aiohttp/base_protocol.py", "", "network"},
    {"/aiohttp/web_protocol.py", "start", "network"},
    {"/gevent/hub.py", "sleep", "timer"},
    {"/gevent/_socket3.py", "", "network"},
    {"/gevent/_socketcommon.py", "", "network"},
    {"/gevent/ssl.py", "", "network"},
    {"/gevent/_ssl3.py", "", "network"},
    {"/gevent/lock.py", "", "lock"},
    {"/gevent/thread.py", "acquire", "lock"},
};

static void release_code(void *entry)
{
    script_function_unref(((struct stamped_code *)entry)->function);
    free(entry);
}

void python_tasks_init(struct python_tasks *tasks, const struct python_process *process,
                       struct memory *memory)
{
    *tasks = (struct python_tasks){.memory = memory, .heap.process = process};
    stamped_init(&tasks->codes, CODES_LIMIT, release_code);
}

void python_tasks_free(struct python_tasks *tasks)
{
    python_places_free(&tasks->asyncio.places);
    python_places_free(&tasks->greenlets.places);
    stamped_free(&tasks->codes);
    array_free(&tasks->stack.frames);
}

/* `*out` is NULL if no code object is there. Returns 0 or -ENOMEM. */
static int find_code(struct python_tasks *tasks, uint64_t address, struct script_function **out)
{
    const struct python_layout *layout = &tasks->heap.process->layout;
    const uint32_t stamps[] = {layout->code_name, layout->code_lines, layout->code_first_line};
    struct stamped_code *code = stamped_get(&tasks->codes, address);

    *out = code ? code->function : NULL;
    if (code)
        return 0;

    int result = python_absent_read(tasks->memory, tasks->heap.process, address, out);
    if (!*out)
        return result;
    if (!(code = calloc(1, sizeof(*code)))) {
        script_function_unref(TAKE(*out));
        return -ENOMEM;
    }
    code->function = *out;
    code->stamped.size = script_function_size(*out);
    for (size_t i = 0; i < COUNT_OF(stamps); i++)
        stamped_add(&code->stamped, address + stamps[i], sizeof(uint32_t),
                    memory_number(tasks->memory, address + stamps[i], sizeof(uint32_t)));
    return stamped_put(&tasks->codes, address, &code->stamped);
}

/* Checks, all at once, that the code objects which the readings have are those that were kept. */
static void confirm_codes(struct python_tasks *tasks, const struct python_readings *readings,
                          int64_t since_ns)
{
    stamped_trim(&tasks->codes);
    for (size_t i = 0; i < readings->count; i++)
        for (size_t depth = 0; depth < readings->all[i].depth; depth++)
            (void)stamped_get(&tasks->codes, readings->all[i].frames[depth].code);
    stamped_confirm(&tasks->codes, tasks->memory, since_ns);
}

/* Refills the stack from the reading of that index outwards. Returns 1, 0 if torn, or -ENOMEM. */
static int fill_stack(struct python_tasks *tasks, const struct python_readings *readings,
                      uint32_t index)
{
    struct merged_stack *stack = &tasks->stack;

    stack->frames.len = 0;
    stack->complete = true;
    for (int links = 0; index != NO_READING && links < MAX_CHAIN; links++) {
        const struct python_reading *reading = &readings->all[index];
        const char *marker = !reading->depth      ? MARKER_COMPILED
                             : reading->lacks_end ? MARKER_SKIPPED
                                                  : NULL;

        if (marker && array_add(&stack->frames, (struct merged_frame){.marker = marker}) < 0)
            return -ENOMEM;
        for (size_t i = reading->depth; i-- > 0;) {
            struct merged_frame frame = {0};
            int result = find_code(tasks, reading->frames[i].code, &frame.code);

            if (result < 0 || !frame.code)
                return result;
            frame.line = script_function_line(frame.code, reading->frames[i].instruction);
            if (!frame.code->is_shim && array_add(&stack->frames, frame) < 0)
                return -ENOMEM;
        }
        stack->complete = !reading->lacks_start;
        index = reading->awaiter;
    }
    return 1;
}

static const char *reason_of(const struct python_reading *reading, const struct merged_stack *stack)
{
    const struct script_function *code = stack->frames.len ? stack->frames.items[0].code : NULL;

    if (reading->is_ready || reading->awaits_task)
        return reading->is_ready ? NULL : "task";
    for (size_t i = 0; code && i < COUNT_OF(reasons); i++)
        if (text_ends_with(code->file, reasons[i].file) &&
            text_ends_with(code->name, reasons[i].function))
            return reasons[i].reason;
    return "other";
}

/* asyncio's own names are only numbers. */
static void name_task(struct task *task, const char *given, const struct script_function *first)
{
    task_set_name(task, given);
    if (!*task->name || strcmp(task->name, "Task-*") == 0)
        text_clean(task->name, sizeof(task->name), first ? first->name : MARKER_COMPILED, TEXT_MAX);
}

/* The hub is the event loop, and each thread of gevent's pool has a greenlet that is no task. */
static bool is_gevents_own(const struct script_function *first)
{
    return first &&
           (text_ends_with(first->file, "/gevent/hub.py") ||
            text_ends_with(first->file, "/gevent/threadpool.py")) &&
           text_ends_with(first->name, "run");
}

static int add_readings(struct python_tasks *tasks, struct census *census,
                        const struct python_readings *readings)
{
    for (uint32_t i = 0; i < readings->count; i++) {
        const struct python_reading *reading = &readings->all[i];
        struct task task = {.stack = &tasks->stack, .count = reading->count};
        struct script_function *first = NULL;

        if (!reading->count || reading->is_running)
            continue;

        int result = fill_stack(tasks, readings, i);
        census->unread += result == 0;
        if (result < 0 ||
            (result && reading->depth && find_code(tasks, reading->frames[0].code, &first) < 0))
            return -ENOMEM;
        name_task(&task, reading->name, first);
        task.reason = reason_of(reading, &tasks->stack);
        if (result && !(reading->is_greenlet && is_gevents_own(first)) &&
            census->add(census, &task) < 0)
            return -ENOMEM;
    }
    return 0;
}

static struct python_readings *begin_readings(struct python_tasks *tasks, struct census *census)
{
    struct python_readings *readings = census->scratch;

    if (monotonic_ns() > tasks->types_due_ns) {
        memset(tasks->heap.types, 0, sizeof(tasks->heap.types));
        tasks->types_due_ns = monotonic_ns() + TYPES_LIFE_NS;
    }
    tasks->heap.probe = &census->probe;
    memset(readings, 0, offsetof(struct python_readings, all));
    readings->heap = &tasks->heap;
    readings->random = random_next(&census->random);
    return readings;
}

/* A program that is importing modules would have each of them looked at again and again. */
static void find_modules(struct python_tasks *tasks, struct census *census)
{
    if (monotonic_ns() < tasks->search_due_ns)
        return;
    tasks->search_due_ns =
        monotonic_ns() +
        (tasks->asyncio.is_loaded || tasks->greenlets.type ? SCAN_REST_NS : SEARCH_REST_NS);
    python_asyncio_find(&tasks->asyncio, census, &tasks->heap);
    python_greenlets_find(&tasks->greenlets, census, &tasks->heap);
}

int python_tasks_list(struct python_tasks *tasks, struct census *census)
{
    struct python_readings *readings = begin_readings(tasks, census);
    int64_t now = monotonic_ns();
    int result = 0;

    /* If the search is put off, finding no tasks says nothing of the next census. */
    census->is_partial |=
        now < tasks->search_due_ns && !tasks->asyncio.is_loaded && !tasks->greenlets.type;
    find_modules(tasks, census);
    if (tasks->asyncio.is_loaded)
        result = python_asyncio_read(&tasks->asyncio, census, readings);
    if (tasks->greenlets.type && result == 0)
        result = python_greenlets_read(&tasks->greenlets, census, readings);
    if (result == -ESTALE) {
        census->unread++;
        return 0;
    }
    census->has_tasks |= readings->has_tasks;
    census->is_partial |= readings->is_partial;
    census->unread += (int64_t)readings->unread;
    confirm_codes(tasks, readings, now);
    return result ?: add_readings(tasks, census, readings);
}

/* It lies after the readings. */
struct running_search {
    struct python_readings readings;
    uint64_t words[CALLER_WORDS];
    uint32_t order[CALLER_WORDS], count; /* of the words to try */
    uint32_t found, index;               /* the word, or CALLER_WORDS; and its reading */
};

static void search_words(struct probe *probe, void *context)
{
    struct running_search *search = context;

    (void)probe;
    search->found = CALLER_WORDS;
    for (size_t i = 0; i < search->count && search->found == CALLER_WORDS; i++) {
        uint64_t word = search->words[search->order[i]];

        if (probe_is_pointer(word) &&
            python_read_task(&search->readings, word, &search->index) == READ_WHOLE)
            search->found = search->order[i];
    }
}

/*
 * The C code that runs a task has its address on the stack. The task is read afterwards, so one
 * that has ended by now isn't found. Returns its reading, or NULL.
 */
static const struct python_reading *find_running(struct python_tasks *tasks, struct census *census,
                                                 const uint64_t *words)
{
    struct running_search *search = (struct running_search *)begin_readings(tasks, census);
    bool scans = monotonic_ns() >= tasks->scan_due_ns;

    memcpy(search->words, words, sizeof(search->words));
    search->count = scans ? CALLER_WORDS : MIN(tasks->hint_count, PYTHON_TASK_HINTS);
    for (uint32_t i = 0; i < search->count; i++)
        search->order[i] = scans ? i : tasks->hints[i];
    if (scans)
        tasks->scan_due_ns = monotonic_ns() + (tasks->hint_count ? SCAN_REST_NS : SEARCH_REST_NS);
    if (!search->count || !probe_run(&census->probe, search_words, search) ||
        search->found == CALLER_WORDS)
        return NULL;

    bool is_new = true;
    for (size_t i = 0; i < MIN(tasks->hint_count, PYTHON_TASK_HINTS); i++)
        is_new &= tasks->hints[i] != search->found;
    if (is_new)
        tasks->hints[tasks->hint_count++ % PYTHON_TASK_HINTS] = search->found;
    return &search->readings.all[search->index];
}

/* Adds its name and its awaiters, if it is the task that began in `first`. */
static int describe_running(struct python_tasks *tasks, struct census *census,
                            const struct python_reading *reading,
                            const struct script_function *first, struct task *out)
{
    struct script_function *code = NULL;

    confirm_codes(tasks, census->scratch, monotonic_ns() - SCAN_REST_NS);
    if (reading->depth && find_code(tasks, reading->frames[0].code, &code) < 0)
        return -ENOMEM;
    if (!code || code->first_line != first->first_line || strcmp(code->name, first->name) != 0)
        return 1;

    int result = fill_stack(tasks, census->scratch, reading->awaiter);
    name_task(out, reading->name, first);
    out->stack = result > 0 ? &tasks->stack : NULL;
    return result < 0 ? result : 1;
}

static int name_running_greenlet(const struct merged_stack *stack, struct task *out)
{
    const struct merged_frame *first = python_greenlet_start(stack);

    if (!first)
        return 0;
    while (!first->code || first->code->is_builtin)
        first--;
    if (is_gevents_own(first->code))
        return 0;
    name_task(out, "", first->code);
    out->outer_frames = stack->frames.len - 1 - (size_t)(first - stack->frames.items);
    return 1;
}

int python_tasks_running(struct python_tasks *tasks, struct census *census,
                         const struct snapshot *snapshot, const struct native_stack *native,
                         const struct merged_stack *stack, struct task *out)
{
    const struct merged_frame *first = NULL;
    uint64_t words[CALLER_WORDS];

    array_each (frame, &stack->frames)
        first = frame->code && frame->code->is_coroutine ? frame : first;
    tasks->heap.probe = &census->probe;
    if (first && !tasks->asyncio.is_loaded)
        find_modules(tasks, census);
    if (!first || !tasks->asyncio.is_loaded)
        return tasks->greenlets.type ? name_running_greenlet(stack, out) : 0;
    name_task(out, "", first->code);
    out->outer_frames = stack->frames.len - 1 - (size_t)(first - stack->frames.items);

    uint64_t caller =
        first->place < native->frames.len ? native->frames.items[first->place].cfa : 0;
    for (size_t i = 0; i < CALLER_WORDS; i++)
        words[i] = caller ? snapshot_word(snapshot, caller + i * WORD) : 0;
    out->turn = hash_bytes(words, sizeof(words));

    const struct python_reading *reading =
        caller && !census->is_over_budget ? find_running(tasks, census, words) : NULL;
    return reading ? describe_running(tasks, census, reading, first->code, out) : 1;
}
