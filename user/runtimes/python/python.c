#include "python/python.h"

#include "base/text.h"
#include "python/arch.h"
#include "python/callables.h"
#include "python/codes.h"
#include "python/interpreter.h"
#include "python/running.h"
#include "python/runs.h"
#include "python/title.h"
#include "runtimes/services.h"

#include <errno.h>

/* Some builds have run 500 bytes into the evaluation loop before its first frame is linked. */
#define EVAL_PROLOGUE_SIZE 1024

struct python {
    const struct services *services;
    struct python_callables *callables;
    struct python_codes *codes;
    struct python_frame sorted[PYTHON_MAX_DEPTH];
    struct found_frame frames[PYTHON_MAX_DEPTH];
};

struct python_guest {
    struct python *python;
    struct python_interpreter *interpreter;
    struct python_process process;
    struct python_tasks tasks;
    struct python_running running;
};

static void close_python(void *state)
{
    struct python *python = state;

    python_codes_free(python->codes);
    python_callables_free(python->callables);
    free(python);
}

static int open_python(const struct services *services, void **out)
{
    struct python *python = *out = calloc(1, sizeof(*python));

    if (!python)
        return -ENOMEM;
    python->services = services;
    python->codes = python_codes_new(services->walkers);
    return python->codes ? python_callables_new(&python->callables) : -ENOMEM;
}

static int enter(void *state, const struct host *host, void **out)
{
    struct python_guest *guest = *out = malloc(sizeof(*guest));

    if (!guest)
        return -ENOMEM;
    *guest = (struct python_guest){
        state, host->program, .process = python_interpreter_describe(host->program, host->bias)};
    python_tasks_init(&guest->tasks, &guest->process, guest->interpreter, guest->python->services);
    python_running_init(&guest->running, &guest->tasks);
    return 0;
}

static void leave(void *guest)
{
    python_running_free(&((struct python_guest *)guest)->running);
    python_tasks_free(&((struct python_guest *)guest)->tasks);
    free(guest);
}

static int list_tasks(void *guest, struct census *census)
{
    return python_tasks_list(&((struct python_guest *)guest)->tasks, census);
}

static const void *walker_settings(void *guest)
{
    return &((struct python_guest *)guest)->process;
}

static bool is_entering_eval(const struct merge_input *input)
{
    const struct native_frame *leaf = input->native->frames.items;

    return input->native->frames.len && leaf->binary == input->binary &&
           python_landmark_at(input->landmarks, leaf->address)->role == ROLE_EVAL &&
           leaf->address - leaf->function_start < EVAL_PROLOGUE_SIZE;
}

static const struct python_stack *stack_in(const struct snapshot *snapshot)
{
    return snapshot_section(snapshot, WALKER_python, offsetof(struct python_stack, frames));
}

static int running_task(void *guest, struct census *census, const struct snapshot *snapshot,
                        const struct native_stack *native, const struct merged_stack *stack,
                        struct task *out)
{
    const struct python_stack *section = stack_in(snapshot);
    struct python_sample sample = {snapshot, native, stack, section ? section->switches : 0};

    return python_running_task(&((struct python_guest *)guest)->running, census, &sample, out);
}

/* BPF reads by an earlier image's addresses until it is told of an exec: that is left out. */
static int read_frames(struct python *python, const struct snapshot *snapshot,
                       const struct python_process *process, struct merge_input *input)
{
    const struct python_stack *stack = stack_in(snapshot);
    struct python_code_search search = {.snapshot = snapshot, .process = process};

    if (!stack || stack->runtime != process->runtime)
        return 0;
    const struct python_frame *frames = stack->frames;
    input->depth =
        MIN(MIN(stack->depth, PYTHON_MAX_DEPTH),
            (stack->header.size - offsetof(struct python_stack, frames)) / sizeof(*frames));
    input->truncated = stack->flags & PYTHON_TRUNCATED;
    if (stack->flags & PYTHON_TORN) {
        size_t before = MIN(stack->torn_depth, input->depth);

        input->torn = input->truncated = input->truncated || !is_entering_eval(input);
        frames += input->torn ? 0 : before;
        input->depth = input->torn ? before : input->depth - before;
    }
    if (stack->flags & PYTHON_SEVERAL_STATES) {
        frames = memcpy(python->sorted, frames, input->depth * sizeof(*frames));
        input->depth = python_runs_sort(python->sorted, input->depth, snapshot->regs[DWREG_SP],
                                        input->truncated ? stack->reached : 0);
    }
    input->holds_gil = stack->flags & PYTHON_HOLDS_GIL;
    input->in_gil_syscall =
        stack->gil && python_arch_syscall_argument(snapshot) - stack->gil < PYTHON_GIL_EXTENT;
    for (size_t i = 0; i < input->depth; i++) {
        struct found_frame *frame = &python->frames[i];

        frame->instruction = frames[i].instruction;
        frame->entry = process->minor == 9 ? 1 : frames[i].entry;
        if (i && frames[i].code == frames[i - 1].code)
            frame->code = frame[-1].code;
        else if (python_codes_find(python->codes, &search, frames[i].code, &frame->code) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int merge(void *guest, const struct snapshot *snapshot, const struct native_stack *native,
                 struct merged_stack *out)
{
    const struct python_guest *known = guest;
    struct python *python = known->python;
    struct merge_input input = {
        .native = native,
        .binary = python_interpreter_binary(known->interpreter),
        .landmarks = python_interpreter_landmarks(known->interpreter, python->services->warner),
        .frames = python->frames,
    };
    if (!input.landmarks || read_frames(python, snapshot, &known->process, &input) < 0 ||
        python_callables_note(python->callables, known->process.minor, &input) < 0 ||
        python_merge(&input, out) < 0)
        return -ENOMEM;

    const struct merged_frame *start = python_greenlet_start(out);
    if (start) {
        out->frames.len = (size_t)(start - out->frames.items) + 1;
        out->complete = true;
    }
    return 1;
}

static int receive_names(void *state, const void *note, size_t size)
{
    const struct python *python = state;

    return python_codes_receive(python->codes, note, size);
}

static void thread_title(void *guest, const struct snapshot *snapshot, char *out, size_t size)
{
    const struct python_stack *stack = stack_in(snapshot);

    (void)guest;
    if (!stack)
        return;
    CLEANUP(free_p) char *name = python_text_decode(
        stack->name.bytes, MIN(stack->name.size, PYTHON_NAME_SIZE), stack->name.width);
    /* Python calls every thread so that it didn't start. The kernel's name says more. */
    if (name && !text_starts_with(name, "Dummy-"))
        (void)snprintf(out, size, "%s", name);
    if (stack->flags & PYTHON_LACKS_THREADING && snapshot->tid == snapshot->pid)
        (void)snprintf(out, size, "MainThread");
}

static void expire(void *state, int64_t time_ns)
{
    struct python *python = state;

    python_codes_expire(python->codes, time_ns);
    python_callables_expire(python->callables);
}

const struct process_hooks python_process_hooks = {
    .open = open_python,
    .close = close_python,
    .export = PYTHON_DEFINING_SYMBOL,
    .recognise = python_interpreter_new,
    .forget = python_interpreter_free,
    .enter = enter,
    .leave = leave,
    .list_tasks = list_tasks,
    .running_task = running_task,
    .walker_settings = walker_settings,
    .expire = expire,
    .walker = WALKER_python,
    .receive = receive_names,
    .merge = merge,
    .process_title = python_title,
    .thread_title = thread_title,
};
