#include "runtimes/dispatch.h"

#include "runtimes/walkers.h"

#include <errno.h>

struct open_runtime {
    runtime_set runtime;
    const struct process_hooks *hooks;
    void *state;
};

struct dispatch {
    struct walkers *walkers;
    ARRAY(struct open_runtime) runtimes; /* those with such hooks */
    struct merged_stack merged, next, joined;
};

DEFINE_CLEANUP(struct dispatch, dispatch_free)

int dispatch_note(struct dispatch *dispatch, unsigned walker, const void *note, size_t size)
{
    array_each (open, &dispatch->runtimes)
        if (open->hooks->walker == walker && open->hooks->receive)
            return open->hooks->receive(open->state, note, size);
    return 0;
}

static int receive(void *context, unsigned walker, const void *note, size_t size)
{
    return dispatch_note(context, walker, note, size);
}

int dispatch_new(int processes_fd, int notes_fd, const struct warner *warner, struct dispatch **out)
{
    CLEANUP(dispatch_free_p) struct dispatch *dispatch = calloc(1, sizeof(*dispatch));
    struct walkers_options options = {processes_fd, notes_fd, receive, dispatch};

    if (!dispatch || array_reserve(&dispatch->runtimes, RUNTIME_MAX) < 0)
        return -ENOMEM;
    int result = walkers_new(&options, &dispatch->walkers);
    for (unsigned i = 0; runtime_table[i] && result == 0; i++) {
        struct open_runtime open = {1U << i, runtime_table[i]->process, NULL};

        if (open.hooks && (result = open.hooks->open(dispatch->walkers, warner, &open.state)) == 0)
            dispatch->runtimes.items[dispatch->runtimes.len++] = open;
    }
    if (result == 0)
        *out = TAKE(dispatch);
    return result;
}

void dispatch_free(struct dispatch *dispatch)
{
    if (!dispatch)
        return;
    array_each (open, &dispatch->runtimes)
        open->hooks->close(open->state);
    array_free(&dispatch->runtimes);
    walkers_free(dispatch->walkers);
    array_free(&dispatch->merged.frames);
    array_free(&dispatch->next.frames);
    array_free(&dispatch->joined.frames);
    free(dispatch);
}

int dispatch_attach(struct dispatch *dispatch, const struct image *image)
{
    array_each (open, &dispatch->runtimes)
        if (open->hooks->attach && open->hooks->attach(open->state, image) < 0)
            return -ENOMEM;
    return 0;
}

void dispatch_exec(struct dispatch *dispatch, uint32_t pid)
{
    walkers_detach(dispatch->walkers, pid);
}

void dispatch_expire(struct dispatch *dispatch, int64_t time_ns)
{
    /* No snapshot comes for notes that were sent with one that was then dropped. */
    (void)walkers_poll(dispatch->walkers);
    array_each (open, &dispatch->runtimes)
        if (open->hooks->expire)
            open->hooks->expire(open->state, time_ns);
    walkers_detach_ended(dispatch->walkers);
}

/* Adds the stack in `next` to `merged`. */
static int take_next(struct dispatch *dispatch, bool is_first)
{
    struct merged_stack *whole = is_first ? &dispatch->next : &dispatch->joined;
    struct merged_stack spare = dispatch->merged;

    if (!is_first && merged_stacks_join(&dispatch->merged, &dispatch->next, whole) < 0)
        return -ENOMEM;
    dispatch->merged = *whole;
    *whole = spare;
    return 0;
}

const struct merged_stack *dispatch_merge(struct dispatch *dispatch, const struct image *image,
                                          const struct snapshot *snapshot,
                                          const struct native_stack *native,
                                          runtime_set faults[FAULT_COUNT])
{
    size_t count = 0;

    if (snapshot->sections_size && walkers_poll(dispatch->walkers) < 0)
        return NULL;
    for (size_t i = 0; image && i < dispatch->runtimes.len; i++) {
        const struct open_runtime *open = &dispatch->runtimes.items[i];
        int found = open->hooks->merge(open->state, image, snapshot, native, &dispatch->next);

        for (int fault = 0; found > 0 && fault < FAULT_COUNT; fault++)
            faults[fault] |= dispatch->next.faults[fault] ? open->runtime : 0;
        if (found < 0 || (found && take_next(dispatch, count++ == 0) < 0))
            return NULL;
    }
    return count || merged_stack_of(native, &dispatch->merged) == 0 ? &dispatch->merged : NULL;
}

void dispatch_process_title(const char *name, const char *arguments, char *out, size_t size)
{
    *out = '\0';
    for (const struct runtime *const *row = runtime_table; *row && !*out; row++)
        if ((*row)->process && (*row)->process->process_title)
            (*row)->process->process_title(name, arguments, out, size);
}

void dispatch_thread_title(const struct snapshot *snapshot, char *out, size_t size)
{
    *out = '\0';
    for (const struct runtime *const *row = runtime_table; *row && !*out; row++)
        if ((*row)->process && (*row)->process->thread_title)
            (*row)->process->thread_title(snapshot, out, size);
}
