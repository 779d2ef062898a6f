#include "profile/frames.h"

#include "base/text.h"
#include "profile/labels.h"
#include "profile/loader.h"
#include "profile/sites.h"

#include <errno.h>
#include <string.h>

/* Interned text is compared by address. */
struct frame_key {
    const char *name, *place;
    const char *overload; /* the signature, if another function has the same place and line */
    uint16_t kind, inlined;
    uint32_t module, first_line, line;
};

static const char *short_file(const struct source_function *function)
{
    const struct language *language =
        *function->language ? runtime_first(runtimes_of_language(function->language))->language
                            : NULL;

    return language && language->short_file ? language->short_file(function->file) : function->file;
}

const char *function_label(const struct source_function *function, uint32_t line, char *out,
                           size_t size)
{
    if (function->kind == FUNCTION_SCRIPT && !line && !function->first_line && *function->file)
        (void)snprintf(out, size, "%s (%s)", function->name, short_file(function));
    else if (function->kind == FUNCTION_SCRIPT && *function->file)
        (void)snprintf(out, size, "%s (%s:%u)", function->name, short_file(function),
                       line ? line : function->first_line);
    else if (line && function->kind != FUNCTION_SCRIPT)
        (void)snprintf(out, size, "%s (%s:%u)", function->name, text_basename(function->file),
                       line);
    else
        return function->name;
    return out;
}

static uint32_t line_to_show(const struct profile *profile, uint32_t line)
{
    return profile->view.call_sites ? 0 : line;
}

static uint32_t intern_frame(struct profile *profile, const struct profile_frame *frame,
                             const char *overload)
{
    struct map *frames = &profile->loader->frames;
    struct frame_key key = {frame->name,    frame->place,  overload,          frame->kind,
                            frame->inlined, frame->module, frame->first_line, frame->line};
    bool added;

    if (!frames->key_size)
        *frames = MAP_OF(struct frame_key, uint32_t);
    if (!frame->label || !frame->place ||
        array_reserve(&profile->frames, profile->frames.len + 1) < 0)
        return PROFILE_NONE;
    uint32_t *index = map_put(frames, &key, &added);
    if (!index)
        return PROFILE_NONE;
    if (added) {
        *index = (uint32_t)profile->frames.len;
        profile->frames.items[profile->frames.len++] = *frame;
    }
    /* A function that was first seen inlined may have had no signature then. */
    if (*frame->signature)
        profile->frames.items[*index].signature = frame->signature;
    return *index;
}

uint32_t frame_named(struct profile *profile, enum frame_kind kind, const char *name)
{
    struct strtab *texts = &profile->loader->texts;
    struct profile_frame frame = {.kind = kind, .module = PROFILE_NONE};

    frame.label = frame.brief = frame.name = name ? strtab_intern(texts, name) : NULL;
    frame.language = frame.file = frame.short_file = frame.signature = frame.place =
        strtab_intern(texts, "");
    return intern_frame(profile, &frame, NULL);
}

/* Copies of one build are one module, wherever each lies. NULL without memory. */
static const char *module_path(struct profile *profile, uint32_t index)
{
    const struct profile_module *module =
        index == PROFILE_NONE ? NULL : &profile->modules.items[index];

    if (!module || !*module->build_id)
        return module ? module->path : "";
    const char **first =
        (const char **)map_put(&profile->loader->builds, (const void *)&module->build_id, NULL);
    if (first && !*first)
        *first = module->path;
    return first ? *first : NULL;
}

static const char *place_of(struct profile *profile, const struct source_function *function)
{
    bool has_source =
        function->kind == FUNCTION_SCRIPT || (function->first_line && *function->file);
    const char *file = has_source ? function->file : function->unit, *module = "";
    char place[2 * TEXT_MAX + 1];

    /* A relative path could be any project's. */
    if (function->kind != FUNCTION_SCRIPT && *file != '/')
        module = module_path(profile, function->module);
    if (!module)
        return NULL;
    (void)snprintf(place, sizeof(place), "%s%s%s", module, *module && *file ? "/" : "", file);
    path_tidy(place);
    return strtab_intern(&profile->loader->texts, place);
}

uint32_t frame_of_function(struct profile *profile, const struct source_function *function,
                           uint32_t line)
{
    static const enum frame_kind kinds[] = {[FUNCTION_NATIVE] = FRAME_NATIVE,
                                            [FUNCTION_KERNEL] = FRAME_KERNEL,
                                            [FUNCTION_SCRIPT] = FRAME_SCRIPT};
    char text[3 * TEXT_MAX];

    if (function->kind == FUNCTION_MARKER) {
        bool waker = strncmp(function->name, MARKER_WOKEN_BY, strlen(MARKER_WOKEN_BY)) == 0;
        return frame_named(profile, waker ? FRAME_WAKER : FRAME_MARKER, function->name);
    }
    const char *label = function_label(function, line_to_show(profile, line), text, sizeof(text));
    struct profile_frame frame = {
        .kind = kinds[function->kind],
        .label = label == text ? strtab_intern(&profile->loader->texts, label) : label,
        .brief = function->name,
        .name = function->name,
        .signature = function->signature,
        .place = place_of(profile, function),
        .language = function->language,
        .file = function->file,
        .short_file = short_file(function),
        .first_line = function->first_line,
        .line = line,
        .module = function->module,
        .unnamed = function->unnamed,
        .inlined = function->inlined,
    };
    if (!*frame.signature)
        return intern_frame(profile, &frame, NULL);

    struct function_identity site = {frame.name, NULL, frame.place, frame.kind, frame.first_line};
    const char **first = (const char **)map_put(&profile->loader->signatures, &site, NULL);
    if (!first)
        return PROFILE_NONE;
    *first = *first ?: frame.signature;
    return intern_frame(profile, &frame, *first == frame.signature ? NULL : frame.signature);
}

/* Returns whether there was memory. */
static bool describe(struct profile *profile, struct profile_frame *frame, struct namesake *out)
{
    struct function_identity site = {frame->name, NULL, frame->place, frame->kind,
                                     frame->first_line};
    const char *const *signature =
        *frame->signature ? NULL
                          : (const char *const *)map_get(&profile->loader->signatures, &site);

    site.signature = frame->signature = signature ? *signature : frame->signature;
    *out = (struct namesake){site, module_path(profile, frame->module), .build = frame->module};
    out->is_system = out->module_path && is_c_library(out->module_path);
    return out->module_path;
}

static int label_native(struct profile *profile, struct profile_frame *frame,
                        const struct namesake *namesake)
{
    frame->label = !line_to_show(profile, frame->line)
                       ? frame->brief
                       : label_intern(&profile->loader->texts, frame->name, namesake->signature,
                                      namesake->path ?: text_basename(frame->file), frame->line);
    return frame->label ? 0 : -ENOMEM;
}

/* A script's label has its file already, but two installations may both have that in a library. */
static int label_scripts(struct profile *profile, const struct namesake *namesakes)
{
    CLEANUP(map_free) struct map places = MAP_OF(const char *, const char *); /* NULL if several */

    array_each (frame, &profile->frames) {
        bool added;

        if (frame->kind != FRAME_SCRIPT)
            continue;
        const char **place = (const char **)map_put(&places, (const void *)&frame->label, &added);
        if (!place)
            return -ENOMEM;
        *place = added || *place == frame->place ? frame->place : NULL;
    }
    array_each (frame, &profile->frames) {
        const char *path = namesakes[frame - profile->frames.items].path;

        if (frame->kind != FRAME_SCRIPT || !path ||
            *(const char **)map_get(&places, (const void *)&frame->label))
            continue;
        frame->label = label_intern(&profile->loader->texts, frame->name, "", path,
                                    line_to_show(profile, frame->line) ?: frame->first_line);
        if (!frame->label)
            return -ENOMEM;
    }
    return 0;
}

int frames_label(struct profile *profile)
{
    struct strtab *texts = &profile->loader->texts;
    struct profile_frame *frames = profile->frames.items;
    size_t count = profile->frames.len;

    if (profile->loader->labelled == count)
        return 0;
    CLEANUP(free_p) struct namesake *namesakes = calloc(count, sizeof(*namesakes));
    for (size_t i = 0; i < count; i++)
        if (!namesakes || !describe(profile, &frames[i], &namesakes[i]))
            return -ENOMEM;
    if (namesakes_tell_apart(namesakes, count) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        const struct namesake *namesake = &namesakes[i];

        if (!namesake->path && !*namesake->signature)
            continue;
        frames[i].brief = label_intern(texts, frames[i].name, namesake->signature, namesake->path,
                                       namesake->by_line ? frames[i].first_line : 0);
        if (!frames[i].brief ||
            (frames[i].kind != FRAME_SCRIPT && label_native(profile, &frames[i], namesake) < 0))
            return -ENOMEM;
    }
    profile->loader->labelled = count;
    return label_scripts(profile, namesakes);
}
