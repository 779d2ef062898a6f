#include "python/tasks.h"

#include "base/clock.h"
#include "base/text.h"
#include "python/absent.h"
#include "python/awaits.h"

#include <errno.h>

#define CODES_LIMIT ((size_t)4 << 20)
/* A class can be freed, and another made in its place. */
#define TYPES_LIFE_NS NS_PER_S
#define MAX_CHAIN 16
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

static const char unknown_reason[] = "other";

static void release_code(void *entry)
{
    script_function_unref(((struct stamped_code *)entry)->function);
    free(entry);
}

void python_tasks_init(struct python_tasks *tasks, const struct python_process *process,
                       struct python_interpreter *interpreter, const struct services *services)
{
    *tasks =
        (struct python_tasks){.memory = services->memory,
                              .heap.process = process,
                              .waits = {.interpreter = interpreter, .warner = services->warner}};
    stamped_init(&tasks->codes, CODES_LIMIT, release_code);
}

void python_tasks_free(struct python_tasks *tasks)
{
    python_places_free(&tasks->asyncio.places);
    array_free(&tasks->greenlets.pools.arenas);
    stamped_free(&tasks->codes);
    array_free(&tasks->stack.frames);
}

int python_tasks_code(struct python_tasks *tasks, uint64_t address, struct script_function **out)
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

void python_tasks_confirm(struct python_tasks *tasks, const struct python_readings *readings,
                          int64_t since_ns)
{
    stamped_trim(&tasks->codes);
    for (size_t i = 0; i < readings->count; i++)
        for (size_t depth = 0; depth < readings->all[i].depth; depth++)
            (void)stamped_get(&tasks->codes, readings->all[i].frames[depth].code);
    stamped_confirm(&tasks->codes, tasks->memory, since_ns);
}

int python_tasks_fill_stack(struct python_tasks *tasks, const struct python_readings *readings,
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
            int result = python_tasks_code(tasks, reading->frames[i].code, &frame.code);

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
    if (code && reading->has_zero_argument && text_ends_with(code->file, "/gevent/hub.py") &&
        strcmp(code->name, "sleep") == 0)
        return NULL;
    for (size_t i = 0; code && i < COUNT_OF(reasons); i++)
        if (text_ends_with(code->file, reasons[i].file) &&
            text_ends_with(code->name, reasons[i].function))
            return reasons[i].reason;
    return unknown_reason;
}

/* asyncio's own names are only numbers. */
void python_name_task(struct task *task, const char *given, const struct script_function *first)
{
    task_set_name(task, given);
    if (!*task->name || strcmp(task->name, "Task-*") == 0)
        text_clean(task->name, sizeof(task->name), first ? first->name : MARKER_COMPILED, TEXT_MAX);
}

/* The hub is the event loop, and each thread of gevent's pool has greenlets that are no tasks. */
bool python_is_gevents_own(const struct script_function *first)
{
    return first &&
           (text_ends_with(first->file, "/gevent/threadpool.py") ||
            (text_ends_with(first->file, "/gevent/hub.py") && text_ends_with(first->name, "run")));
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

        int result = python_tasks_fill_stack(tasks, readings, i);
        census->unread += result == 0;
        if (result < 0 || (result && reading->depth &&
                           python_tasks_code(tasks, reading->frames[0].code, &first) < 0))
            return -ENOMEM;
        python_name_task(&task, reading->name, first);
        task.reason = reason_of(reading, &tasks->stack);
        if (!result || (reading->is_greenlet && python_is_gevents_own(first)))
            continue;
        if ((reading->is_greenlet && task.reason == unknown_reason &&
             compiled_waits_explain(&tasks->waits, census, tasks->greenlets.type, &reading->c_stack,
                                    &task.reason) < 0) ||
            census->add(census, &task) < 0)
            return -ENOMEM;
    }
    return 0;
}

struct python_readings *python_tasks_begin(struct python_tasks *tasks, struct census *census)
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
void python_tasks_find_modules(struct python_tasks *tasks, struct census *census)
{
    if (monotonic_ns() < tasks->search_due_ns)
        return;
    tasks->search_due_ns =
        monotonic_ns() + (tasks->asyncio.is_loaded || tasks->greenlets.type ? PYTHON_LONG_REST_NS
                                                                            : PYTHON_SHORT_REST_NS);
    python_asyncio_find(&tasks->asyncio, census, &tasks->heap);
    python_greenlets_find(&tasks->greenlets, census, &tasks->heap);
}

int python_tasks_list(struct python_tasks *tasks, struct census *census)
{
    struct python_readings *readings = python_tasks_begin(tasks, census);
    int64_t now = monotonic_ns();
    int result = 0;

    /* If the search is put off, finding no tasks says nothing of the next census. */
    census->is_partial |=
        now < tasks->search_due_ns && !tasks->asyncio.is_loaded && !tasks->greenlets.type;
    python_tasks_find_modules(tasks, census);
    if (tasks->asyncio.is_loaded)
        result = python_asyncio_read(&tasks->asyncio, census, readings);
    if (tasks->greenlets.type && result == 0)
        result = python_greenlets_read(&tasks->greenlets, census, readings);
    if (result == -ENOENT) {
        census->unread += tasks->has_run_greenlets;
        result = 0;
    }
    if (result == -ESTALE) {
        census->unread++;
        return 0;
    }
    census->has_tasks |= readings->has_tasks;
    census->is_partial |= readings->is_partial;
    census->unread += (int64_t)readings->unread;
    python_tasks_confirm(tasks, readings, now);
    return result ?: add_readings(tasks, census, readings);
}
