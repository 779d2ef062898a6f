/* Takes in a recording's modules, functions and stacks, and judges each stack once. */
#include "base/text.h"
#include "profile/loader.h"
#include "profile/waits.h"

#include <errno.h>
#include <string.h>

struct module_key {
    const char *path, *build_id;
};

int source_take_module(void *context, const struct module_row *row)
{
    struct source *source = context;
    struct profile *profile = source->profile;
    struct profile_loader *loader = profile->loader;
    struct profile_module module = {.path = strtab_intern(&loader->texts, row->path),
                                    .build_id = strtab_intern(&loader->texts, row->build_id),
                                    .remedy = strtab_intern(&loader->texts, row->remedy)};
    struct module_key key = {module.path, module.build_id};

    if (!loader->modules.key_size)
        loader->modules = MAP_OF(struct module_key, uint32_t);
    uint32_t *slot = array_slot(&source->modules, row->id);
    uint32_t *index = map_put(&loader->modules, &key, NULL);
    if (!module.path || !module.build_id || !module.remedy || !slot || !index ||
        (!*index && array_add(&profile->modules, module) < 0))
        return -ENOMEM;
    if (!*index)
        *index = (uint32_t)profile->modules.len;
    if (*module.remedy)
        profile->modules.items[*index - 1].remedy = module.remedy;
    *slot = *index;
    return 0;
}

int source_take_function(void *context, const struct function_row *row)
{
    struct source *source = context;
    struct profile_loader *loader = source->profile->loader;
    struct source_function *function = array_slot(&source->functions, row->id);
    const char *name = *row->name ? row->name : "[unknown]";
    char label[3 * TEXT_MAX];

    if (!function)
        return -ENOMEM;
    if (function->name && strcmp(function->name, name) == 0)
        return 0;
    source->renamed |= function->name != NULL;
    *function = (struct source_function){
        .name = strtab_intern(&loader->texts, name),
        .file = strtab_intern(&loader->texts, row->file),
        .signature = strtab_intern(&loader->texts, row->signature),
        .unit = strtab_intern(&loader->texts, row->unit),
        .kind = row->kind,
        .module = (row->module < source->modules.len ? source->modules.items[row->module] : 0) - 1,
        .first_line = row->first_line,
        .frame = PROFILE_NONE,
        .unnamed = row->flags & FUNCTION_UNNAMED,
        .wait_rank =
            row->kind == FUNCTION_KERNEL ? wait_rank(&loader->waits, name) : WAIT_RANK_NONE,
    };
    if (!function->name || !function->file || !function->signature || !function->unit)
        return -ENOMEM;
    errno = 0; /* glibc's regexec reports a lack of memory as no match */
    function->marks = activities_mark(loader->activities, name,
                                      function_label(function, 0, label, sizeof(label)));
    loader->has_python |= row->kind == FUNCTION_PYTHON;
    return errno == ENOMEM ? -ENOMEM : 0;
}

static bool is_marker(const struct source_function *function, const char *name)
{
    return function->kind == FUNCTION_MARKER && strcmp(function->name, name) == 0;
}

static void judge(struct source *source, uint32_t id)
{
    struct source_stack *stack = &source->stacks.items[id];
    const struct source_stack *parent = &source->stacks.items[stack->parent];
    const struct source_function *function = &source->functions.items[stack->function];

    stack->root = PROFILE_NONE;
    stack->first = stack->parent ? parent->first : id;
    stack->wait_rank = MIN(parent->wait_rank, function->wait_rank);
    stack->marks = activity_marks_union(parent->marks, function->marks);
    stack->quality = is_marker(function, MARKER_LOST)        ? STACK_LOST
                     : is_marker(function, MARKER_TRUNCATED) ? STACK_TRUNCATED
                                                             : parent->quality;
}

/* A stack with a missing part stays missing, so its samples count as lost. */
int source_take_stack(void *context, const struct stack_row *row)
{
    struct source *source = context;
    struct source_stack *stack = array_slot(&source->stacks, row->id);

    if (!stack)
        return -ENOMEM;
    if (source->stacks.items[row->parent].quality == STACK_MISSING ||
        row->function >= source->functions.len || !source->functions.items[row->function].name) {
        source->cursor.bad_rows++;
        return 0;
    }
    stack->parent = row->parent;
    stack->function = row->function;
    stack->line = source->profile->view.lines ? row->line : 0;
    judge(source, row->id);
    return 0;
}

void source_judge_stacks(struct source *source)
{
    for (uint32_t id = 1; id < source->stacks.len; id++)
        if (source->stacks.items[id].quality != STACK_MISSING)
            judge(source, id);
    map_clear(&source->placed);
    source->renamed = false;
}

int source_weigh_frames(struct source *source)
{
    struct profile *profile = source->profile;
    struct profile_loader *loader = profile->loader;

    for (size_t id = source->stacks.len - 1; id > 0; id--) {
        struct source_stack *stack = &source->stacks.items[id];
        int64_t ns = stack->ns;
        if (!ns)
            continue;
        const struct source_function *function = &source->functions.items[stack->function];
        stack->ns = 0;
        source->stacks.items[stack->parent].ns += ns;
        if (function->kind == FUNCTION_MARKER)
            continue;
        loader->frame_ns += (double)ns;
        if (stack->quality == STACK_TRUNCATED && stack->parent == stack->first &&
            function->module != PROFILE_NONE && function->kind != FUNCTION_KERNEL)
            profile->modules.items[function->module].truncated_ns += ns;
        if (function->unnamed) {
            /* PROFILE_NONE wraps round to the first slot. */
            double *unnamed = array_slot(&loader->unnamed_ns, function->module + 1);
            if (!unnamed)
                return -ENOMEM;
            *unnamed += (double)ns;
        }
    }
    source->stacks.items[0].ns = source->lost.ns = 0;
    return 0;
}
