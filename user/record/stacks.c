#include "record/stacks.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "record/objects.h"
#include "store/rows.h"
#include "unwind/unwind.h"

#include <errno.h>

struct stacks {
    struct capture *capture;
    struct processes *processes;
    struct dispatch *runtimes;
    /* The side-band tells of the whole machine, and only the target is searched for runtimes. */
    bool follows_all;
    struct map followed; /* of pids */
    ARRAY(uint8_t) raw;
    char title[TEXT_MAX];
};

DEFINE_CLEANUP(struct stacks, stacks_free)

int stacks_new(struct capture *capture, const struct warner *warner, struct stacks **out)
{
    CLEANUP(stacks_free_p) struct stacks *stacks = calloc(1, sizeof(*stacks));

    if (!stacks)
        return -ENOMEM;
    stacks->capture = capture;
    stacks->followed = MAP_OF(uint32_t, char);

    int result = processes_new(&(struct processes_options){.warner = *warner}, &stacks->processes);
    if (result == 0)
        result = dispatch_new(capture_map_fd(capture, "walked_processes"),
                              capture_map_fd(capture, "walker_notes"), warner, &stacks->runtimes);
    if (result == 0)
        *out = TAKE(stacks);
    return result;
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    dispatch_free(stacks->runtimes);
    processes_free(stacks->processes);
    array_free(&stacks->raw);
    map_free(&stacks->followed);
    free(stacks);
}

static bool is_followed(const struct stacks *stacks, uint32_t pid)
{
    return stacks->follows_all || map_get(&stacks->followed, &pid);
}

static int look_for_runtimes(struct stacks *stacks, uint32_t pid, int64_t time_ns)
{
    const struct image *image = processes_find(stacks->processes, pid, time_ns);

    return image ? dispatch_attach(stacks->runtimes, image) : 0;
}

static int follow(struct stacks *stacks, uint32_t pid, int64_t time_ns)
{
    if (!stacks->follows_all && !map_put(&stacks->followed, &pid, NULL))
        return -ENOMEM;
    return look_for_runtimes(stacks, pid, time_ns);
}

int stacks_watch(struct stacks *stacks, uint32_t pid)
{
    int result = processes_watch(stacks->processes, pid);

    stacks->follows_all |= pid == 0;
    return result == 0 && pid ? follow(stacks, pid, monotonic_ns()) : result;
}

int stacks_on_sideband(struct stacks *stacks, const struct sideband_event *event)
{
    int result = processes_apply(stacks->processes, event);

    if (result < 0)
        return result;
    if (event->kind == SIDEBAND_EXEC && is_followed(stacks, event->pid))
        dispatch_exec(stacks->runtimes, event->pid);
    if (event->kind == SIDEBAND_MMAP && is_followed(stacks, event->pid) &&
        (event->build_id_size || event->inode))
        return look_for_runtimes(stacks, event->pid, event->time_ns);
    if (event->pid != event->tid || (event->kind != SIDEBAND_FORK && event->kind != SIDEBAND_EXIT))
        return 0;
    if (event->kind == SIDEBAND_FORK && is_followed(stacks, event->parent_pid))
        return follow(stacks, event->pid, event->time_ns);
    map_remove(&stacks->followed, &event->pid);
    return 0;
}

const struct image_info *stacks_on_process(struct stacks *stacks, const struct identity *identity)
{
    /* Without memory, its samples are counted as lacking their language's frames. */
    (void)follow(stacks, identity->process.pid, monotonic_ns());

    const struct image *image =
        processes_find(stacks->processes, identity->process.pid, identity->known_ns);
    return image ? image_info(image) : NULL;
}

const char *stacks_process_title(struct stacks *stacks, const struct identity *identity,
                                 const struct image_info *info)
{
    char name[COMM_SIZE + 1] = "";

    memcpy(name, identity->process_name, COMM_SIZE);
    dispatch_process_title(name, info->arguments, stacks->title, sizeof(stacks->title));
    return stacks->title;
}

const char *stacks_thread_title(struct stacks *stacks, const struct snapshot *snapshot)
{
    dispatch_thread_title(stacks->runtimes, snapshot, stacks->title, sizeof(stacks->title));
    return stacks->title;
}

static struct raw_frame raw_native(const struct native_frame *frame, const char *name)
{
    return (struct raw_frame){
        .kind = RAW_NATIVE,
        .binary = frame->binary,
        .address = frame->address,
        .function_start = frame->function_start,
        .stub = frame->stub,
        .callers_skipped = frame->callers_skipped,
        .is_followed = frame->is_followed,
        .name = name,
    };
}

void stacks_fill(struct raw_stack *raw, const struct merged_stack *merged)
{
    raw->complete = merged->complete;
    raw->sample_flags = merged->holds_gil ? SAMPLE_HOLDS_GIL : 0;
    array_each (frame, &merged->frames) {
        struct raw_frame *out = &raw->frames[raw->frame_count++];

        if (frame->native)
            *out = raw_native(frame->native, frame->name);
        else if (frame->code)
            *out = (struct raw_frame){.kind = RAW_SCRIPT, .code = frame->code, .line = frame->line};
        else
            *out = (struct raw_frame){.kind = RAW_MARKER, .name = frame->marker};
        if (frame->has_alias)
            out->has_alias = true;
        /* What it called may be among the interpreter's frames, which are left out. */
        if (frame->native && (frame == merged->frames.items || !frame[-1].native ||
                              frame[-1].native + 1 != frame->native))
            out->stub = 0;
    }
}

static void fill_object(struct raw_stack *raw, const struct wait_object *object,
                        const struct image *image)
{
    char *name = (char *)raw + raw_stack_size(raw->frame_count, raw->kernel_depth);

    raw->object.kind = object_name(object, name);
    raw->object.name_size = raw->object.kind ? (uint32_t)strlen(name) + 1 : 0;

    const struct mapping *home =
        image && raw->object.kind == OBJECT_FUTEX ? object_home(image, object->number) : NULL;
    if (!home)
        return;
    raw->object.home = home->binary;
    raw->object.code_offset = home->offset;
    raw->object.distance = object->number - home->start;
}

const struct raw_stack *stacks_unwind(struct stacks *stacks, const struct snapshot *snapshot)
{
    const struct image *image = NULL;

    if (snapshot->user != USER_NONE)
        image = processes_find(stacks->processes, snapshot->pid, snapshot->taken_ns);
    runtime_set faults[FAULT_COUNT] = {0};
    enum stop_cause stop;
    const struct merged_stack *merged =
        dispatch_unwind(stacks->runtimes, image, snapshot, faults, &stop);
    if (!merged ||
        array_reserve(&stacks->raw, raw_stack_size(merged->frames.len, snapshot->kernel_depth) +
                                        OBJECT_NAME_SIZE) < 0)
        return NULL;

    struct raw_stack *raw = (struct raw_stack *)stacks->raw.items;
    *raw = (struct raw_stack){
        .taken_ns = snapshot->taken_ns,
        .stop = stop,
        .kernel_depth = (uint32_t)snapshot->kernel_depth,
    };
    memcpy(raw->faults, faults, sizeof(faults));
    stacks_fill(raw, merged);
    memcpy(&raw->frames[raw->frame_count], snapshot->kernel,
           snapshot->kernel_depth * sizeof(uint64_t));
    fill_object(raw, snapshot->object, image);
    return raw;
}

void stacks_expire(struct stacks *stacks, int64_t time_ns)
{
    processes_expire(stacks->processes, time_ns);
    dispatch_expire(stacks->runtimes, time_ns);
}

int64_t stacks_fetched_ns(const struct stacks *stacks)
{
    return dispatch_fetched_ns(stacks->runtimes);
}

struct dispatch *stacks_runtimes(const struct stacks *stacks)
{
    return stacks->runtimes;
}

const struct image *stacks_live_image(const struct stacks *stacks, const struct identity *identity)
{
    const struct image *image =
        processes_find(stacks->processes, identity->process.pid, identity->known_ns);

    return image && image_info(image)->is_newest ? image : NULL;
}
