/*
 * speedscope's sampled profiles. The viewer places a sample by the sum of the weights before it,
 * so time that has no samples must be written too, as an empty stack.
 */
#include "base/json_writer.h"
#include "base/text.h"
#include "export/export.h"
#include "export/micros.h"
#include "profile/query.h"
#include "profile/words.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_SIZE_LIMIT 50000000
#define KEPT_TEXT_MAX (4 << 20)
#define NUMBER_ROOM 21 /* for any number and a comma */
#define BLANK PROFILE_ROOT

struct run {
    int64_t time_ns, weight_ns;
    uint32_t node; /* or BLANK */
    bool measured;
};

/* One of speedscope's profiles, whose runs are a range of the writer's. */
struct speedscope_lane {
    uint32_t thread, process; /* either may be PROFILE_NONE */
    size_t first, count;
    int64_t start_ns, cpu_ns;
    size_t rank;    /* of its busiest thread */
    bool has_holes; /* other than between recordings */
};

struct speedscope_writer {
    const struct profile *profile;
    ARRAY(struct speedscope_lane) lanes;
    ARRAY(struct run) runs;
    ARRAY(uint32_t) text_size; /* of each node's stack */
    ARRAY(size_t) last_run;    /* each node's, plus 1 */
    ARRAY(int64_t) micros;     /* the weights of the lane being written */
    ARRAY(char) text;          /* of stacks, kept while it fits */
    ARRAY(uint32_t) text_end;  /* each node's place there, or 0 */
    int64_t carry_ns;
    yajl_gen json;
};

static void writer_free(struct speedscope_writer *writer)
{
    array_free(&writer->lanes);
    array_free(&writer->runs);
    array_free(&writer->text_size);
    array_free(&writer->last_run);
    array_free(&writer->micros);
    array_free(&writer->text);
    array_free(&writer->text_end);
    json_free_p(&writer->json);
}

static int compare_runs(const void *a, const void *b)
{
    return COMPARE(((const struct run *)a)->time_ns, ((const struct run *)b)->time_ns);
}

static int compare_lanes(const void *a, const void *b)
{
    const struct speedscope_lane *left = a, *right = b;

    return left->cpu_ns != right->cpu_ns ? COMPARE(right->cpu_ns, left->cpu_ns)
                                         : COMPARE(left->rank, right->rank);
}

static size_t lane_of(const struct profile *profile, uint32_t thread)
{
    if (profile->view.by == BY_NONE)
        return 0;
    if (profile->view.by == BY_HOST)
        return profile->processes.items[profile->threads.items[thread].process].host_index;
    return profile->view.by == BY_PROCESS || profile->view.by == BY_CGROUP
               ? profile->threads.items[thread].process
               : thread;
}

/* Whether it left and came back, as by an exec, or is two threads that had the same ids. */
static bool is_interrupted(const struct profile *profile, const struct profile_thread *thread)
{
    int64_t unrecorded_ns = profile->end_ns - profile->start_ns - profile->duration_ns;

    return thread->end_ns - thread->start_ns - wall_ns(thread->ledger_ns) >
           unrecorded_ns + NS_PER_MS;
}

static int make_lanes(struct speedscope_writer *writer)
{
    const struct profile *profile = writer->profile;
    CLEANUP(free_p) uint32_t *order = profile_busiest_threads(profile);
    enum view_roots by = profile->view.by;

    if (!order || !array_extend(&writer->lanes, profile->threads.len + profile->processes.len +
                                                    profile->hosts.len + 1))
        return -ENOMEM;
    array_each (lane, &writer->lanes)
        lane->start_ns = INT64_MAX;
    for (size_t rank = profile->threads.len; rank-- > 0;) {
        const struct profile_thread *thread = &profile->threads.items[order[rank]];
        struct speedscope_lane *lane = &writer->lanes.items[lane_of(profile, order[rank])];

        lane->thread = by == BY_DEFAULT || by == BY_THREAD ? order[rank] : PROFILE_NONE;
        lane->process = by == BY_NONE ? PROFILE_NONE : thread->process;
        lane->start_ns =
            MIN(lane->start_ns, wall_ns(thread->ledger_ns) ? thread->start_ns : INT64_MAX);
        lane->cpu_ns += thread->ledger_ns[STATE_CPU];
        lane->rank = rank;
        lane->has_holes = profile->view.mode != MODE_WALL ||
                          (lane->thread != PROFILE_NONE && is_interrupted(profile, thread));
    }
    return 0;
}

static int fill_lanes(struct speedscope_writer *writer)
{
    const struct profile *profile = writer->profile;
    size_t first = 0;

    if (array_reserve(&writer->runs, profile->samples.len) < 0)
        return -ENOMEM;
    array_each (sample, &profile->samples)
        writer->lanes.items[lane_of(profile, sample->thread)].count++;
    array_each (lane, &writer->lanes) {
        lane->first = first;
        first += lane->count;
        lane->count = 0;
    }
    array_each (sample, &profile->samples) {
        struct speedscope_lane *lane = &writer->lanes.items[lane_of(profile, sample->thread)];
        writer->runs.items[lane->first + lane->count++] =
            (struct run){sample->time_ns, sample->weight_ns, sample->node, sample->measured};
    }
    array_each (lane, &writer->lanes)
        if (lane->thread == PROFILE_NONE && lane->count)
            qsort(&writer->runs.items[lane->first], lane->count, sizeof(struct run), compare_runs);
    array_sort(&writer->lanes, compare_lanes);
    return 0;
}

static uint32_t digits_in(uint64_t number)
{
    uint32_t digits = 1;

    for (; number >= 10; number /= 10)
        digits++;
    return digits;
}

/* Writes backwards from `end`, and returns the start. */
static char *put_number(char *end, uint64_t number)
{
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

/* A profile's name has the process and the thread, so its stacks leave them out. */
static bool is_shown(const struct profile *profile, uint32_t node)
{
    return node != PROFILE_ROOT &&
           !frame_is_root(&profile->frames.items[profile->nodes.items[node].frame]);
}

static int measure_stacks(struct speedscope_writer *writer)
{
    const struct profile *profile = writer->profile;

    if (!array_extend(&writer->text_size, profile->nodes.len) ||
        !array_extend(&writer->last_run, profile->nodes.len) ||
        !array_extend(&writer->text_end, profile->nodes.len) ||
        array_reserve(&writer->text,
                      KEPT_TEXT_MAX + ((size_t)profile->max_depth + 2) * NUMBER_ROOM) < 0)
        return -ENOMEM;
    for (uint32_t i = 0; i < profile->nodes.len; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        if (is_shown(profile, i))
            writer->text_size.items[i] =
                writer->text_size.items[node->parent] + digits_in(node->frame) + 1;
    }
    return 0;
}

/*
 * Merges a lane's runs of the same stack that are neighbours, or that start in the same period.
 * Returns about how many bytes it then takes.
 */
static size_t merge_runs(struct speedscope_writer *writer, struct speedscope_lane *lane,
                         int64_t period_ns)
{
    struct run *runs = writer->runs.items;
    size_t end = lane->first, period_first = end, bytes = 256;
    int64_t period_end = 0;

    for (size_t i = lane->first; i < lane->first + lane->count; i++) {
        size_t *last = &writer->last_run.items[runs[i].node];

        if (runs[i].time_ns >= period_end) {
            period_end = runs[i].time_ns - runs[i].time_ns % period_ns + period_ns;
            period_first = end;
        }
        if (*last > period_first && *last <= end && runs[*last - 1].node == runs[i].node) {
            runs[*last - 1].weight_ns += runs[i].weight_ns;
            continue;
        }
        if (end == lane->first || runs[end - 1].node != runs[i].node || lane->has_holes ||
            writer->profile->spans.len > 1)
            bytes += writer->text_size.items[runs[i].node] + 9 + (lane->has_holes ? 10 : 0);
        runs[end++] = runs[i];
        *last = end;
    }
    lane->count = end - lane->first;
    return bytes;
}

static void fit_to_size(struct speedscope_writer *writer, const struct export_options *options)
{
    const struct profile *profile = writer->profile;
    size_t limit = options->size_limit ? options->size_limit : DEFAULT_SIZE_LIMIT;
    size_t fixed = 0, bytes;
    int64_t period_ns = 1;

    array_each (frame, &profile->frames)
        fixed += strlen(frame->label) + strlen(frame->file) + 64;
    for (;; period_ns = MAX(2 * period_ns, 16 * NS_PER_MS)) {
        bytes = fixed;
        array_each (lane, &writer->lanes)
            bytes += lane->count ? merge_runs(writer, lane, period_ns) : 0;
        if (bytes <= limit || period_ns > profile->end_ns || period_ns > INT64_MAX / 4)
            break;
    }
    if (period_ns > 1)
        warn_user(options->warnings,
                  "to keep the speedscope file %s %zu MB, its time order holds only to within %s; "
                  "the totals are unchanged, and --from, --to or -t bring the detail back",
                  bytes <= limit ? "under" : "nearer to", limit / 1000000,
                  time_words(period_ns).text);
}

static size_t stack_size(const struct speedscope_writer *writer, uint32_t node)
{
    uint32_t size = writer->text_size.items[node];

    return size ? size + 1 : node == BLANK ? 2 : digits_in(writer->profile->frames.len) + 2;
}

/* Writes backwards from `at`. */
static void spell_stack(const struct speedscope_writer *writer, uint32_t node, char *at)
{
    const struct profile *profile = writer->profile;

    *--at = ']';
    if (node != BLANK && !writer->text_size.items[node])
        at = put_number(at, profile->frames.len);
    for (; writer->text_size.items[node]; node = profile->nodes.items[node].parent) {
        if (*at != ']')
            *--at = ',';
        at = put_number(at, profile->nodes.items[node].frame);
    }
    *--at = '[';
}

static void put_stack(struct speedscope_writer *writer, uint32_t node)
{
    size_t size = stack_size(writer, node), end = writer->text_end.items[node];

    if (!end) {
        end = writer->text.len + size;
        spell_stack(writer, node, writer->text.items + end);
        if (end <= KEPT_TEXT_MAX)
            writer->text.len = writer->text_end.items[node] = (uint32_t)end;
    }
    /* yajl copies a number's text as it is, which is many times faster than an array of them. */
    yajl_gen_number(writer->json, writer->text.items + end - size, size);
}

/* Where a lane has got to. */
struct pen {
    int64_t time_ns;
    int64_t blank_carry_ns;
    uint32_t last_node;
    size_t span;
};

static int draw(struct speedscope_writer *writer, struct pen *pen, uint32_t node, int64_t ns)
{
    const struct origin *origin = &writer->profile->origin;
    int64_t micros =
        weight_take(origin->unit, node == BLANK ? &pen->blank_carry_ns : &writer->carry_ns, ns);

    pen->time_ns += ns;
    if (!micros || (node == BLANK && is_imported(origin)))
        return 0;
    if (node == pen->last_node) {
        writer->micros.items[writer->micros.len - 1] += micros;
        return 0;
    }
    pen->last_node = node;
    put_stack(writer, node);
    return array_add(&writer->micros, micros);
}

/*
 * In a lane with holes, a sample is moved up to its own time once the sum has fallen behind by more
 * than sampling explains. In others, that happens only after a gap between recordings.
 */
static int64_t blank_before(const struct profile *profile, const struct speedscope_lane *lane,
                            struct pen *pen, const struct run *run)
{
    int64_t behind = run->time_ns - pen->time_ns;
    bool after_gap = false;

    for (; pen->span + 1 < profile->spans.len &&
           run->time_ns >= profile->spans.items[pen->span + 1].start_ns;
         pen->span++)
        after_gap = true;
    if (!after_gap && (!lane->has_holes ||
                       behind <= (run->measured ? 0 : NS_PER_S / MAX(profile->frequency_hz, 1))))
        return 0;
    return MAX(behind, 0);
}

static int put_samples(struct speedscope_writer *writer, const struct speedscope_lane *lane)
{
    const struct profile *profile = writer->profile;
    const struct run *runs = &writer->runs.items[lane->first];
    struct pen pen = {.time_ns = profile->start_ns, .last_node = PROFILE_NONE};

    writer->micros.len = 0;
    json_open_array(writer->json, "samples");
    int64_t birth = lane->count ? MIN(lane->start_ns, runs[0].time_ns) : profile->end_ns;
    int result = draw(writer, &pen, BLANK, MAX(0, birth - pen.time_ns));
    for (size_t i = 0; i < lane->count && result == 0; i++) {
        result = draw(writer, &pen, BLANK, blank_before(profile, lane, &pen, &runs[i]));
        if (result == 0)
            result = draw(writer, &pen, runs[i].node, runs[i].weight_ns);
    }
    yajl_gen_array_close(writer->json);
    return result;
}

static void put_name(struct speedscope_writer *writer, const struct speedscope_lane *lane)
{
    const struct profile *profile = writer->profile;
    char name[3 * TEXT_MAX + 64] = "all threads";
    int used = 0;

    if (lane->process != PROFILE_NONE) {
        const struct profile_process *process = &profile->processes.items[lane->process];
        const char *host =
            profile->view.by == BY_CGROUP ? process->cgroup_title : process_host(profile, process);

        if (profile->view.by == BY_HOST)
            used = snprintf(name, sizeof(name), "%s", host);
        else
            used = snprintf(name, sizeof(name), "%s%s%s (%u)", host ?: "", host ? " / " : "",
                            process->name, process->pid);
    }
    if (lane->thread != PROFILE_NONE) {
        const struct profile_thread *thread = &profile->threads.items[lane->thread];
        (void)snprintf(name + used, sizeof(name) - (size_t)used, " / %s (%u)", thread->name,
                       thread->tid);
    }
    json_text(writer->json, "name", name);
}

static int put_lane(struct speedscope_writer *writer, const struct speedscope_lane *lane)
{
    enum weight_unit unit = writer->profile->origin.unit;
    yajl_gen json = writer->json;
    int64_t total = 0;

    json_open_object(json, NULL);
    json_text(json, "type", "sampled");
    put_name(writer, lane);
    json_text(json, "unit",
              unit == UNIT_NS      ? "microseconds"
              : unit == UNIT_BYTES ? "bytes"
                                   : "none");
    if (put_samples(writer, lane) < 0)
        return -ENOMEM;
    json_open_array(json, "weights");
    array_each (micros, &writer->micros) {
        char text[NUMBER_ROOM], *start = put_number(text + sizeof(text), (uint64_t)*micros);
        yajl_gen_number(json, start, (size_t)(text + sizeof(text) - start));
        total += *micros;
    }
    yajl_gen_array_close(json);
    json_integer(json, "startValue", 0);
    json_integer(json, "endValue", total);
    yajl_gen_map_close(json);
    return 0;
}

/* The profile's frames by their index, and one more for stacks that the view left empty. */
static void put_frames(yajl_gen json, const struct profile *profile)
{
    json_open_object(json, "shared");
    json_open_array(json, "frames");
    array_each (frame, &profile->frames) {
        json_open_object(json, NULL);
        json_text(json, "name", frame->label);
        if (frame->kind == FRAME_KERNEL)
            json_text(json, "file", "[kernel]");
        else if (*frame->file)
            json_text(json, "file", frame->file);
        else if (frame->module != PROFILE_NONE)
            json_text(json, "file", text_basename(profile->modules.items[frame->module].path));
        if (frame->line || frame->first_line)
            json_integer(json, "line", frame->line ? frame->line : frame->first_line);
        yajl_gen_map_close(json);
    }
    json_open_object(json, NULL);
    json_text(json, "name", PROFILE_NO_FRAMES);
    yajl_gen_map_close(json);
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
}

int export_speedscope(const struct profile *profile, const struct export_options *options,
                      FILE *out, struct error *error)
{
    CLEANUP(writer_free) struct speedscope_writer writer = {.profile = profile,
                                                            .json = json_new(out, false)};

    if (!writer.json || make_lanes(&writer) < 0 || fill_lanes(&writer) < 0 ||
        measure_stacks(&writer) < 0)
        return error_system(error, ENOMEM, "can't write speedscope");
    fit_to_size(&writer, options);
    json_open_object(writer.json, NULL);
    json_text(writer.json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_text(writer.json, "exporter", "dwell " DWELL_VERSION);
    json_text(writer.json, "name", *profile->target ? profile->target : "dwell");
    json_integer(writer.json, "activeProfileIndex", 0);
    put_frames(writer.json, profile);
    json_open_array(writer.json, "profiles");
    array_each (lane, &writer.lanes)
        if (lane->count && put_lane(&writer, lane) < 0)
            return error_system(error, ENOMEM, "can't write speedscope");
    /* The viewer refuses a file without a profile. */
    if (!profile->samples.len &&
        put_lane(&writer,
                 &(struct speedscope_lane){.thread = PROFILE_NONE, .process = PROFILE_NONE}) < 0)
        return error_system(error, ENOMEM, "can't write speedscope");
    yajl_gen_array_close(writer.json);
    yajl_gen_map_close(writer.json);
    (void)fputc('\n', out);
    return 0;
}
