/* Chrome's trace events, for Perfetto: a track a thread, and a flow for each wake-up. */
#include "base/json_writer.h"
#include "base/map.h"
#include "base/text.h"
#include "export/slices.h"
#include "export/viewers.h"
#include "profile/query.h"

#include <errno.h>
#include <inttypes.h>

/*
 * Added to a tid that another thread has had, as after an exec, and to a pid that another host has.
 * It is above any real one.
 */
#define ID_REUSE_STEP 10000000
/* About what a browser can still load. */
#define MANY_EVENTS 3000000

static const char *const categories[] = {
    [FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel", [FRAME_MARKER] = "marker",
    [FRAME_STATE] = "state",   [FRAME_WAKER] = "waker",   [FRAME_OBJECT] = "object",
    [FRAME_HOLDER] = "cause",  [FRAME_ENDING] = "cause",
};

static const struct profile_frame no_frames = {.kind = FRAME_MARKER, .label = PROFILE_NO_FRAMES};

struct wakeup {
    uint32_t waker, sleeper;
    int64_t time_us;
};

struct tracer {
    const struct profile *profile;
    FILE *out;
    yajl_gen json;
    size_t events;
    int64_t *pids, *tids; /* by process, by thread */
    struct placed_sample *samples;
    struct slicer slicer;
    ARRAY(struct wakeup) wakeups;
};

static void tracer_release(struct tracer *tracer)
{
    json_free_p(&tracer->json);
    free(tracer->pids);
    free(tracer->tids);
    free(tracer->samples);
    slicer_release(&tracer->slicer);
    array_free(&tracer->wakeups);
}

static void print_string(struct tracer *tracer, const char *before, const char *text)
{
    fputs(before, tracer->out);
    yajl_gen_reset(tracer->json, NULL);
    json_text(tracer->json, NULL, text);
}

/* The caller adds the other members, and the closing brace. */
static void open_event(struct tracer *tracer, char phase, uint32_t thread, const char *name)
{
    fprintf(tracer->out, "%s\n{\"ph\":\"%c\",\"pid\":%" PRId64 ",\"tid\":%" PRId64,
            tracer->events++ ? "," : "", phase,
            tracer->pids[tracer->profile->threads.items[thread].process], tracer->tids[thread]);
    print_string(tracer, ",\"name\":", name);
}

static void print_name(struct tracer *tracer, uint32_t thread, const char *what, const char *name)
{
    open_event(tracer, 'M', thread, what);
    print_string(tracer, ",\"args\":{\"name\":", name);
    fputs("}}", tracer->out);
}

static int choose_pids(struct tracer *tracer)
{
    CLEANUP(map_free) struct map uses = MAP_OF(uint32_t, int64_t);
    CLEANUP(map_free) struct map chosen = MAP_OF(uint64_t, int64_t); /* by host and pid */
    int64_t *out = tracer->pids;

    array_each (process, &tracer->profile->processes) {
        bool added;
        int64_t *earlier = map_put(&uses, &process->pid, NULL);
        int64_t *pid = map_put(
            &chosen, &(uint64_t){(uint64_t)process->host_index << 32 | process->pid}, &added);

        if (!earlier || !pid)
            return -ENOMEM;
        if (added)
            *pid = process->pid + (*earlier)++ * ID_REUSE_STEP;
        *out++ = *pid;
    }
    return 0;
}

static void print_process_name(struct tracer *tracer, uint32_t thread)
{
    const struct profile *profile = tracer->profile;
    const struct profile_process *process =
        &profile->processes.items[profile->threads.items[thread].process];
    const char *host = process_host(profile, process);
    char name[2 * TEXT_MAX + 4];

    (void)snprintf(name, sizeof(name), "%s%s%s", host ?: "", host ? " / " : "", process->name);
    print_name(tracer, thread, "process_name", name);
}

static int print_tracks(struct tracer *tracer)
{
    const struct profile *profile = tracer->profile;
    CLEANUP(map_free) struct map uses = MAP_OF(uint32_t, int64_t);

    for (uint32_t i = 0; i < profile->threads.len; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        int64_t *earlier = map_put(&uses, &thread->tid, NULL);

        if (!earlier)
            return -ENOMEM;
        tracer->tids[i] = thread->tid + (*earlier)++ * ID_REUSE_STEP;
        if (i == 0 || thread->process != thread[-1].process)
            print_process_name(tracer, i);
        print_name(tracer, i, "thread_name", thread->name);
    }
    return 0;
}

static void print_slice(struct tracer *tracer, uint32_t thread, const struct slice *slice)
{
    const struct profile_frame *frames = tracer->profile->frames.items;
    const struct profile_frame *frame = &frames[tracer->profile->nodes.items[slice->node].frame];

    if (slice->frameless)
        frame = &no_frames;
    else if (frame_is_root(frame))
        return;
    open_event(tracer, 'X', thread, frame->label);
    fprintf(tracer->out,
            ",\"cat\":\"%s\",\"ts\":%" PRId64 ",\"dur\":%" PRId64
            ",\"args\":{\"sampled_ns\":%" PRId64,
            categories[frame->kind] ?: frame->language, slice->start_us,
            slice->end_us - slice->start_us, slice->sampled_ns);
    if (frame->kind == FRAME_STATE && slice->waker != PROFILE_NONE)
        print_string(tracer, ",\"waker\":", frames[slice->waker].label);
    fputs("}}", tracer->out);
}

static int print_thread(struct tracer *tracer, struct placed_sample *samples, size_t count)
{
    uint32_t thread = samples[0].sample->thread;

    if (slicer_run(&tracer->slicer, tracer->profile, samples, count) < 0)
        return -ENOMEM;
    array_each (slice, &tracer->slicer.slices)
        print_slice(tracer, thread, slice);
    for (size_t i = 0; i < count; i++) {
        const struct profile_sample *sample = samples[i].sample;
        struct wakeup wakeup = {sample->waker_thread, thread, samples[i].end_us};
        /* A wait that the window cuts short was ended later. */
        bool ends_here = sample->time_ns + sample->weight_ns < tracer->profile->end_ns;

        if (sample->measured && ends_here && wakeup.waker != PROFILE_NONE &&
            array_add(&tracer->wakeups, wakeup) < 0)
            return -ENOMEM;
    }
    return 0;
}

/*
 * A flow must start in a slice, and the waker may have no sample then, so it gets a slice over the
 * wait's last microsecond. Since all slices start and end on whole ones, that always nests.
 */
static void print_wakeup(struct tracer *tracer, const struct wakeup *wakeup, size_t id)
{
    int64_t start_us = wakeup->time_us - 1;

    open_event(tracer, 'X', wakeup->waker, "[wake-up]");
    fprintf(tracer->out, ",\"cat\":\"wakeup\",\"ts\":%" PRId64 ",\"dur\":1}", start_us);
    open_event(tracer, 's', wakeup->waker, "wake-up");
    fprintf(tracer->out, ",\"cat\":\"wakeup\",\"id\":%zu,\"ts\":%" PRId64 ".25}", id, start_us);
    open_event(tracer, 'f', wakeup->sleeper, "wake-up");
    fprintf(tracer->out, ",\"cat\":\"wakeup\",\"id\":%zu,\"ts\":%" PRId64 ".75,\"bp\":\"e\"}", id,
            start_us);
}

static int print_threads(struct tracer *tracer)
{
    const struct profile *profile = tracer->profile;
    CLEANUP(free_p) size_t *next = calloc(profile->threads.len + 1, sizeof(*next));

    if (!next)
        return -ENOMEM;
    array_each (sample, &profile->samples)
        next[sample->thread + 1]++;
    for (size_t i = 1; i < profile->threads.len; i++)
        next[i] += next[i - 1];
    array_each (sample, &profile->samples)
        tracer->samples[next[sample->thread]++].sample = sample;
    for (size_t i = 0, first = 0; i < profile->threads.len; first = next[i++])
        if (next[i] > first && print_thread(tracer, tracer->samples + first, next[i] - first) < 0)
            return -ENOMEM;
    return 0;
}

int export_trace(const struct profile *profile, const struct export_options *options, FILE *out,
                 struct error *error)
{
    CLEANUP(tracer_release) struct tracer tracer = {
        .profile = profile,
        .out = out,
        .json = json_new(out, false),
        .pids = calloc(profile->processes.len + 1, sizeof(*tracer.pids)),
        .tids = calloc(profile->threads.len + 1, sizeof(*tracer.tids)),
        .samples = calloc(profile->samples.len + 1, sizeof(*tracer.samples)),
    };

    (void)error;
    if (!tracer.json || !tracer.pids || !tracer.tids || !tracer.samples || choose_pids(&tracer) < 0)
        return -ENOMEM;
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", out);
    if (print_tracks(&tracer) < 0 || print_threads(&tracer) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < tracer.wakeups.len; i++)
        print_wakeup(&tracer, &tracer.wakeups.items[i], i + 1);
    fputs("\n]}\n", out);
    if (tracer.events > MANY_EVENTS)
        warn_user(options->warnings,
                  "the trace has %zu events, which may be too many for a viewer; narrow it with "
                  "--from, --to, -t or --no-kernel",
                  tracer.events);
    return 0;
}
