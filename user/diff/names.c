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

static bool has_build(const struct profile *profile, const struct profile_module *wanted)
{
    array_each (module, &profile->modules)
        if (*wanted->build_id && strcmp(module->build_id, wanted->build_id) == 0)
            return true;
    return false;
}

bool stable_name(const struct profile *profile, const struct profile_frame *frame,
                 const struct profile *other, char *out, size_t size)
{
    if (frame->unnamed && frame->module != PROFILE_NONE &&
        !has_build(other, &profile->modules.items[frame->module])) {
        const char *module = text_basename(profile->modules.items[frame->module].path);

        snprintf(out, size, *module == '[' ? "%s" : "[%s]", module);
        return true;
    }
    snprintf(out, size, "%s", frame->label);
    if (frame_is_root(frame) && profile->view.by == BY_THREAD)
        cut_id(out);
    return false;
}
