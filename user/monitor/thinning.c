#include "monitor/thinning.h"

#include "base/clock.h"

/* That brings the usual rate down to 1 Hz. */
#define MOST_THINNINGS 3
#define FILES_OF_RUN 8
#define BYTES_OF_RUN (8 << 20)
/* The newest files, up to this share of the space, are never thinned. */
#define FRESH_SHARE 4
#define FRESH_FILES 2
/* Only whole files are deleted, so none may be longer than this share of --keep. */
#define KEEP_SHARE 16

struct thinning_run {
    size_t first, count;
    int64_t bytes, length_ns;
};

static size_t count_old_files(const struct folder *folder, const struct thinning_bounds *bounds)
{
    size_t count = folder_count(folder);

    for (int64_t bytes = 0; count; count--) {
        bytes += folder_file(folder, count - 1)->bytes;
        if (folder_count(folder) - count >= FRESH_FILES && bytes > bounds->most_bytes / FRESH_SHARE)
            break;
    }
    return count;
}

static bool can_join(const struct folder_file *first, const struct thinning_run *run,
                     const struct folder_file *next, const struct thinning_bounds *bounds)
{
    return run->count < FILES_OF_RUN && next->thinned == first->thinned &&
           next->started_unix_ns == first->started_unix_ns + run->length_ns &&
           run->bytes + next->bytes <= BYTES_OF_RUN &&
           run->length_ns + next->duration_ns <= bounds->keep_ns / KEEP_SHARE;
}

/* The oldest files that have been thinned so many times. Its count is 0 if there are none. */
static struct thinning_run find_run(struct folder *folder, size_t old_files, int64_t thinned,
                                    const struct thinning_bounds *bounds)
{
    /* The copy is smaller than the run, even with its log. */
    int64_t room = MIN(bounds->most_bytes - folder_bytes(folder), folder_room(folder) / 4);
    struct thinning_run run = {0};

    while (run.first < old_files && folder_describe(folder, run.first)->thinned != thinned)
        run.first++;
    for (; run.first + run.count < old_files; run.count++) {
        const struct folder_file *next = folder_describe(folder, run.first + run.count);

        if (run.bytes + next->bytes > room ||
            (run.count && !can_join(folder_file(folder, run.first), &run, next, bounds)))
            break;
        run.bytes += next->bytes;
        run.length_ns += next->duration_ns;
    }
    return run;
}

/* What is least thin goes first. A run that could yet grow waits, as long runs save the most. */
int thinning_step(struct folder *folder, const struct thinning_bounds *bounds, struct error *error)
{
    struct thinning_run chosen = {0};

    if (folder_bytes(folder) < bounds->start_bytes)
        return 0;

    size_t old_files = count_old_files(folder, bounds);
    for (int thinned = 0; thinned < MOST_THINNINGS; thinned++) {
        struct thinning_run run = find_run(folder, old_files, thinned, bounds);
        size_t end = run.first + run.count;
        bool is_whole = end < old_files && folder_describe(folder, end)->thinned >= thinned;

        if (!run.count)
            continue;
        if (is_whole || (!chosen.count && folder_bytes(folder) >= bounds->urgent_bytes))
            chosen = run;
        if (is_whole)
            break;
    }
    return chosen.count ? folder_thin(folder, chosen.first, chosen.count, error) : 0;
}
