/* Which runtimes each process image holds, and their lives: see struct process_hooks. */
#pragma once

#include "base/map.h"
#include "process/image_info.h"
#include "runtimes/runtime.h"
#include "runtimes/services.h"

/* One runtime in one image. */
struct resident {
    runtime_set runtime;
    const struct process_hooks *hooks;
    void *guest;
    uint32_t binary_id;
    bool is_walked; /* BPF has been told of it */
};

#define MAX_RESIDENTS 4

struct household {
    int64_t used_ns;
    uint64_t generation; /* of the mappings that were searched, plus 1 */
    size_t count;
    struct resident residents[MAX_RESIDENTS];
};

struct residents {
    struct services services;
    void *states[RUNTIME_MAX]; /* by row */
    struct map binaries, households;
    int64_t now_ns; /* roughly */
};

/* Fills one whose services are set, and that needs freeing either way. */
int residents_init(struct residents *residents);
void residents_free(struct residents *residents);

/* Valid until the next call. NULL without memory. */
struct household *residents_of(struct residents *residents, const struct image *image);

void residents_expire(struct residents *residents, int64_t time_ns);
