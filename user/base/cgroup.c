#include "base/cgroup.h"

#include "base/macros.h"
#include "base/text.h"

#include <limits.h>

#define HEX "0123456789abcdef"
#define LXC_PREFIX "lxc.payload."

/* Copies the last part of path[0, *end), and moves *end to before it. */
static bool previous_part(const char *path, size_t *end, char part[NAME_MAX + 1])
{
    const char *slash = memrchr(path, '/', *end);

    if (!slash)
        return false;
    (void)snprintf(part, NAME_MAX + 1, "%.*s", (int)(path + *end - slash - 1), slash + 1);
    *end = (size_t)(slash - path);
    return true;
}

/* Runtimes write "ID", "docker-ID.scope" or "SLICE:cri-containerd:ID". */
bool cgroup_container_id(const char *path, char id[CONTAINER_ID_LENGTH + 1])
{
    char part[NAME_MAX + 1];

    for (size_t end = strlen(path); previous_part(path, &end, part);) {
        size_t stem = strlen(part) - (text_ends_with(part, ".scope") ? strlen(".scope") : 0);

        /* conmon watches a container from outside it. */
        if (stem < CONTAINER_ID_LENGTH || strstr(part, "-conmon-"))
            continue;
        const char *start = part + stem - CONTAINER_ID_LENGTH;
        if (strspn(start, HEX) == CONTAINER_ID_LENGTH &&
            (start == part || strchr("-:", start[-1]))) {
            *(char *)mempcpy(id, start, CONTAINER_ID_LENGTH) = '\0';
            return true;
        }
    }
    return false;
}

const char *cgroup_title(const char *path, char *out, size_t size)
{
    char id[CONTAINER_ID_LENGTH + 1], part[NAME_MAX + 1];
    const char *machine = strstr(path, "/" LXC_PREFIX);

    if (cgroup_container_id(path, id)) {
        (void)snprintf(out, size, "container %.12s", id);
        return out;
    }
    if (machine) {
        machine += strlen("/" LXC_PREFIX);
        (void)snprintf(out, size, "%.*s", (int)strcspn(machine, "/"), machine);
        return out;
    }
    for (size_t end = strlen(path); previous_part(path, &end, part);) {
        if (text_ends_with(part, ".service") || text_ends_with(part, ".scope")) {
            (void)snprintf(out, size, "%s", part);
            return out;
        }
    }
    (void)snprintf(out, size, "%s", *path ? path : "[unknown cgroup]");
    return out;
}
