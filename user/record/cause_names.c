#include "record/cause_names.h"

#include "settings.h"

#include <string.h>

/* Of each kind. Long waits may have as many again, so a storm of short ones can't hide them. */
#define MAX_NAMES 1000

void cause_names_free(struct cause_names *names)
{
    for (int kind = 0; kind < OBJECT_KIND_COUNT; kind++)
        strtab_free(&names->by_kind[kind]);
}

const char *cause_names_keep(struct cause_names *names, enum object_kind kind, const char *name,
                             int64_t weight_ns)
{
    struct strtab *table = &names->by_kind[kind];

    if (strtab_len(table) >= (weight_ns < LONG_WAIT_NS ? MAX_NAMES : 2 * MAX_NAMES) &&
        strtab_find(table, name, strlen(name)) < 0)
        return "";
    return strtab_intern(table, name) ?: "";
}
