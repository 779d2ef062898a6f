#include "python/callables.h"

#include "base/macros.h"
#include "base/map.h"
#include "python/builtins.h"
#include "python/plain_calls.h"

#include <errno.h>

#define MAX_IDLE_ROUNDS 300

struct callable_file {
    uint32_t idle_rounds;
    struct python_builtins builtins;
    python_addresses plain_calls;
};

struct python_callables {
    struct map files; /* by binary id */
    ARRAY(struct frame_note) notes;
};

int python_callables_new(struct python_callables **out)
{
    *out = calloc(1, sizeof(**out));
    if (!*out)
        return -ENOMEM;
    (*out)->files = MAP_OF(uint32_t, struct callable_file);
    return 0;
}

static void forget_file(struct callable_file *file)
{
    python_builtins_free(&file->builtins);
    array_free(&file->plain_calls);
}

void python_callables_free(struct python_callables *callables)
{
    if (!callables)
        return;
    map_each (struct callable_file, file, &callables->files)
        forget_file(file);
    map_free(&callables->files);
    array_free(&callables->notes);
    free(callables);
}

static int read_file(struct callable_file *file, const struct binary *binary, bool has_plain_calls)
{
    CLEANUP(code_graph_free) struct code_graph graph = {0};
    struct elf_file elf;

    if (binary->kind != BINARY_FILE || binary->fd < 0 ||
        elf_file_init_at(&elf, binary->fd, binary->base) < 0 || !elf.is_64bit)
        return 0;
    int status = code_graph_load(&graph, &elf);
    if (status == 0)
        status = python_builtins_find(&file->builtins, &graph);
    return status == 0 && has_plain_calls ? python_plain_calls_find(&graph, &file->plain_calls)
                                          : status;
}

/* NULL without memory. */
static const struct callable_file *know_file(struct python_callables *callables,
                                             const struct binary *binary, bool has_plain_calls)
{
    bool added;
    struct callable_file *file = map_put(&callables->files, &binary->id, &added);

    if (!file || (added && read_file(file, binary, has_plain_calls) < 0))
        return NULL;
    file->idle_rounds = 0;
    return file;
}

int python_callables_note(struct python_callables *callables, uint32_t minor,
                          struct merge_input *input)
{
    const struct native_frame *frames = input->native->frames.items;
    size_t count = input->native->frames.len;
    const struct callable_file *file = NULL;

    callables->notes.len = 0;
    if (count && !array_extend(&callables->notes, count))
        return -ENOMEM;
    input->notes = callables->notes.items;
    input->has_plain_calls = minor <= PYTHON_LAST_WITH_PLAIN_CALLS;
    /* How a function was entered can't be told without its caller, so the last has no note. */
    for (size_t i = 0; input->depth && i + 1 < count; i++) {
        const struct binary *binary = frames[i].binary;
        uint64_t start = frames[i].function_start;
        uint64_t call = frames[i + 1].binary == binary ? frames[i + 1].address : 0;

        if (!binary)
            continue;
        if (i == 0 || binary != frames[i - 1].binary)
            file = know_file(callables, binary, binary == input->binary && input->has_plain_calls);
        if (!file)
            return -ENOMEM;
        callables->notes.items[i] = (struct frame_note){
            .builtin = python_builtins_at(&file->builtins, start, call),
            .is_plain_call = python_addresses_have(&file->plain_calls, start),
        };
    }
    return 0;
}

static bool drop_if_idle(void *value, void *context)
{
    struct callable_file *file = value;

    (void)context;
    if (++file->idle_rounds <= MAX_IDLE_ROUNDS)
        return false;
    forget_file(file);
    return true;
}

void python_callables_expire(struct python_callables *callables)
{
    map_remove_if(&callables->files, drop_if_idle, NULL);
}
