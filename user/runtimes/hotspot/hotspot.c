#include "hotspot/hotspot.h"

#include "base/clock.h"
#include "base/text.h"
#include "hotspot/blobs.h"
#include "hotspot/frames.h"
#include "hotspot/methods.h"
#include "hotspot/pauses.h"
#include "hotspot/threads.h"
#include "runtimes/services.h"

#include <errno.h>

/* Bytes of code and tables that are kept, shared among all JVMs; and of methods, a quarter of it.
 */
#define ALL_BLOBS ((size_t)32 << 20)
#define LEAST_BLOBS ((size_t)2 << 20)
#define RETRY_NS (20 * NS_PER_MS)

struct hotspot {
    const struct services *services;
    size_t guest_count;
};

struct hotspot_program {
    struct hotspot_exports exports;
    struct hotspot_pauses pauses;
    char path[256];
    bool has_warned;
};

struct hotspot_guest {
    struct hotspot *hotspot;
    struct hotspot_program *program;
    uint64_t bias;
    enum hotspot_reading reading;
    int64_t retry_ns;
    struct hotspot_vm vm;
    struct hotspot_walk walk; /* its number is 0 between snapshots */
    struct hotspot_threads threads;
};

static int open_hotspot(const struct services *services, void **out)
{
    struct hotspot *hotspot = *out = calloc(1, sizeof(*hotspot));

    if (!hotspot)
        return -ENOMEM;
    hotspot->services = services;
    return 0;
}

static void forget(void *program)
{
    array_free(&((struct hotspot_program *)program)->pauses.functions);
    free(program);
}

static int recognise(const struct candidate *candidate, void **out)
{
    struct hotspot_exports exports;
    struct hotspot_program *program;

    if (!elf_symbols_find(&candidate->exports, HOTSPOT_EXPORT) ||
        !hotspot_exports_find(&candidate->exports, &exports))
        return 0;
    if (!(program = calloc(1, sizeof(*program))))
        return -ENOMEM;
    program->exports = exports;
    text_clean(program->path, sizeof(program->path), candidate->binary->path, TEXT_MAX);
    if (hotspot_pauses_find(&program->pauses, candidate) < 0) {
        forget(program);
        return -ENOMEM;
    }
    *out = program;
    return 0;
}

static void leave(void *self)
{
    struct hotspot_guest *guest = self;

    guest->hotspot->guest_count--;
    hotspot_vm_free(&guest->vm);
    stamped_free(&guest->threads.names);
    array_free(&guest->walk.frames);
    free(guest);
}

static void refuse(struct hotspot_guest *guest)
{
    const struct warner *warner = guest->hotspot->services->warner;
    const char *path = guest->program->path;

    if (guest->program->has_warned)
        return;
    guest->program->has_warned = true;
    if (guest->reading == LAYOUT_DAMAGED)
        warn_user(warner,
                  "%s is a JVM whose tables for debuggers make no sense, so its stacks are "
                  "native only; dwell reads " HOTSPOT_VERSIONS,
                  path);
    else
        warn_user(warner,
                  "%s is Java %u, so its stacks are native only; dwell reads " HOTSPOT_VERSIONS,
                  path, (unsigned)guest->vm.layout.version);
}

/* The tables are filled as the library loads, which is before the process has generated code. */
static bool is_ready(struct hotspot_guest *guest, int64_t taken_ns)
{
    struct hotspot_vm *vm = &guest->vm;

    if (vm->call_stub_return || guest->reading > LAYOUT_READ || taken_ns < guest->retry_ns)
        return vm->call_stub_return;
    guest->retry_ns = taken_ns + RETRY_NS;
    if (guest->reading == LAYOUT_UNREAD)
        guest->reading =
            hotspot_layout_read(vm->memory, &guest->program->exports, guest->bias, &vm->layout);
    if (guest->reading > LAYOUT_READ)
        refuse(guest);
    return guest->reading == LAYOUT_READ && hotspot_heaps_read(vm);
}

static int enter(void *state, const struct host *host, void **out)
{
    struct hotspot_guest *guest = *out = malloc(sizeof(*guest));

    if (!guest)
        return -ENOMEM;
    *guest = (struct hotspot_guest){state, host->program, .bias = host->bias};
    guest->vm.memory = guest->hotspot->services->memory;
    stamped_init(&guest->vm.blobs, ALL_BLOBS, hotspot_blob_free);
    stamped_init(&guest->vm.methods, ALL_BLOBS / 4, hotspot_method_free);
    hotspot_threads_init(&guest->threads);
    guest->hotspot->guest_count++;
    /* Classes that a running JVM unloaded before now must cast no doubt on its first snapshots. */
    if (image_info(host->image)->has_jit && is_ready(guest, 0))
        hotspot_unloading_look(&guest->vm.unloading, guest->vm.memory, &guest->vm.layout,
                               monotonic_ns());
    return 0;
}

static void begin(struct hotspot_guest *guest, const struct step *step)
{
    struct hotspot_vm *vm = &guest->vm;

    vm->blobs.limit = MAX(ALL_BLOBS / guest->hotspot->guest_count, LEAST_BLOBS);
    vm->methods.limit = vm->blobs.limit / 4;
    stamped_trim(&vm->blobs);
    stamped_trim(&vm->methods);
    vm->spent = 0;
    vm->taken_ns = step->snapshot->taken_ns;
    hotspot_walk_begin(&guest->walk, step->walk);
}

static enum step_result take_step(void *self, struct step *step)
{
    struct hotspot_guest *guest = self;

    if (step->frame->binary->kind != BINARY_ANONYMOUS ||
        !is_ready(guest, step->snapshot->taken_ns) ||
        !hotspot_heap_at(&guest->vm, step->registers->values[DWREG_PC]))
        return STEP_NOT_MINE;
    if (guest->walk.number != step->walk)
        begin(guest, step);
    return hotspot_walk_step(&guest->vm, &guest->walk, step);
}

static bool confirm(void *self, const struct snapshot *snapshot)
{
    struct hotspot_guest *guest = self;
    struct hotspot_vm *vm = &guest->vm;

    if (!guest->walk.number)
        return true;
    vm->is_wary |=
        hotspot_unloading_look(&vm->unloading, vm->memory, &vm->layout, snapshot->taken_ns);
    hotspot_confirm(vm, &vm->blobs);
    hotspot_confirm(vm, &vm->methods);
    return !vm->is_wary;
}

/* Only the native frames inside all Java code can be waiting for the collector. */
static int mark_pause(struct hotspot_guest *guest, const struct native_stack *native)
{
    __typeof__(guest->walk.frames) *frames = &guest->walk.frames;
    size_t place = hotspot_pause_in(&guest->program->pauses, native,
                                    MIN(frames->items->place, native->frames.len));

    if (place == SIZE_MAX)
        return 0;
    if (!array_extend(frames, 2))
        return -ENOMEM;
    memmove(frames->items + 2, frames->items, (frames->len - 2) * sizeof(*frames->items));
    frames->items[0] =
        (struct merged_frame){&native->frames.items[place], .place = (uint32_t)place};
    frames->items[1] = (struct merged_frame){.marker = MARKER_GC, .place = (uint32_t)place};
    return 0;
}

static int merge(void *self, const struct snapshot *snapshot, const struct native_stack *native,
                 struct merged_stack *out)
{
    struct hotspot_guest *guest = self;
    struct hotspot_walk *walk = &guest->walk;
    struct native_stack believed = *native;
    bool has_walked = walk->number;

    walk->number = 0;
    guest->vm.is_wary = false;
    hotspot_threads_guess(&guest->threads, snapshot, native, has_walked ? walk->thread : 0);
    if (!has_walked)
        return 0;
    /* A guess is believed only if the stack's bottom is reached as well. */
    if (!native->complete && native->stop != STOP_TOO_DEEP)
        believed.frames.len = MIN(native->frames.len, walk->certain);
    if ((walk->frames.len && mark_pause(guest, native) < 0) ||
        merged_stack_replace(&believed, walk->frames.items, walk->frames.len, out) < 0)
        return -ENOMEM;
    out->faults[FAULT_TORN] = walk->is_torn && native->stop != STOP_TOO_DEEP;
    out->faults[FAULT_UNNAMED] = walk->has_unnamed;
    return 1;
}

static void thread_title(void *self, const struct snapshot *snapshot, char *out, size_t size)
{
    struct hotspot_guest *guest = self;

    if (guest->vm.call_stub_return && snapshot->user == USER_64BIT)
        (void)snprintf(out, size, "%s",
                       hotspot_threads_name(&guest->threads, &guest->vm, snapshot));
}

const struct process_hooks hotspot_process_hooks = {
    .open = open_hotspot,
    .export = HOTSPOT_EXPORT,
    .recognise = recognise,
    .forget = forget,
    .enter = enter,
    .leave = leave,
    .step = take_step,
    .confirm = confirm,
    .merge = merge,
    .thread_title = thread_title,
};
