#include "go/go.h"

#include "go/arch.h"
#include "go/switches.h"
#include "go/tasks.h"
#include "runtimes/candidate.h"
#include "runtimes/services.h"

#include <errno.h>

struct go_program {
    struct go_process process;
    uint64_t current_slot; /* see go_arch_find_goroutine */
    struct go_task_program *tasks;
};

struct go_guest {
    const struct services *services;
    struct go_program loaded;
    struct go_switches switches;
    struct go_tasks tasks;
};

static int recognise(const struct candidate *candidate, void **out)
{
    struct go_program program = {0};
    struct go_function function;
    struct go_table table;

    go_table_open(&table, &candidate->elf, &candidate->sections);
    if (!go_table_search(&table, "runtime.systemstack", GO_FLAG_WRITES_SP, &function) ||
        !go_arch_find_goroutine(&table, function.start, &program.process, &program.current_slot))
        return 0;
    if (!(program.tasks = go_task_program_new(candidate, &table)))
        return -ENOMEM;
    if (!(*out = malloc(sizeof(program)))) {
        go_task_program_free(program.tasks);
        return -ENOMEM;
    }
    memcpy(*out, &program, sizeof(program));
    return 0;
}

static void forget(void *program)
{
    go_task_program_free(((struct go_program *)program)->tasks);
    free(program);
}

static int enter(void *state, const struct host *host, void **out)
{
    struct go_guest *guest = *out = malloc(sizeof(*guest));

    if (!guest)
        return -ENOMEM;
    *guest = (struct go_guest){state, .loaded = *(const struct go_program *)host->program};
    guest->loaded.current_slot += guest->loaded.current_slot ? host->bias : 0;
    guest->tasks = (struct go_tasks){guest->loaded.tasks, host->bias, .pid = host->pid};
    return 0;
}

static const void *walker_settings(void *self)
{
    struct go_guest *guest = self;
    struct go_process *process = &guest->loaded.process;

    if (guest->loaded.current_slot)
        process->current =
            (int64_t)memory_word(guest->services->memory, guest->loaded.current_slot);
    return process->current ? process : NULL;
}

static enum step_result take_step(void *guest, struct step *step)
{
    return go_switches_step(&((struct go_guest *)guest)->switches, step);
}

static int list_tasks(void *guest, struct census *census)
{
    return go_tasks_list(&((struct go_guest *)guest)->tasks, census);
}

static int running_task(void *guest, struct census *census, const struct snapshot *snapshot,
                        const struct native_stack *native, const struct merged_stack *stack,
                        struct task *out)
{
    (void)native;
    (void)stack;
    return go_tasks_running(&((struct go_guest *)guest)->tasks, census, snapshot, out);
}

const struct process_hooks go_process_hooks = {
    .recognise = recognise,
    .forget = forget,
    .list_tasks = list_tasks,
    .running_task = running_task,
    .enter = enter,
    .walker = WALKER_go,
    .walker_settings = walker_settings,
    .step = take_step,
};
