/* What a cgroup's path alone tells of the service or container in it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_ID_LENGTH 64

/* Finds the id of the innermost container, which is in hex. */
bool cgroup_container_id(const char *path, char id[CONTAINER_ID_LENGTH + 1]);

/* "nginx.service", "container 0123456789ab", or else the path. Returns `out`. */
const char *cgroup_title(const char *path, char *out, size_t size);
