#include "diff/names.h"

#include "base/text.h"

#include <string.h>

/* The " (1234)" of a process or thread. */
static void cut_id(char *name)
{
    char *at = strrchr(name, '(');

    if (at && at > name && at[-1] == ' ' && strcmp(at + 1 + strspn(at + 1, "0123456789"), ")") == 0)
        at[-1] = '\0';
}

/* The addresses, inodes, passing ports and ids in "[on ...]" and "[held up by ...]". */
static void cut_numbers(char *name)
{
    char *end = strchr(name, '\0') - 1, *address = strstr(name, " 0x"), *port = strrchr(name, ':');

    if (end <= name || *end != ']')
        return;
    *end = '\0';
    if (!text_starts_with(name, "[on "))
        cut_id(name);
    else if (address && !strchr(name, '/'))
        *address = '\0';
    else if (text_starts_with(name, "[on pipe "))
        name[strlen("[on pipe")] = '\0';
    else if (port && !strchr(name, '/') && strtol(port + 1, &end, 10) >= FIRST_PASSING_PORT)
        memmove(port, end, strlen(end) + 1);
    memcpy(strchr(name, '\0'), "]", 2);
}

static bool has_build(const struct profile *profile, const struct profile_module *wanted)
{
    array_each (module, &profile->modules)
        if (*wanted->build_id && strcmp(module->build_id, wanted->build_id) == 0)
            return true;
    return false;
}

/* A library that only one run was sampled in is no sign of another build. A program may be renamed.
 */
static bool may_be_rebuilt(const struct profile *other, const char *name)
{
    array_each (module, &other->modules)
        if (strcmp(text_basename(module->path), name) == 0)
            return true;
    return !strstr(name, ".so");
}

bool stable_name(const struct profile *profile, const struct profile_frame *frame,
                 const struct profile *other, char *out, size_t size)
{
    if (frame->unnamed && frame->module != PROFILE_NONE &&
        !has_build(other, &profile->modules.items[frame->module])) {
        const char *module = text_basename(profile->modules.items[frame->module].path);

        snprintf(out, size, *module == '[' ? "%s" : "[%s]", module);
        return may_be_rebuilt(other, module);
    }
    snprintf(out, size, "%s", frame->label);
    if (frame_is_root(frame) && profile->view.by == BY_THREAD)
        cut_id(out);
    if (frame->kind == FRAME_OBJECT || frame->kind == FRAME_HOLDER)
        cut_numbers(out);
    return false;
}
