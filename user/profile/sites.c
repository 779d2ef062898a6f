#include "profile/sites.h"

#include "base/markers.h"
#include "base/text.h"
#include "profile/patterns.h"

#include <string.h>

bool is_c_library(const char *path)
{
    static const char *const names[] = {"libc.so",  "libc-",     "libpthread", "ld-musl",
                                        "ld-linux", "libstdc++", "[vdso]"};
    const char *name = text_basename(path);

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strncmp(name, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

/* The standard libraries' wrappers and templates are compiled into the program. */
static bool is_system_source(const char *file)
{
    return strstr(file, "/usr/include/") || strstr(file, "/include/c++/") ||
           strncmp(file, "/rustc/", strlen("/rustc/")) == 0;
}

enum site_level frame_level(const struct profile *profile, const struct profile_frame *frame)
{
    if (frame->kind == FRAME_SCRIPT)
        return LEVEL_SCRIPT;
    if (frame->kind != FRAME_NATIVE)
        return frame->kind == FRAME_KERNEL ? LEVEL_KERNEL : LEVEL_NONE;
    if (strcmp(frame->name, "_start") == 0 || text_ends_with(frame->name, STUB_ENDING) ||
        is_system_source(frame->file) ||
        (frame->module != PROFILE_NONE && is_c_library(profile->modules.items[frame->module].path)))
        return LEVEL_LIBRARY;
    return LEVEL_PROGRAM;
}

enum frame_rank frame_rank(const struct profile *profile, const struct profile_frame *frame)
{
    enum site_level level = frame_level(profile, frame);

    if (level <= LEVEL_KERNEL)
        return level == LEVEL_KERNEL ? RANK_KERNEL : RANK_NONE;
    if (level != LEVEL_SCRIPT)
        return frame->unnamed           ? RANK_UNNAMED
               : level == LEVEL_LIBRARY ? RANK_C_LIBRARY
                                        : RANK_OWN_NATIVE;

    const struct language *language =
        runtime_first(runtimes_of_language(frame->language))->language;
    if (language && language->is_standard && language->is_standard(frame->name, frame->file))
        return RANK_STANDARD_SCRIPT;
    return frame->short_file == frame->file ? RANK_OWN_SCRIPT : RANK_PACKAGE_SCRIPT;
}

bool is_interrupt_plumbing(const char *kernel_function)
{
    static const char *const starts[] = {
        "asm_sysvec_",
        "sysvec_",
        "asm_common_interrupt",
        "common_interrupt",
        "asm_fred_entry",
        "fred_entry_",
        "fred_extint",
        "fred_sysvec_",
        "irqentry_",
        "raw_irqentry_",
        "irq_enter",
        "irq_exit",
        "do_softirq",
        "handle_softirqs",
        "exit_to_user_mode",
        "preempt_schedule_irq",
        "el1h_64_irq",
        "el0t_64_irq",
        "el0_irq",
        "el0_interrupt",
        "el1_interrupt",
        "do_interrupt_handler",
        "call_on_irq_stack",
        "gic_handle_irq",
        "do_notify_resume",
        "arm64_preempt_schedule_irq",
        "arm64_exit_to_",
    };
    const char *name = kernel_function + strspn(kernel_function, "_");

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(name, starts[i]))
            return true;
    return false;
}

static void make_own(struct call_site *site, uint32_t node, const struct profile_frame *frame,
                     enum site_level level)
{
    if (frame->kind == FRAME_PROCESS)
        site->root = node;
    if (!frame->unnamed && strcmp(frame->name, PROFILE_NATIVE) != 0)
        site->named = node;
    else if (level > site->level)
        site->named = site->root;
    site->own = node;
    site->call = PROFILE_ROOT;
    site->level = level;
}

static int lower_task_libraries(const struct profile *profile, enum site_level *levels)
{
    CLEANUP(patterns_free) struct patterns libraries = {0};

    for (size_t i = 0; runtime_table[i]; i++)
        if (patterns_add(&libraries, runtime_table[i]->tasks.library, 0) < 0)
            return -1;
    for (size_t i = 0; i < profile->frames.len; i++) {
        const char *label = profile->frames.items[i].label;

        if (levels[i] > LEVEL_LIBRARY && patterns_match(&libraries, label, strlen(label)))
            levels[i] = LEVEL_LIBRARY;
    }
    return 0;
}

struct call_site *profile_sites(const struct profile *profile)
{
    CLEANUP(free_p) struct call_site *sites = calloc(profile->nodes.len, sizeof(*sites));
    CLEANUP(free_p) enum site_level *levels = calloc(profile->frames.len + 1, sizeof(*levels));

    if (!sites || !levels)
        return NULL;
    for (size_t i = 0; i < profile->frames.len; i++)
        levels[i] = frame_level(profile, &profile->frames.items[i]);
    if (profile->view.tasks && lower_task_libraries(profile, levels) < 0)
        return NULL;
    for (uint32_t i = PROFILE_ROOT + 1; i < profile->nodes.len; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        enum frame_kind kind = profile->frames.items[node->frame].kind;
        struct call_site *site = &sites[i];

        *site = sites[node->parent];
        /* A marker such as <GIL wait> says more than the frame above it. */
        enum site_level level = kind == FRAME_MARKER ? site->level : levels[node->frame];
        if (frame_follows_wait(&profile->frames.items[node->frame]))
            *site = (struct call_site){.waker = site->waker ?: i};
        else if (kind != FRAME_STATE && level >= site->level)
            make_own(site, i, &profile->frames.items[node->frame], level);
        else if (level == LEVEL_LIBRARY && !site->call &&
                 (site->level == LEVEL_PROGRAM ||
                  (site->level == LEVEL_SCRIPT && kind == FRAME_SCRIPT)))
            site->call = i;
    }
    return TAKE(sites);
}

uint32_t site_caller(const struct profile *profile, const struct call_site *sites, uint32_t own)
{
    const struct call_site *above = &sites[profile->nodes.items[own].parent];

    return above->level == sites[own].level ? above->own : PROFILE_ROOT;
}

const struct call_site *site_of_wait(const struct profile *profile, const struct call_site *sites,
                                     uint32_t node)
{
    return &sites[sites[node].waker ? profile->nodes.items[sites[node].waker].parent : node];
}
