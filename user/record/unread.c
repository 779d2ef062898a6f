#include "record/unread.h"

#include <errno.h>

/* A script that a build runs in passing is not worth a warning. */
#define LEAST_SAMPLES 20
#define LEAST_PERCENT 10
/* Counting starts again after this many, so that it is of recent samples and needs little room. */
#define MOST_SAMPLES 20000

struct unread_process {
    struct runtime_signs signs;
    int64_t samples; /* that showed any */
};

void unread_free(struct unread *unread)
{
    map_free(&unread->processes);
}

void unread_add_command(struct unread *unread, const char *command)
{
    unread->settled |= runtimes_mapped_at_exit(command);
}

int unread_add_sample(struct unread *unread, uint32_t pid, struct runtime_signs signs)
{
    signs.runtimes = runtimes_unread(signs.runtimes);
    unread->samples++;
    if (!signs.runtimes && !signs.named_generated && !signs.unnamed_generated)
        return 0;
    if (!unread->processes.key_size)
        unread->processes = MAP_OF(uint32_t, struct unread_process);

    struct unread_process *process = map_put(&unread->processes, &pid, NULL);
    if (!process)
        return -ENOMEM;
    process->signs.runtimes |= signs.runtimes;
    process->signs.named_generated |= signs.named_generated;
    process->signs.unnamed_generated |= signs.unnamed_generated;
    process->samples++;
    return 0;
}

void unread_review(struct unread *unread, const struct warner *warner)
{
    int64_t samples[RUNTIME_MAX] = {0};

    map_each (struct unread_process, process, &unread->processes) {
        const struct runtime_signs *signs = &process->signs;

        if (signs->runtimes && (runtime_first(signs->runtimes)->frames == FRAMES_UNREAD ||
                                (signs->unnamed_generated && !signs->named_generated)))
            samples[__builtin_ctz(signs->runtimes)] += process->samples;
    }
    for (unsigned i = 0; i < RUNTIME_MAX; i++) {
        runtime_set runtime = (runtime_set)(1U << i);

        if (samples[i] < LEAST_SAMPLES || 100 * samples[i] < LEAST_PERCENT * unread->samples ||
            (unread->settled & runtime))
            continue;
        unread->settled |= runtime;
        warn_user(warner, "%s", runtime_first(runtime)->warning);
    }
    if (unread->samples > MOST_SAMPLES) {
        unread->samples = 0;
        map_clear(&unread->processes);
    }
}
