/* The names of a recording's objects and outsiders, of which there may be only so many. */
#pragma once

#include "base/causes.h"
#include "base/strtab.h"

/* A zeroed one is empty. */
struct cause_names {
    struct strtab by_kind[OBJECT_KIND_COUNT]; /* OBJECT_NONE has the outsiders' */
};

void cause_names_free(struct cause_names *names);

/* Its own copy of the name, or "" if there are too many for a wait of this weight, or no memory. */
const char *cause_names_keep(struct cause_names *names, enum object_kind kind, const char *name,
                             int64_t weight_ns);
