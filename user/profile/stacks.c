#include "profile/stacks.h"

#include "base/text.h"
#include "profile/frames.h"
#include "profile/loader.h"
#include "profile/sites.h"

#include <errno.h>
#include <string.h>

struct merged_module_key {
    const char *path, *build_id;
};

int source_take_module(void *context, const struct module_row *row)
{
    struct source *source = context;
    struct profile *profile = source->profile;
    struct profile_loader *loader = profile->loader;
    struct profile_module module = {.path = strtab_intern(&loader->texts, row->path),
                                    .build_id = strtab_intern(&loader->texts, row->build_id),
                                    .remedy = strtab_intern(&loader->texts, row->remedy),
                                    .runtimes = runtimes_of_file(row->path)};
    struct merged_module_key key = {module.path, module.build_id};

    if (!loader->modules.key_size)
        loader->modules = MAP_OF(struct merged_module_key, uint32_t);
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

/* Works out what a function will tell of each stack that it is in. */
static void describe(const struct profile *profile, struct source_function *function,
                     uint32_t flags, const char *label)
{
    enum wait_code code = WAIT_IN_PASSING;

    if (function->kind == FUNCTION_KERNEL) {
        code = WAIT_IN_KERNEL;
        function->plumbing =
            !is_imported(&profile->origin) && is_interrupt_plumbing(function->name);
    } else if (function->kind == FUNCTION_SCRIPT) {
        code = WAIT_IN_LANGUAGE;
        function->kept_script =
            !profile->view.language || strcmp(profile->view.language, function->language) == 0;
        function->runtimes = runtimes_of_language(function->language);
    } else if (function->kind == FUNCTION_MARKER) {
        uint8_t stop = (uint8_t)(flags >> FUNCTION_STOP_SHIFT);

        function->stop = stop < STOP_CAUSE_COUNT ? stop : STOP_UNKNOWN;
    } else if (function->module != PROFILE_NONE) {
        const struct profile_module *module = &profile->modules.items[function->module];

        if (!(flags & FUNCTION_BUILTIN) && !is_c_library(module->path))
            code = WAIT_IN_NATIVE;
        function->generated = strcmp(module->path, MARKER_JIT) == 0;
        function->runtimes = module->runtimes | runtimes_of_function(function->name);
    }
    function->wait = wait_signs_of(&profile->loader->waits, code, label);
}

/* A later release may have written one that this doesn't know. */
static const char *language_of(const struct function_row *row)
{
    if (row->kind != FUNCTION_SCRIPT)
        return "";

    const struct language *known = runtime_first(runtimes_of_language(row->language))->language;
    return known ? known->id : row->language;
}

int source_take_function(void *context, const struct function_row *row)
{
    struct source *source = context;
    struct profile_loader *loader = source->profile->loader;
    struct source_function *function = array_slot(&source->functions, row->id);
    const char *name = *row->name ? row->name : "[unknown]";
    char text[3 * TEXT_MAX];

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
        .language = strtab_intern(&loader->texts, language_of(row)),
        .kind = row->kind,
        .module = (row->module < source->modules.len ? source->modules.items[row->module] : 0) - 1,
        .first_line = row->first_line,
        .frame = PROFILE_NONE,
        .unnamed = row->flags & FUNCTION_UNNAMED,
        .inlined = (row->flags & FUNCTION_INLINED) && source->profile->view.call_sites,
        .builtin = row->flags & FUNCTION_BUILTIN,
        .followed = row->flags & FUNCTION_FOLLOWED,
    };
    if (!function->name || !function->file || !function->signature || !function->unit ||
        !function->language)
        return -ENOMEM;
    const char *label = function_label(function, 0, text, sizeof(text));
    describe(source->profile, function, row->flags, label);
    loader->has_script |= function->kept_script;
    if (row->calls || row->total_ns) {
        function->frame = frame_of_function(source->profile, function, 0);
        if (function->frame == PROFILE_NONE)
            return -ENOMEM;

        struct profile_frame *frame = &source->profile->frames.items[function->frame];
        frame->calls = MIN(frame->calls + row->calls, STORE_TIME_MAX);
        frame->total_ns = MIN(frame->total_ns + row->total_ns, STORE_TIME_MAX);
    }
    return activities_mark(loader->activities, name, label, &function->marks);
}

static bool is_marker(const struct source_function *function, const char *name)
{
    return function->kind == FUNCTION_MARKER && strcmp(function->name, name) == 0;
}

/* A stack is blamed on its outermost gap, unless that is only a guess. */
static void add_gap(struct stack_traits *traits, uint8_t gap)
{
    if (traits->quality == STACK_LOST ||
        (traits->quality == STACK_TRUNCATED && (traits->gap != GAP_GUESSED || gap == GAP_GUESSED)))
        return;
    traits->quality = STACK_TRUNCATED;
    traits->gap = gap;
    traits->gap_module = 0;
}

static struct stack_traits add_traits(struct stack_traits traits,
                                      const struct source_function *function)
{
    if (is_marker(function, MARKER_LOST))
        traits.quality = STACK_LOST;
    else if (is_marker(function, MARKER_TRUNCATED))
        add_gap(&traits, function->stop);
    else if (is_marker(function, MARKER_SKIPPED))
        add_gap(&traits, GAP_SKIPPED);
    if (function->kind == FUNCTION_MARKER)
        return traits;
    if (function->generated && function->unnamed && !function->followed)
        add_gap(&traits, GAP_GUESSED);
    if (traits.quality == STACK_TRUNCATED && !traits.gap_module &&
        traits.gap != STOP_SCRIPT_TOO_DEEP && traits.gap != STOP_SCRIPT_TORN &&
        function->kind == FUNCTION_NATIVE)
        traits.gap_module = function->module + 1;
    traits.frames++;
    traits.unnamed += function->unnamed;
    traits.runtimes |= function->runtimes;
    traits.named_generated |= function->generated && !function->unnamed;
    traits.unnamed_generated |= function->generated && function->unnamed;
    return traits;
}

static void judge(struct source *source, uint32_t id)
{
    struct source_stack *stack = &source->stacks.items[id];
    const struct source_stack *parent = &source->stacks.items[stack->parent];
    const struct source_function *function = &source->functions.items[stack->function];

    stack->root = PROFILE_NONE;
    stack->own = 0;
    stack->first = stack->parent ? parent->first : id;
    stack->shown = function->plumbing ? parent->shown : id;
    stack->wait = wait_signs_join(parent->wait, function->wait);
    stack->marks = activity_marks_union(parent->marks, function->marks);
    stack->traits = add_traits(parent->traits, function);
}

/* A stack with a missing part stays missing, so its samples count as lost. */
int source_take_stack(void *context, const struct stack_row *row)
{
    struct source *source = context;
    struct source_stack *stack = array_slot(&source->stacks, row->id);

    if (!stack)
        return -ENOMEM;
    if (source->stacks.items[row->parent].traits.quality == STACK_MISSING ||
        row->function >= source->functions.len || !source->functions.items[row->function].name) {
        source->cursor.bad_rows++;
        return 0;
    }
    stack->parent = row->parent;
    stack->function = row->function;
    stack->line = source->profile->view.lines || source->profile->view.call_sites ? row->line : 0;
    judge(source, row->id);
    return 0;
}

void source_judge_stacks(struct source *source)
{
    for (uint32_t id = 1; id < source->stacks.len; id++)
        if (source->stacks.items[id].traits.quality != STACK_MISSING)
            judge(source, id);
    map_clear(&source->placed);
    source->renamed = false;
}

void source_weigh_frames(struct source *source)
{
    for (size_t id = source->stacks.len - 1; id > 0; id--) {
        struct source_stack *stack = &source->stacks.items[id];

        for (int side = 0; side < SIDES_OF_CPU; side++) {
            if (!stack->ns[side])
                continue;
            const struct source_function *function = &source->functions.items[stack->function];
            if (function->unnamed && function->module != PROFILE_NONE &&
                function->kind != FUNCTION_MARKER)
                source->profile->modules.items[function->module].unnamed_ns[side] +=
                    (double)stack->ns[side];
            source->stacks.items[stack->parent].ns[side] += stack->ns[side];
            stack->ns[side] = 0;
        }
    }
    memset(source->stacks.items[0].ns, 0, sizeof(source->lost.ns));
    memset(source->lost.ns, 0, sizeof(source->lost.ns));
}
