#include "process/processes.h"

#include "base/clock.h"
#include "base/map.h"
#include "process/displaced.h"
#include "process/image.h"
#include "process/procfs.h"

#include <errno.h>
#include <string.h>

/* A file is closed one or two sweeps after its last process has been forgotten. */
#define SWEEP_NS (2 * NS_PER_S)
/* Exits can be missed: in a lost event, or just before a process is first read from /proc. */
#define CENSUS_NS (30 * NS_PER_S)
/* A command line that is still empty this long after an exec will stay so. */
#define EXEC_NS (100 * NS_PER_MS)

struct processes {
    struct files *files;
    struct map newest; /* pid to struct image *, which owns the older ones */
    uint64_t last_id;
    bool watch_all;
    int64_t lost_from_ns, lost_until_ns; /* the latest span in which events were lost */
    int64_t swept_ns, census_ns;
};

int processes_new(const struct processes_options *options, struct processes **out)
{
    struct processes *processes = calloc(1, sizeof(*processes));

    if (!processes)
        return -ENOMEM;
    processes->newest = MAP_OF(uint32_t, struct image *);
    processes->lost_from_ns = processes->lost_until_ns = INT64_MIN;

    int code = files_new(&options->warner, &processes->files);
    if (code < 0) {
        free(processes);
        return code;
    }
    *out = processes;
    return 0;
}

static void free_with_older(struct image *image)
{
    while (image) {
        struct image *older = image->older;

        image_free(image);
        image = older;
    }
}

void processes_free(struct processes *processes)
{
    if (!processes)
        return;
    map_each (struct image *, image, &processes->newest)
        free_with_older(*image);
    map_free(&processes->newest);
    files_free(processes->files);
    free(processes);
}

static struct image *newest_image(const struct processes *processes, uint32_t pid)
{
    struct image **slot = map_get(&processes->newest, &pid);

    return slot ? *slot : NULL;
}

/* Ends the pid's present image, if it has one. */
static struct image *begin_image(struct processes *processes, uint32_t pid, int64_t time_ns)
{
    struct image *image = image_new(++processes->last_id, pid, time_ns);
    struct image **slot = image ? map_put(&processes->newest, &pid, NULL) : NULL;

    if (!slot) {
        image_free(image);
        return NULL;
    }
    image->older = *slot;
    *slot = image;

    /* /proc is always ahead of the events: what it said after this moment was of the new image. */
    struct image *older = image->older;
    if (older)
        older->info.is_newest = false;
    if (older && older->described_ns > time_ns)
        image_forget_command(older);
    if (older && older->read_ns > time_ns) {
        regions_free(&older->regions);
        older->info.generation++;
        image->watched = true;
    }
    return image;
}

static bool is_exact(const struct processes *processes, const struct image *image)
{
    return image->exact_ns > processes->lost_until_ns;
}

struct reading {
    struct processes *processes;
    struct image *image;
    int64_t since_ns;
    uint64_t vdso;
};

static int read_vdso(void *context, const struct sideband_event *event)
{
    struct reading *reading = context;

    if (strcmp(event->path, "[vdso]") == 0)
        reading->vdso = event->start;
    return 0;
}

static int read_mapping(void *context, const struct sideband_event *event)
{
    struct reading *reading = context;

    return image_map(reading->image, reading->processes->files, event, reading->since_ns);
}

/* Whether an exec, or an exit and a fork, were among the events that were lost. */
static bool was_replaced(const struct image *image, const struct process_status *status,
                         const struct sideband_event *model)
{
    struct reading reading = {0};

    if (image->started_tick && image->started_tick != status->started_tick)
        return true;
    return image->vdso && procfs_mappings(model, false, read_vdso, &reading) == 0 && reading.vdso &&
           reading.vdso != image->vdso;
}

/* Brings a pid's newest image, which may be NULL, up to date, unless the process is gone. */
static int read_process(struct processes *processes, uint32_t pid, struct image *image)
{
    struct sideband_event model = {.time_ns = monotonic_ns(), .pid = pid};
    struct reading reading = {.processes = processes, .since_ns = INT64_MIN};
    struct process_status status;

    /* A process that blocks these reads is tried again when it is next needed. */
    int code = procfs_status(pid, &status);
    if (code < 0) {
        if (image && code != -ETIMEDOUT)
            image->exact_ns = model.time_ns;
        return 0;
    }
    model.tid = status.leader_exited ? procfs_living_task(pid) : pid;
    if (image && image->exact_ns != INT64_MIN)
        reading.since_ns = MAX(processes->lost_from_ns, image->start_ns);
    if (!image || was_replaced(image, &status, &model))
        image =
            begin_image(processes, pid, image ? MAX(reading.since_ns, image->start_ns) : INT64_MIN);
    if (!image)
        return -ENOMEM;

    bool is_new = image->info.generation == 0;
    image->watched = true;
    image->info.task = model.tid;
    image->started_tick = status.started_tick;
    image->leader_exited = status.leader_exited;
    image->root = files_root(processes->files, model.tid) ?: image->root;
    reading.image = image;
    code = procfs_mappings(&model, false, read_mapping, &reading);
    if (code == -ENOMEM || code == -ETIMEDOUT)
        return code == -ENOMEM ? code : 0;
    image->exact_ns = model.time_ns;
    image->read_ns = monotonic_ns();
    if (is_new)
        image->checked_generation = image->info.generation;
    image_describe(image);
    return 0;
}

int processes_watch(struct processes *processes, uint32_t pid)
{
    if (pid == 0) {
        processes->watch_all = true;
        return 0;
    }

    struct image *newest = newest_image(processes, pid);
    for (struct image *image = newest; image && !image->watched; image = image->older) {
        image->watched = true;
        image->root = files_root(processes->files, image->info.task) ?: image->root;
        if (image == newest)
            image_describe(image);

        int code = image_open_files(image, processes->files);
        if (code < 0)
            return code;
    }
    return newest && is_exact(processes, newest) ? 0 : read_process(processes, pid, newest);
}

static int apply_fork(struct processes *processes, const struct sideband_event *event)
{
    if (processes->watch_all && event->parent_pid) {
        int code = processes_watch(processes, event->parent_pid);
        if (code < 0)
            return code;
    }

    const struct image *parent = newest_image(processes, event->parent_pid);
    struct image *image = begin_image(processes, event->pid, event->time_ns);
    if (!image)
        return -ENOMEM;
    image->forked_ns = event->time_ns;

    bool watched = image->watched || processes->watch_all || (parent && parent->watched);
    image->watched = parent && parent->watched;

    int code = parent ? image_inherit(image, parent, processes->files) : 0;
    if (code < 0 || !watched || image->watched)
        return code;
    return processes_watch(processes, event->pid);
}

static int apply_exec(struct processes *processes, const struct sideband_event *event)
{
    struct image *image = begin_image(processes, event->pid, event->time_ns);

    if (!image)
        return -ENOMEM;

    const struct image *older = image->older;
    image->exact_ns = event->time_ns;
    image->watched |= processes->watch_all;
    if (older) {
        image->watched |= older->watched;
        image->root = older->root;
        image->forked_ns = older->forked_ns;
    }
    if (image->watched) {
        image->root = files_root(processes->files, event->pid) ?: image->root;
        image_describe(image);
    }
    return 0;
}

static void apply_loss(struct processes *processes, const struct sideband_event *event)
{
    /* One stall overflows several CPUs' buffers, and the first to fill comes first. */
    if (event->time_ns > processes->lost_until_ns)
        processes->lost_from_ns = event->time_ns;
    processes->lost_until_ns = monotonic_ns();
}

int processes_apply(struct processes *processes, const struct sideband_event *event)
{
    struct image *image = newest_image(processes, event->pid);

    switch (event->kind) {
    case SIDEBAND_FORK:
        return event->pid == event->tid ? apply_fork(processes, event) : 0;
    case SIDEBAND_EXEC:
        return apply_exec(processes, event);
    case SIDEBAND_MMAP:
        if (image && image->watched && !image->command && !image->settled)
            image_describe(image);
        if (!image)
            return 0;
        return image_map(image, processes->files, event, event->time_ns)
                   ?: displaced_find(image, processes->files);
    case SIDEBAND_EXIT:
        if (image) {
            image->leader_exited |= event->tid == event->pid;
            if (image->info.task == event->tid)
                image->info.task = event->pid;
        }
        return 0;
    case SIDEBAND_LOST:
        apply_loss(processes, event);
        return 0;
    }
    return 0;
}

struct image *processes_find(struct processes *processes, uint32_t pid, int64_t time_ns)
{
    struct image *image = newest_image(processes, pid);

    if (!image || !image->watched || !is_exact(processes, image)) {
        if (pid == 0 || processes_watch(processes, pid) < 0)
            return NULL;
        image = newest_image(processes, pid);
    }
    /* An exec is announced before the new program's arguments are in place. */
    if (image && !image->command && !image->settled) {
        image->settled = time_ns - EXEC_NS > image->start_ns;
        image_describe(image);
    }
    if (image && displaced_find(image, processes->files) < 0)
        return NULL;
    while (image && image->start_ns > time_ns)
        image = image->older;
    return image;
}

/* The leader's exit isn't the end while other threads run, and only /proc knows how many do. */
static bool has_ended(struct image *image)
{
    struct process_status status;
    int code = procfs_status(image->info.pid, &status);

    if (code < 0)
        return code == -ENOENT || code == -ESRCH;
    if (status.leader_exited && !status.ended)
        image->info.task = procfs_living_task(image->info.pid);
    return status.ended;
}

struct expiry {
    int64_t time_ns;
    bool census;
};

static bool expire_process(void *value, void *context)
{
    struct image *newest = *(struct image **)value;
    const struct expiry *expiry = context;
    struct image *image = newest;

    do {
        regions_expire(&image->regions, expiry->time_ns);
        if (image->start_ns <= expiry->time_ns)
            free_with_older(TAKE(image->older));
    } while ((image = image->older));
    if (newest->ended_ns == 0 && (newest->leader_exited || expiry->census) && has_ended(newest))
        newest->ended_ns = monotonic_ns();
    if (newest->ended_ns == 0 && expiry->census)
        image_find_unmapped(newest);
    if (newest->ended_ns == 0 || newest->ended_ns > expiry->time_ns)
        return false;
    free_with_older(newest);
    return true;
}

static void sweep_files(struct processes *processes)
{
    map_each (struct image *, newest, &processes->newest) {
        for (struct image *image = *newest; image; image = image->older)
            image_mark_files(image);
    }
    if (!files_sweep(processes->files))
        return;
    map_each (struct image *, image, &processes->newest) {
        /* Without memory, a file keeps the descriptor that it has. */
        if ((*image)->watched && !(*image)->ended_ns)
            (void)image_open_files(*image, processes->files);
    }
}

void processes_expire(struct processes *processes, int64_t time_ns)
{
    struct expiry expiry = {time_ns, time_ns - CENSUS_NS >= processes->census_ns};

    if (expiry.census)
        processes->census_ns = time_ns;
    map_remove_if(&processes->newest, expire_process, &expiry);
    if (time_ns - SWEEP_NS >= processes->swept_ns) {
        processes->swept_ns = time_ns;
        sweep_files(processes);
    }
}
