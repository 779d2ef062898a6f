/*
 * pprof's gzipped protocol buffer, with one sample for each thread and stack. Messages that follow
 * each other merge into one, so the profile is written a piece at a time and never held whole.
 */
#include "base/clock.h"
#include "base/gzip.h"
#include "base/strtab.h"
#include "base/text.h"
#include "export/viewers.h"
#include "pprof.pb-c.h"
#include "profile/query.h"

#include <errno.h>
#include <string.h>

/* The mapping of frames that have no module. pprof shows the first mapping as the program. */
#define OWN_MAPPING 1
/* Field numbers, as in pprof.proto. */
#define PROFILE_SAMPLES 2
#define SAMPLE_VALUES 2
#define SAMPLE_LABELS 3
#define TASK_LABELS_MAX 32
#define LABEL_SIZE_MAX 14
#define BYTES_TAG(field) ((field) << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
#define VALUES_SIZE_MAX 32
#define VARINT_SIZE_MAX 10
#define LINES_MAX 64 /* of a location */

static const char *const label_keys[] = {"state", "cgroup", "cgroup_title", "host",
                                         "pid",   "tid",    "thread",       "thread_title"};
#define LABELS_OF_MERGED_THREADS 4

/* A sample's packed labels, which depend on its thread and state alone. */
struct labels {
    uint8_t size, bytes[127];
};

struct share {
    uint32_t thread, task_labels;
    int64_t ns;
};

/* A location is a frame and the frames that it was inlined into. */
struct pprof_place {
    uint32_t location; /* its id; 0 until a sample needs it */
    uint32_t caller;   /* the node above all of its frames */
};

struct pprof_function_key {
    int64_t name, file, first_line;
};

struct pprof_writer {
    ProtobufCBuffer sink; /* first, since the sink's function is given its address */
    const struct profile *profile;
    struct gzip *gzip;
    struct strtab strings;
    bool merges_threads, out_of_memory;

    struct map functions;       /* a struct pprof_function_key to its id */
    struct strtab locations;    /* their frames, innermost first, by their ids less 1 */
    struct pprof_place *places; /* by node */

    struct labels (*labels)[STATE_COUNT]; /* by thread */
    int64_t *thread_ns;                   /* of the node in hand */
    uint64_t *location_ids;
    uint8_t *sample; /* room for a packed one */
};

static void writer_release(struct pprof_writer *writer)
{
    gzip_free(writer->gzip);
    strtab_free(&writer->strings);
    map_free(&writer->functions);
    strtab_free(&writer->locations);
    free(writer->places);
    free(writer->labels);
    free(writer->thread_ns);
    free(writer->location_ids);
    free(writer->sample);
}

static void append_to_gzip(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
    gzip_write(((struct pprof_writer *)sink)->gzip, bytes, size);
}

static void write_piece(struct pprof_writer *writer, const Pprof__Profile *piece)
{
    pprof__profile__pack_to_buffer(piece, &writer->sink);
}

static int64_t string_id(struct pprof_writer *writer, const char *text)
{
    int id = strtab_add(&writer->strings, text);

    writer->out_of_memory |= id < 0;
    return MAX(id, 0);
}

static void write_heading(struct pprof_writer *writer)
{
    static const char *const names[] = {"cpu", "off_cpu", "wall"};
    const struct profile *profile = writer->profile;
    const struct origin *origin = &profile->origin;
    size_t count = is_imported(origin) ? 1 : COUNT_OF(names);
    Pprof__ValueType types[COUNT_OF(names)], *type_list[COUNT_OF(names)];
    Pprof__Profile piece = PPROF__PROFILE__INIT;

    for (size_t i = 0; i < count; i++) {
        pprof__value_type__init(&types[i]);
        types[i].type = string_id(writer, is_imported(origin) ? origin->measure : names[i]);
        types[i].unit = string_id(writer, unit_name(origin->unit));
        type_list[i] = &types[i];
    }
    piece.n_sample_types = count;
    piece.sample_types = type_list;
    /* Pyroscope puts this in the name of each series, and its users look under cpu. */
    piece.period_type = &types[0];
    piece.default_sample_type = types[count - 1].type;
    piece.period = profile->frequency_hz > 0 ? NS_PER_S / profile->frequency_hz : profile->tick;
    piece.time_ns = (int64_t)((uint64_t)profile->started_unix_ns + (uint64_t)profile->start_ns);
    piece.duration_ns = profile->duration_ns;
    write_piece(writer, &piece);

    array_each (remark, &profile->quality.remarks) {
        Pprof__Profile comment = PPROF__PROFILE__INIT;
        int64_t text = string_id(writer, remark->text);

        comment.n_comments = remark->warning;
        comment.comments = &text;
        write_piece(writer, &comment);
    }
}

static void write_mapping(struct pprof_writer *writer, uint64_t id, const char *file,
                          const char *build_id)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT, *mappings = &mapping;
    Pprof__Profile piece = PPROF__PROFILE__INIT;

    mapping.id = id;
    mapping.file = string_id(writer, file);
    mapping.build_id = string_id(writer, build_id);
    /* Or pprof goes looking for the file. */
    mapping.has_functions = mapping.has_files = mapping.has_lines = true;
    mapping.has_inlined_frames = true;
    piece.n_mappings = 1;
    piece.mappings = &mappings;
    write_piece(writer, &piece);
}

/* There is no system name, since pprof would "simplify" a name equal to it, and <GC> to nothing. */
static uint64_t function_id(struct pprof_writer *writer, const struct profile_frame *frame)
{
    Pprof__Function function = PPROF__FUNCTION__INIT, *functions = &function;
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    char name[3 * TEXT_MAX + sizeof("_[k]")];

    (void)snprintf(name, sizeof(name), "%s%s", frame->label,
                   frame->kind == FRAME_KERNEL ? "_[k]" : "");

    struct pprof_function_key key = {string_id(writer, name), string_id(writer, frame->file),
                                     frame->first_line};
    uint64_t *id = map_put(&writer->functions, &key, NULL);
    writer->out_of_memory |= !id;
    if (!id || *id)
        return id ? *id : 0;
    function.id = *id = writer->functions.len;
    function.name = key.name;
    function.file = key.file;
    function.first_line = key.first_line;
    piece.n_functions = 1;
    piece.functions = &functions;
    write_piece(writer, &piece);
    return function.id;
}

static void write_location(struct pprof_writer *writer, uint32_t id, const uint32_t *indexes,
                           size_t count)
{
    const struct profile_frame *frames = writer->profile->frames.items;
    Pprof__Location location = PPROF__LOCATION__INIT, *locations = &location;
    Pprof__Line lines[LINES_MAX], *line_list[LINES_MAX];
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    uint32_t module = frames[indexes[0]].module;

    for (size_t i = 0; i < count; i++) {
        pprof__line__init(&lines[i]);
        lines[i].function_id = function_id(writer, &frames[indexes[i]]);
        lines[i].line = frames[indexes[i]].line;
        line_list[i] = &lines[i];
    }
    location.id = id;
    location.mapping_id = OWN_MAPPING + (module == PROFILE_NONE ? 0 : module + 1);
    location.n_lines = count;
    location.lines = line_list;
    piece.n_locations = 1;
    piece.locations = &locations;
    write_piece(writer, &piece);
}

/* The view may have hidden the function that it was inlined into. */
static bool is_inlined_into_parent(const struct profile *profile, const struct profile_node *node)
{
    const struct profile_frame *frames = profile->frames.items;

    return frames[node->frame].inlined && node->parent != PROFILE_ROOT &&
           frames[profile->nodes.items[node->parent].frame].kind == frames[node->frame].kind;
}

static const struct pprof_place *place_of(struct pprof_writer *writer, uint32_t index)
{
    const struct profile_node *nodes = writer->profile->nodes.items, *node = &nodes[index];
    struct pprof_place *place = &writer->places[index];
    size_t known = strtab_len(&writer->locations), count = 0;
    uint32_t frames[LINES_MAX];

    if (place->location)
        return place;
    for (frames[count++] = node->frame;
         count < LINES_MAX && is_inlined_into_parent(writer->profile, node);
         frames[count++] = node->frame)
        node = &nodes[node->parent];

    int id = strtab_add_bytes(&writer->locations, frames, count * sizeof(*frames));
    writer->out_of_memory |= id < 0;
    *place = (struct pprof_place){MAX(id, 0) + 1, node->parent};
    if ((size_t)id == known)
        write_location(writer, place->location, frames, count);
    return place;
}

static const struct labels *labels_of(struct pprof_writer *writer, uint32_t index,
                                      enum thread_state state)
{
    const struct profile_thread *thread = &writer->profile->threads.items[index];
    const struct profile_process *process = &writer->profile->processes.items[thread->process];
    struct labels *packed = &writer->labels[index][state];
    Pprof__Label labels[COUNT_OF(label_keys)], *label_list[COUNT_OF(label_keys)];
    Pprof__Sample sample = PPROF__SAMPLE__INIT;

    if (packed->size)
        return packed;

    const struct {
        const char *text;
        uint32_t number;
    } values[COUNT_OF(label_keys)] = {
        {.text = is_imported(&writer->profile->origin)
                     ? NULL
                     : view_state_name(&writer->profile->view, state)},
        {.text = process->cgroup},
        {.text = *process->cgroup ? process->cgroup_title : NULL},
        {.text = process_host(writer->profile, process)},
        {.number = process->pid},
        {.number = thread->tid},
        {.text = thread->comm},
        {.text = thread->name},
    };
    for (size_t i = 0; i < (writer->merges_threads ? LABELS_OF_MERGED_THREADS : COUNT_OF(values));
         i++) {
        pprof__label__init(&labels[i]);
        labels[i].key = string_id(writer, label_keys[i]);
        labels[i].text = string_id(writer, values[i].text ?: "");
        labels[i].number = values[i].number;
        if (labels[i].text || labels[i].number)
            label_list[sample.n_labels++] = &labels[i];
    }
    /* A label is two numbers of 32 bits at most, which take 14 bytes with their tags. */
    sample.labels = label_list;
    packed->size = pprof__sample__pack(&sample, packed->bytes);
    return packed;
}

static size_t pack_locations(struct pprof_writer *writer, uint32_t node)
{
    Pprof__Sample sample = PPROF__SAMPLE__INIT;

    sample.location_ids = writer->location_ids;
    for (; node != PROFILE_ROOT; node = writer->places[node].caller)
        sample.location_ids[sample.n_location_ids++] = place_of(writer, node)->location;
    return pprof__sample__pack(&sample, writer->sample);
}

static uint8_t *put_varint(uint8_t *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    return at;
}

/* Takes a key or a value off the front of a task's labels. */
static int64_t next_label_text(struct pprof_writer *writer, const char **labels)
{
    char text[TEXT_MAX];
    size_t size = 0;

    for (; **labels && !strchr("&=", **labels) && size < sizeof(text) - 1; ++*labels) {
        char escaped = text_starts_with(*labels, "%25")   ? '%'
                       : text_starts_with(*labels, "%26") ? '&'
                       : text_starts_with(*labels, "%3D") ? '='
                                                          : '\0';

        text[size++] = (char)(escaped ?: **labels);
        *labels += escaped ? 2 : 0;
    }
    *labels += **labels != '\0';
    text[size] = '\0';
    return string_id(writer, text);
}

/* Adds them to the sample whose locations take up `size` bytes, and returns its new size. */
static size_t pack_task_labels(struct pprof_writer *writer, size_t size, const char *labels)
{
    for (int i = 0; *labels && i < TASK_LABELS_MAX; i++) {
        Pprof__Label label = PPROF__LABEL__INIT;
        uint8_t *head = writer->sample + size;

        label.key = next_label_text(writer, &labels);
        label.text = next_label_text(writer, &labels);
        head[0] = BYTES_TAG(SAMPLE_LABELS);
        head[1] = (uint8_t)pprof__label__pack(&label, head + 2);
        size += 2 + (size_t)head[1];
    }
    return size;
}

/*
 * Finishes and writes the sample whose locations take up `size` bytes. There can be millions, and
 * protobuf-c would go through every field of a Sample and of a Profile for each.
 */
static void write_sample(struct pprof_writer *writer, size_t size, uint32_t thread,
                         enum thread_state state, int64_t ns)
{
    const struct labels *labels = labels_of(writer, thread, state);
    uint8_t head[1 + VARINT_SIZE_MAX] = {BYTES_TAG(PROFILE_SAMPLES)};
    /* What differs from the last sample comes together at the end, which compresses fastest. */
    uint8_t *values = mempcpy(writer->sample + size, labels->bytes, labels->size);
    uint8_t *end = put_varint(values + 2, state == STATE_CPU ? ns : 0);

    if (!is_imported(&writer->profile->origin))
        end = put_varint(put_varint(end, state == STATE_CPU ? 0 : ns), ns);
    values[0] = BYTES_TAG(SAMPLE_VALUES);
    values[1] = (uint8_t)(end - values - 2);
    size = (size_t)(end - writer->sample);
    gzip_write(writer->gzip, head, (size_t)(put_varint(head + 1, size) - head));
    gzip_write(writer->gzip, writer->sample, size);
}

static void write_shares(struct pprof_writer *writer, uint32_t node, size_t size,
                         const struct share *shares, size_t count)
{
    if (shares->task_labels)
        size = pack_task_labels(writer, size,
                                writer->profile->task_labels.items[shares->task_labels - 1]);
    for (size_t i = 0; i < count; i++)
        writer->thread_ns[shares[i].thread] += shares[i].ns;
    for (size_t i = 0; i < count; i++) {
        int64_t *ns = &writer->thread_ns[shares[i].thread];

        if (*ns)
            write_sample(writer, size, shares[i].thread, writer->profile->nodes.items[node].state,
                         *ns);
        *ns = 0;
    }
}

static int compare_shares(const void *a, const void *b)
{
    return COMPARE(((const struct share *)a)->task_labels, ((const struct share *)b)->task_labels);
}

static void write_node(struct pprof_writer *writer, uint32_t node, struct share *shares,
                       size_t count)
{
    size_t size = pack_locations(writer, node);

    if (writer->profile->task_labels.len)
        qsort(shares, count, sizeof(*shares), compare_shares);
    for (size_t first = 0, end = 1; first < count; end++) {
        if (end < count && shares[end].task_labels == shares[first].task_labels)
            continue;
        write_shares(writer, node, size, shares + first, end - first);
        first = end;
    }
}

/* For each thread, the first that has the same labels. NULL without memory. */
static uint32_t *find_stand_ins(const struct pprof_writer *writer)
{
    const struct profile *profile = writer->profile;
    CLEANUP(free_p) uint32_t *stand_ins = calloc(profile->threads.len + 1, sizeof(*stand_ins));
    CLEANUP(map_free) struct map firsts = MAP_OF(const char *[2], uint32_t);

    for (uint32_t i = 0; stand_ins && i < profile->threads.len; i++) {
        const struct profile_process *process =
            &profile->processes.items[profile->threads.items[i].process];
        bool added;
        uint32_t *first = map_put(
            &firsts, (const void *)(const char *[]){process->cgroup, process->host}, &added);

        if (!first)
            return NULL;
        stand_ins[i] = *first = added || !writer->merges_threads ? i : *first;
    }
    return TAKE(stand_ins);
}

/* A counting sort by node merges equal samples without a hash table, and compresses well. */
static int write_samples(struct pprof_writer *writer)
{
    const struct profile *profile = writer->profile;
    CLEANUP(free_p) size_t *next = calloc(profile->nodes.len + 1, sizeof(*next));
    CLEANUP(free_p) struct share *shares = calloc(profile->samples.len + 1, sizeof(*shares));
    CLEANUP(free_p) uint32_t *stand_ins = find_stand_ins(writer);

    if (!next || !shares || !stand_ins)
        return -ENOMEM;
    array_each (sample, &profile->samples)
        if (sample->node + 1 < profile->nodes.len)
            next[sample->node + 1]++;
    for (size_t node = 1; node < profile->nodes.len; node++)
        next[node] += next[node - 1];
    array_each (sample, &profile->samples)
        shares[next[sample->node]++] =
            (struct share){stand_ins[sample->thread], sample->labels, sample->weight_ns};
    for (size_t node = 1; node < profile->nodes.len; node++)
        if (next[node] > next[node - 1])
            write_node(writer, node, shares + next[node - 1], next[node] - next[node - 1]);
    return 0;
}

static void write_strings(struct pprof_writer *writer)
{
    for (size_t id = 0; id < strtab_len(&writer->strings); id++) {
        Pprof__Profile piece = PPROF__PROFILE__INIT;
        ProtobufCBinaryData text = {
            .len = strtab_size(&writer->strings, (int)id),
            .data = (uint8_t *)strtab_get(&writer->strings, (int)id),
        };

        piece.n_strings = 1;
        piece.strings = &text;
        write_piece(writer, &piece);
    }
}

int export_pprof(const struct profile *profile, const struct export_options *options, FILE *out,
                 struct error *error)
{
    size_t depth = (size_t)profile->max_depth + 1;
    CLEANUP(writer_release) struct pprof_writer writer = {
        .sink = {append_to_gzip},
        .profile = profile,
        .merges_threads = options->merge_threads || !origin_holds(&profile->origin, HOLDS_THREADS),
        .gzip = gzip_new(out),
        .functions = MAP_OF(struct pprof_function_key, uint64_t),
        .places = calloc(profile->nodes.len, sizeof(*writer.places)),
        .labels = calloc(profile->threads.len + 1, sizeof(*writer.labels)),
        .thread_ns = calloc(profile->threads.len + 1, sizeof(*writer.thread_ns)),
        .location_ids = calloc(depth, sizeof(*writer.location_ids)),
        .sample = malloc(depth * VARINT_SIZE_MAX + VALUES_SIZE_MAX + sizeof(struct labels) +
                         (size_t)TASK_LABELS_MAX * LABEL_SIZE_MAX),
    };

    if (!profile->view.timeline)
        return error_set(error, EINVAL, "pprof needs a profile that was read with its timeline");
    if (!writer.gzip || !writer.places || !writer.labels || !writer.thread_ns ||
        !writer.location_ids || !writer.sample)
        return -ENOMEM;

    string_id(&writer, ""); /* the format wants it first */
    /* Every sample has these, and low ids take one byte. */
    for (size_t i = 0; i < COUNT_OF(label_keys); i++)
        string_id(&writer, label_keys[i]);
    write_heading(&writer);
    write_mapping(&writer, OWN_MAPPING,
                  profile->processes.len == 1 ? profile->processes.items[0].name : "[dwell]", "");
    for (size_t i = 0; i < profile->modules.len; i++)
        write_mapping(&writer, OWN_MAPPING + i + 1, profile->modules.items[i].path,
                      profile->modules.items[i].build_id);
    if (write_samples(&writer) < 0 || writer.out_of_memory)
        return -ENOMEM;
    write_strings(&writer);
    gzip_finish(writer.gzip);
    return 0;
}
