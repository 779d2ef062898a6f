#include "runtimes/dispatch.h"

#include "runtimes/residents.h"

#include <errno.h>

struct dispatch {
    struct residents residents;
    struct unwinder *unwinder;
    struct native_stack native;
    struct merged_stack merged, next, joined;
    int64_t fetched_ns;
    const struct image *image;      /* that was last visited */
    const struct household *latest; /* of the snapshot that was just unwound, or NULL */
};

DEFINE_CLEANUP(struct dispatch, dispatch_free)

static int receive(void *context, unsigned walker, const void *note, size_t size)
{
    const struct dispatch *dispatch = context;

    for (size_t row = 0; runtime_table[row]; row++) {
        const struct process_hooks *hooks = runtime_table[row]->process;

        if (hooks && hooks->walker == walker && hooks->receive)
            return hooks->receive(dispatch->residents.states[row], note, size);
    }
    return 0;
}

int dispatch_new(int processes_fd, int notes_fd, const struct warner *warner, struct dispatch **out)
{
    CLEANUP(dispatch_free_p) struct dispatch *dispatch = calloc(1, sizeof(*dispatch));
    struct walkers_options options = {processes_fd, notes_fd, receive, dispatch};

    if (!dispatch)
        return -ENOMEM;
    struct services *services = &dispatch->residents.services;
    services->warner = warner;
    if (!(services->memory = memory_new()))
        return -ENOMEM;
    int result = walkers_new(&options, &services->walkers)
                     ?: residents_init(&dispatch->residents)
                     ?: unwinder_new(warner, &dispatch->unwinder);
    if (result == 0)
        *out = TAKE(dispatch);
    return result;
}

void dispatch_free(struct dispatch *dispatch)
{
    if (!dispatch)
        return;
    residents_free(&dispatch->residents);
    walkers_free(dispatch->residents.services.walkers);
    memory_free(dispatch->residents.services.memory);
    unwinder_free(dispatch->unwinder);
    array_free(&dispatch->native.frames);
    array_free(&dispatch->merged.frames);
    array_free(&dispatch->next.frames);
    array_free(&dispatch->joined.frames);
    free(dispatch);
}

/* If the map is full, the process's samples are counted as missed. */
static struct household *visit(struct dispatch *dispatch, const struct image *image)
{
    const struct services *services = &dispatch->residents.services;

    memory_begin(services->memory, image_info(image)->task);
    dispatch->image = image;

    struct household *household = residents_of(&dispatch->residents, image);
    for (size_t i = 0; household && i < household->count; i++) {
        struct resident *resident = &household->residents[i];
        const struct process_hooks *hooks = resident->hooks;
        const void *settings = hooks->walker && !resident->is_walked && image_info(image)->is_newest
                                   ? hooks->walker_settings(resident->guest)
                                   : NULL;

        resident->is_walked |= settings && walkers_attach(services->walkers, hooks->walker,
                                                          image_info(image)->pid, settings);
    }
    return household;
}

int dispatch_attach(struct dispatch *dispatch, const struct image *image)
{
    return visit(dispatch, image) ? 0 : -ENOMEM;
}

void dispatch_exec(struct dispatch *dispatch, uint32_t pid)
{
    walkers_detach(dispatch->residents.services.walkers, pid);
}

void dispatch_expire(struct dispatch *dispatch, int64_t time_ns)
{
    /* No snapshot comes for notes that were sent with one that was then dropped. */
    (void)walkers_poll(dispatch->residents.services.walkers);
    residents_expire(&dispatch->residents, time_ns);
    walkers_detach_ended(dispatch->residents.services.walkers);
    unwinder_expire(dispatch->unwinder);
}

int64_t dispatch_fetched_ns(const struct dispatch *dispatch)
{
    return dispatch->fetched_ns;
}

static enum step_result take_step(void *context, struct step *step)
{
    const struct household *household = context;
    enum step_result result = STEP_NOT_MINE;

    for (size_t i = 0; i < household->count && result == STEP_NOT_MINE; i++)
        if (household->residents[i].hooks->step)
            result = household->residents[i].hooks->step(household->residents[i].guest, step);
    return result;
}

static int unwind_guided(struct dispatch *dispatch, struct household *household,
                         const struct image *image, const struct snapshot *snapshot)
{
    struct guide guide = {take_step, household, dispatch->residents.services.memory};
    bool holds = true;

    if (unwind(dispatch->unwinder, image, snapshot, &guide, &dispatch->native) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < household->count; i++)
        if (household->residents[i].hooks->confirm)
            holds &=
                household->residents[i].hooks->confirm(household->residents[i].guest, snapshot);
    return holds ? 0 : unwind(dispatch->unwinder, image, snapshot, &guide, &dispatch->native);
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

const struct merged_stack *dispatch_unwind(struct dispatch *dispatch, const struct image *image,
                                           const struct snapshot *snapshot,
                                           runtime_set faults[FAULT_COUNT], enum stop_cause *stop)
{
    const struct services *services = &dispatch->residents.services;
    const struct native_stack *native = &dispatch->native;
    struct household nobody = {0}, *household = image ? visit(dispatch, image) : &nobody;
    size_t count = 0;

    dispatch->latest = image ? household : NULL;
    if (!household || (snapshot->sections_size && walkers_poll(services->walkers) < 0) ||
        unwind_guided(dispatch, household, image, snapshot) < 0)
        return NULL;
    for (size_t i = 0; i < household->count; i++) {
        const struct resident *resident = &household->residents[i];
        int found = resident->hooks->merge
                        ? resident->hooks->merge(resident->guest, snapshot, native, &dispatch->next)
                        : 0;

        for (int fault = 0; found > 0 && fault < FAULT_COUNT; fault++)
            faults[fault] |= dispatch->next.faults[fault] ? resident->runtime : 0;
        if (found < 0 || (found && take_next(dispatch, count++ == 0) < 0))
            return NULL;
    }
    if (image && memory_was_fetched(services->memory))
        dispatch->fetched_ns = snapshot->taken_ns;
    *stop = !native->complete    ? native->stop
            : faults[FAULT_TORN] ? STOP_SCRIPT_TORN
                                 : STOP_SCRIPT_TOO_DEEP;
    return count || merged_stack_of(native, &dispatch->merged) == 0 ? &dispatch->merged : NULL;
}

void dispatch_process_title(const char *name, const char *arguments, char *out, size_t size)
{
    *out = '\0';
    for (const struct runtime *const *row = runtime_table; *row && !*out; row++)
        if ((*row)->process && (*row)->process->process_title)
            (*row)->process->process_title(name, arguments, out, size);
}

void dispatch_thread_title(const struct dispatch *dispatch, const struct snapshot *snapshot,
                           char *out, size_t size)
{
    *out = '\0';
    for (size_t i = 0; dispatch->latest && i < dispatch->latest->count && !*out; i++) {
        const struct resident *resident = &dispatch->latest->residents[i];

        if (resident->hooks->thread_title)
            resident->hooks->thread_title(resident->guest, snapshot, out, size);
    }
}

bool dispatch_may_have_tasks(struct dispatch *dispatch, const struct image *image)
{
    const struct household *household = visit(dispatch, image);

    for (size_t i = 0; household && i < household->count; i++)
        if (household->residents[i].hooks->list_tasks)
            return true;
    return false;
}

static const struct merged_stack *unwind_task(struct census *census, const struct snapshot *made_up)
{
    struct dispatch *dispatch = census->dispatch;

    return unwind(dispatch->unwinder, dispatch->image, made_up, NULL, &dispatch->native) < 0 ||
                   merged_stack_of(&dispatch->native, &dispatch->merged) < 0
               ? NULL
               : &dispatch->merged;
}

int dispatch_list_tasks(struct dispatch *dispatch, const struct image *image, struct census *census)
{
    const struct household *household = visit(dispatch, image);
    int result = household ? 0 : -ENOMEM;

    dispatch->latest = NULL;
    census->dispatch = dispatch;
    census->unwind = unwind_task;
    census->probe.task = image_info(image)->task;
    for (size_t i = 0; result == 0 && i < household->count; i++)
        if (household->residents[i].hooks->list_tasks)
            result =
                household->residents[i].hooks->list_tasks(household->residents[i].guest, census);
    return result;
}

int dispatch_running_task(struct dispatch *dispatch, struct census *census,
                          const struct snapshot *snapshot, struct task *out)
{
    int result = 0;

    for (size_t i = 0; result == 0 && dispatch->latest && i < dispatch->latest->count; i++) {
        const struct resident *resident = &dispatch->latest->residents[i];

        census->probe.task = image_info(dispatch->image)->task;
        if (resident->hooks->running_task)
            result = resident->hooks->running_task(resident->guest, census, snapshot,
                                                   &dispatch->native, &dispatch->merged, out);
    }
    return result;
}
