#include "python/python.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "python/arch.h"
#include "python/callables.h"
#include "python/codes.h"
#include "python/interpreter.h"
#include "python/runs.h"
#include "python/title.h"
#include "runtimes/walkers.h"

#include <errno.h>

#define IMAGE_LIFE_NS (10 * NS_PER_S)
#define BINARY_LIFE_NS (60 * NS_PER_S)
/* Some builds have run 500 bytes into the evaluation loop before its first frame is linked. */
#define EVAL_PROLOGUE_SIZE 1024

struct known_binary {
    int64_t used_ns;
    struct python_interpreter *interpreter; /* NULL for most */
};

struct known_image {
    int64_t used_ns;
    uint64_t generation;
    bool scanned, told_bpf;
    struct python_interpreter *interpreter; /* borrowed; NULL for most */
    const struct binary *binary;            /* the interpreter's */
    struct python_process process;
};

struct python {
    struct walkers *walkers;
    const struct warner *warner;
    struct python_callables *callables;
    struct python_codes *codes;
    struct map binaries, images; /* by id */
    int64_t now_ns;              /* roughly */
    int64_t expiry_ns;
    struct python_frame sorted[PYTHON_MAX_DEPTH];
    struct found_frame frames[PYTHON_MAX_DEPTH];
};

static bool drop_binary_if_stale(void *value, void *context)
{
    const struct python *python = context;
    struct known_binary *known = value;
    bool stale = known->used_ns < python->expiry_ns - BINARY_LIFE_NS;

    if (stale)
        python_interpreter_free(known->interpreter);
    return stale;
}

static bool drop_image_if_stale(void *value, void *context)
{
    const struct python *python = context;
    const struct known_image *known = value;

    return known->used_ns < python->expiry_ns - IMAGE_LIFE_NS;
}

static void drop_stale(struct python *python, int64_t time_ns)
{
    python->expiry_ns = time_ns;
    map_remove_if(&python->images, drop_image_if_stale, python);
    map_remove_if(&python->binaries, drop_binary_if_stale, python);
}

static void close_python(void *state)
{
    struct python *python = state;

    drop_stale(python, INT64_MAX);
    map_free(&python->images);
    map_free(&python->binaries);
    python_codes_free(python->codes);
    python_callables_free(python->callables);
    free(python);
}

static int open_python(struct walkers *walkers, const struct warner *warner, void **out)
{
    struct python *python = calloc(1, sizeof(*python));

    if (!python)
        return -ENOMEM;
    python->walkers = walkers;
    python->warner = warner;
    python->binaries = MAP_OF(uint32_t, struct known_binary);
    python->images = MAP_OF(uint64_t, struct known_image);
    python->codes = python_codes_new(walkers);
    python->now_ns = monotonic_ns();
    if (!python->codes || python_callables_new(&python->callables) < 0) {
        close_python(python);
        return -ENOMEM;
    }
    *out = python;
    return 0;
}

static int inspect(struct python *python, struct binary *binary, struct python_interpreter **out)
{
    bool added;
    struct known_binary *known = map_put(&python->binaries, &binary->id, &added);

    if (!known)
        return -ENOMEM;
    known->used_ns = python->now_ns;
    int status = added ? python_interpreter_new(binary, python->warner, &known->interpreter) : 0;
    *out = known->interpreter;
    return status;
}

/* A program lies below its libraries, and its own symbols win over theirs: so take the first. */
static int scan_mappings(struct python *python, const struct image *image,
                         struct known_image *known)
{
    const struct mapping *mapping;

    for (size_t i = 0; (mapping = image_mapping(image, i)); i++) {
        struct python_interpreter *interpreter;

        if (mapping->binary->kind != BINARY_FILE)
            continue;
        int status = inspect(python, mapping->binary, &interpreter);
        if (status < 0)
            return status;
        if (interpreter && python_interpreter_describe(interpreter, mapping, &known->process)) {
            known->binary = mapping->binary;
            known->interpreter = interpreter;
            break;
        }
    }
    return 0;
}

static struct known_image *know_image(struct python *python, const struct image *image)
{
    const struct image_info *info = image_info(image);
    struct known_image *known = map_put(&python->images, &info->id, NULL);

    if (!known)
        return NULL;
    known->used_ns = python->now_ns;
    if (known->interpreter) {
        /* An interpreter is kept for as long as any image that runs it. */
        struct known_binary *binary = map_get(&python->binaries, &known->binary->id);

        binary->used_ns = python->now_ns;
        return known;
    }
    if (known->scanned && known->generation == info->generation)
        return known;
    known->scanned = true;
    known->generation = info->generation;
    return scan_mappings(python, image, known) < 0 ? NULL : known;
}

static int attach(void *state, const struct image *image)
{
    struct python *python = state;
    struct known_image *known = know_image(python, image);

    if (!known)
        return -ENOMEM;
    /* If the map is full, the process's samples are counted as missed. */
    if (known->interpreter && !known->told_bpf)
        known->told_bpf =
            walkers_attach(python->walkers, WALKER_python, image_info(image)->pid, &known->process);
    return 0;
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

static int merge(void *state, const struct image *image, const struct snapshot *snapshot,
                 const struct native_stack *native, struct merged_stack *out)
{
    struct python *python = state;

    python->now_ns = MAX(python->now_ns, snapshot->taken_ns);
    const struct known_image *known = know_image(python, image);
    if (!known)
        return -ENOMEM;
    if (!known->interpreter)
        return 0;

    struct merge_input input = {
        .native = native,
        .binary = known->binary,
        .landmarks = python_interpreter_landmarks(known->interpreter, python->warner),
        .frames = python->frames,
    };
    if (!input.landmarks || read_frames(python, snapshot, &known->process, &input) < 0 ||
        python_callables_note(python->callables, known->process.minor, &input) < 0 ||
        python_merge(&input, out) < 0)
        return -ENOMEM;
    return 1;
}

static int receive_names(void *state, const void *note, size_t size)
{
    const struct python *python = state;

    return python_codes_receive(python->codes, note, size);
}

static void thread_title(const struct snapshot *snapshot, char *out, size_t size)
{
    const struct python_stack *stack = stack_in(snapshot);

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

    python->now_ns = monotonic_ns();
    drop_stale(python, time_ns);
    python_codes_expire(python->codes, time_ns);
    python_callables_expire(python->callables);
}

const struct process_hooks python_process_hooks = {
    .open = open_python,
    .close = close_python,
    .attach = attach,
    .expire = expire,
    .walker = WALKER_python,
    .receive = receive_names,
    .merge = merge,
    .process_title = python_title,
    .thread_title = thread_title,
};
