/* Finds the files that hold what was stripped from a binary, and checks that they belong to it. */
#pragma once

#include "symbols/object.h"

#include <limits.h>

#define MINI_DEBUG_INFO_MAX_SIZE (64 << 20)

struct debug_search {
    /* The path of the file whose links are followed. A success changes it to the file found. */
    char path[PATH_MAX];
};

/* By build-id or .gnu_debuglink. -ENOENT; or another error if a candidate was unreadable. */
int debug_file_find(struct debug_search *search, const struct object *binary, struct object **out);

/* The file that .gnu_debugaltlink names. Succeeds with NULL if there is no such link. */
int debug_file_find_shared(struct debug_search *search, const struct object *debug,
                           struct object **out);

/* The .dwp file that goes with a binary or with its debug file, or NULL. */
struct object *debug_file_find_package(const char *binary_path, const char *debug_path);

/* The .dwo file `name` of a unit that was compiled in `directory`, if `suits` takes one; or NULL.
 */
struct object *debug_file_find_unit(const char *binary_path, const char *directory,
                                    const char *name,
                                    bool (*suits)(const struct object *file, void *context),
                                    void *context);

/* The symbols packed into .gnu_debugdata, or -ENOENT. */
int debug_file_unpack_mini(const struct object *binary, struct object **out);
