#include "python/running.h"

#include "base/text.h"
#include "python/awaits.h"

#include <errno.h>

/* Of the C stack outside a task's first frame, which holds the task. */
#define CALLER_WORDS 192
#define MAX_CANDIDATES 4
#define MAX_THREADS 16384

/* What a thread's samples have shown. */
struct running_thread {
    uint32_t switches, turn;
    bool has_greenlets, has_hub;
};

void python_running_init(struct python_running *running, struct python_tasks *tasks)
{
    *running =
        (struct python_running){.tasks = tasks, .threads = MAP_OF(uint32_t, struct running_thread)};
}

static void forget_task(struct python_running *running)
{
    array_each (frame, &running->awaiters.frames)
        script_function_unref(frame->code);
    running->awaiters.frames.len = 0;
    running->known_tid = 0;
}

static int remember_task(struct python_running *running, uint32_t tid, const struct task *task)
{
    forget_task(running);
    if (array_reserve(&running->awaiters.frames, task->stack->frames.len) < 0)
        return -ENOMEM;
    array_each (frame, &task->stack->frames) {
        running->awaiters.frames.items[running->awaiters.frames.len++] = *frame;
        if (frame->code)
            script_function_ref(frame->code);
    }
    running->awaiters.complete = task->stack->complete;
    running->known = *task;
    running->known.stack = &running->awaiters;
    running->known_tid = tid;
    return 1;
}

void python_running_free(struct python_running *running)
{
    forget_task(running);
    array_free(&running->awaiters.frames);
    map_free(&running->threads);
}

/* It lies after the readings. */
struct running_search {
    struct python_readings readings;
    uint64_t words[CALLER_WORDS];
    uint32_t order[CALLER_WORDS], count; /* of the words to try */

    size_t candidate_count;
    struct running_candidate {
        uint32_t word, reading, mentions;
    } candidates[MAX_CANDIDATES];
};

static void search_words(struct probe *probe, void *context)
{
    struct running_search *search = context;

    (void)probe;
    search->candidate_count = 0;
    for (size_t i = 0; i < search->count && search->candidate_count < MAX_CANDIDATES; i++) {
        struct running_candidate found = {.word = search->order[i]};
        uint64_t word = search->words[found.word];
        bool is_new = probe_is_pointer(word);

        for (size_t j = 0; j < i; j++)
            is_new &= search->words[search->order[j]] != word;
        if (!is_new || python_read_task(&search->readings, word, &found.reading) != READ_WHOLE)
            continue;
        for (size_t j = 0; j < CALLER_WORDS; j++)
            found.mentions += search->words[j] == word;
        search->candidates[search->candidate_count++] = found;
    }
}

/*
 * The stack has stale addresses of other tasks too. The right one began in `first`, and each of the
 * calls that run it has a copy of its address. `*out` may stay NULL. Returns 0 or -ENOMEM.
 */
static int choose_candidate(struct python_tasks *tasks, const struct running_search *search,
                            const struct script_function *first,
                            const struct running_candidate **out)
{
    python_tasks_confirm(tasks, &search->readings, monotonic_ns() - PYTHON_LONG_REST_NS);
    for (size_t i = 0; i < search->candidate_count; i++) {
        const struct running_candidate *candidate = &search->candidates[i];
        const struct python_reading *reading = &search->readings.all[candidate->reading];
        struct script_function *code = NULL;

        if (reading->depth && python_tasks_code(tasks, reading->frames[0].code, &code) < 0)
            return -ENOMEM;
        if (code && code->first_line == first->first_line && strcmp(code->name, first->name) == 0 &&
            (!*out || candidate->mentions > (*out)->mentions))
            *out = candidate;
    }
    return 0;
}

static void add_hint(struct python_running *running, uint32_t word)
{
    for (size_t i = 0; i < MIN(running->hint_count, PYTHON_TASK_HINTS); i++)
        if (running->hints[i] == word)
            return;
    running->hints[running->hint_count++ % PYTHON_TASK_HINTS] = word;
}

/*
 * Adds its name and its awaiters. The C code that runs a task has its address on the stack. The
 * task is read afterwards, so one that has ended by now isn't found. Returns 0 or -ENOMEM.
 */
static int describe_running(struct python_running *running, struct census *census,
                            const uint64_t *words, const struct script_function *first,
                            struct task *out)
{
    struct python_tasks *tasks = running->tasks;
    struct running_search *search = (struct running_search *)python_tasks_begin(tasks, census);
    const struct running_candidate *chosen = NULL;
    bool scans = monotonic_ns() >= running->scan_due_ns;

    memcpy(search->words, words, sizeof(search->words));
    search->count = scans ? CALLER_WORDS : MIN(running->hint_count, PYTHON_TASK_HINTS);
    for (uint32_t i = 0; i < search->count; i++)
        search->order[i] = scans ? i : running->hints[i];
    if (scans)
        running->scan_due_ns =
            monotonic_ns() + (running->hint_count ? PYTHON_LONG_REST_NS : PYTHON_SHORT_REST_NS);
    if (!search->count || !probe_run(&census->probe, search_words, search))
        return 0;

    int result = choose_candidate(tasks, search, first, &chosen);
    if (result < 0 || !chosen || (chosen->mentions == 1 && running->has_copies))
        return result;
    running->has_copies |= chosen->mentions > 1;
    add_hint(running, chosen->word);

    const struct python_reading *reading = &search->readings.all[chosen->reading];
    result = python_tasks_fill_stack(tasks, &search->readings, reading->awaiter);
    python_name_task(out, reading->name, first);
    out->stack = result > 0 ? &tasks->stack : NULL;
    return MIN(result, 0);
}

static size_t frames_outside(const struct merged_stack *stack, const struct merged_frame *first)
{
    return stack->frames.len - 1 - (size_t)(first - stack->frames.items);
}

static void begin_task(const struct merged_stack *stack, const struct merged_frame *first,
                       struct task *out)
{
    python_name_task(out, "", first->code);
    out->outer_frames = frames_outside(stack, first);
}

static int name_asyncio_task(struct python_running *running, struct census *census,
                             const struct python_sample *sample, const struct merged_frame *first,
                             struct task *out)
{
    const struct native_stack *native = sample->native;
    uint64_t words[CALLER_WORDS];
    uint64_t caller =
        first->place < native->frames.len ? native->frames.items[first->place].cfa : 0;

    if (running->known_tid == sample->snapshot->tid && running->known.turn == out->turn) {
        *out = running->known;
        out->outer_frames = frames_outside(sample->stack, first);
        return 1;
    }
    begin_task(sample->stack, first, out);
    if (!caller || census->is_over_budget)
        return 1;
    for (size_t i = 0; i < CALLER_WORDS; i++)
        words[i] = snapshot_word(sample->snapshot, caller + i * WORD);

    if (describe_running(running, census, words, first->code, out) < 0)
        return -ENOMEM;
    return out->stack ? remember_task(running, sample->snapshot->tid, out) : 1;
}

/* gevent's greenlets begin in its own code, which is usually compiled. */
static bool begins_in_gevent(const struct merged_frame *first, const struct merged_frame *start)
{
    for (const struct merged_frame *frame = first; frame < start; frame++)
        if (frame->native && frame->native->binary &&
            text_starts_with(text_basename(frame->native->binary->path), "_gevent_c"))
            return true;
    return text_ends_with(first->code->file, "/gevent/hub.py") ||
           text_ends_with(first->code->file, "/gevent/greenlet.py");
}

/* `first` is the outermost of Python's frames. */
static int name_greenlet(struct python_running *running, struct running_thread *thread,
                         const struct merged_stack *stack, const struct merged_frame *first,
                         const struct merged_frame *start, struct task *out)
{
    if (start) {
        thread->has_greenlets = running->tasks->has_run_greenlets = true;
        thread->has_hub = thread->has_hub || begins_in_gevent(first, start);
    }
    if (python_is_gevents_own(first->code))
        return 0;
    begin_task(stack, first, out);
    out->turn = thread->has_hub ? thread->turn : 0;
    return 1;
}

int python_running_task(struct python_running *running, struct census *census,
                        const struct python_sample *sample, struct task *out)
{
    struct python_tasks *tasks = running->tasks;
    const struct merged_frame *first = NULL, *coroutine = NULL;

    array_each (frame, &sample->stack->frames) {
        first = frame->code && !frame->code->is_builtin ? frame : first;
        coroutine = frame->code && frame->code->is_coroutine ? frame : coroutine;
    }
    tasks->heap.probe = &census->probe;
    if (coroutine && !tasks->asyncio.is_loaded)
        python_tasks_find_modules(tasks, census);

    const struct merged_frame *start = python_greenlet_start(sample->stack);
    if (!first || (!tasks->asyncio.is_loaded && !tasks->has_run_greenlets && !start))
        return 0;
    if (running->threads.len >= MAX_THREADS) {
        map_clear(&running->threads);
        forget_task(running);
    }

    struct running_thread *thread =
        map_put(&running->threads, &(uint32_t){sample->snapshot->tid}, NULL);
    if (!thread)
        return -ENOMEM;
    thread->turn += !thread->turn || thread->switches != sample->switches;
    thread->switches = sample->switches;
    if (coroutine && tasks->asyncio.is_loaded) {
        out->turn = thread->turn;
        return name_asyncio_task(running, census, sample, coroutine, out);
    }
    /* A thread's own code is its first greenlet, unless that may be only asyncio's loop. */
    if (start || thread->has_hub || (thread->has_greenlets && !tasks->asyncio.is_loaded))
        return name_greenlet(running, thread, sample->stack, first, start, out);
    out->turn = thread->turn;
    return tasks->asyncio.is_loaded;
}
