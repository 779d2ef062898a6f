/*
 * The names that operators know containers by, from the files that their runtimes keep on the host.
 * No daemon is asked, and nothing but names is taken from those files.
 */
#pragma once

#include "base/strtab.h"

/* Starts zeroed, and remembers its answers until it is freed. */
struct containers {
    struct strtab ids, texts;
    ARRAY(const char *) names; /* by id */
};

void containers_free(struct containers *containers);

/* "web", or in Kubernetes "namespace/pod/container"; "" if it is no container, or is unknown. */
const char *containers_name(struct containers *containers, const char *cgroup);
