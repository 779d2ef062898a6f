/* pprof's protocol buffer, unpacked. One of its sample types is read; labels are not. */
#include "base/text.h"
#include "import/formats.h"
#include "pprof.pb-c.h"

#include <math.h>

/* An empty message takes two bytes in the file, and about a hundred in memory. */
#define MEMORY_MAX (INT64_C(2) << 30)
#define MEMORY_OVERHEAD 16
#define LAST_FIELD 20

struct pprof_reader {
    struct builder *builder;
    const Pprof__Profile *file;
    struct map mappings, functions, locations; /* ids to indexes */
    struct map rows;                           /* a struct pprof_use to its function's row */
    ARRAY(struct pprof_call) calls;
    ARRAY(size_t) first_call; /* of each location, and one more */
};

struct pprof_use {
    uint64_t function;
    uint32_t module, inlined;
};

struct pprof_call {
    uint32_t function, line;
};

struct pprof_text {
    char text[TEXT_MAX];
};

static void reader_free(struct pprof_reader *reader)
{
    map_free(&reader->mappings);
    map_free(&reader->functions);
    map_free(&reader->locations);
    map_free(&reader->rows);
    array_free(&reader->calls);
    array_free(&reader->first_call);
}

static char *text_at(const Pprof__Profile *file, int64_t index, struct pprof_text *out)
{
    size_t size =
        (uint64_t)index < file->n_strings ? MIN(file->strings[index].len, TEXT_MAX - 1) : 0;

    if (size)
        memcpy(out->text, file->strings[index].data, size);
    out->text[size] = '\0';
    return out->text;
}

#define TEXT_AT(index) text_at(reader->file, index, &(struct pprof_text){""})

static uint32_t line_number(int64_t number)
{
    return number < 0 || number > INT32_MAX ? 0 : (uint32_t)number;
}

static void note_index(struct pprof_reader *reader, struct map *indexes, uint64_t id, size_t index)
{
    size_t *slot = map_put(indexes, &id, NULL);

    if (slot)
        *slot = index;
    else
        builder_out_of_memory(reader->builder);
}

static uint32_t function_row(struct pprof_reader *reader, struct pprof_use use)
{
    const size_t *index = map_get(&reader->functions, &use.function);
    uint32_t *row = map_put(&reader->rows, &use, NULL);

    if (!row || *row || !index)
        return row ? *row : 0;

    const Pprof__Function *function = reader->file->functions[*index];
    struct function_row fresh = {.flags = use.inlined ? FUNCTION_INLINED : 0,
                                 .module = use.module,
                                 .file = TEXT_AT(function->file),
                                 .first_line = line_number(function->first_line)};
    return *row = builder_function(reader->builder,
                                   TEXT_AT(function->name ?: function->system_name), fresh);
}

/* As in pprof, code without a name goes by its file's. */
static uint32_t unnamed_row(struct builder *builder, const char *path, uint32_t module)
{
    const char *base = *path ? text_basename(path) : "unknown";
    char name[TEXT_MAX];

    (void)snprintf(name, sizeof(name), *base == '[' ? "%s" : "[%s]", base);
    return builder_function(builder, name,
                            (struct function_row){.flags = FUNCTION_UNNAMED, .module = module});
}

static void add_location(struct pprof_reader *reader, const Pprof__Location *location)
{
    struct builder *builder = reader->builder;
    const size_t *index = map_get(&reader->mappings, &location->mapping_id);
    const Pprof__Mapping *mapping = index ? reader->file->mappings[*index] : NULL;
    const char *path = TEXT_AT(mapping ? mapping->file : 0);
    uint32_t module = builder_module(builder, path, TEXT_AT(mapping ? mapping->build_id : 0));

    for (size_t i = MAX(location->n_lines, 1); i-- > 0;) {
        const Pprof__Line *line = location->n_lines ? location->lines[i] : NULL;
        uint32_t row = line ? function_row(reader, (struct pprof_use){line->function_id, module,
                                                                      i + 1 < location->n_lines})
                            : 0;
        struct pprof_call call = {row ?: unnamed_row(builder, path, module),
                                  row ? line_number(line->line) : 0};

        if (array_add(&reader->calls, call) < 0)
            builder_out_of_memory(builder);
    }
    if (array_add(&reader->first_call, reader->calls.len) < 0)
        builder_out_of_memory(builder);
}

static void index_file(struct pprof_reader *reader)
{
    const Pprof__Profile *file = reader->file;

    reader->mappings = reader->functions = reader->locations = MAP_OF(uint64_t, size_t);
    reader->rows = MAP_OF(struct pprof_use, uint32_t);
    if (!array_push(&reader->first_call))
        builder_out_of_memory(reader->builder);
    for (size_t i = 0; i < file->n_mappings; i++)
        note_index(reader, &reader->mappings, file->mappings[i]->id, i);
    for (size_t i = 0; i < file->n_functions; i++)
        note_index(reader, &reader->functions, file->functions[i]->id, i);
    for (size_t i = 0; i < file->n_locations && !reader->builder->failure; i++) {
        note_index(reader, &reader->locations, file->locations[i]->id, i);
        add_location(reader, file->locations[i]);
    }
}

/* The one that was asked for; or else, as in pprof, the default or the last. */
static size_t choose_type(struct pprof_reader *reader)
{
    const Pprof__Profile *file = reader->file;
    const char *asked = reader->builder->measure;
    const char *wanted = asked ?: TEXT_AT(file->default_sample_type);
    char all[256] = "";

    for (size_t i = 0, used = 0; i < file->n_sample_types; i++) {
        const char *type = TEXT_AT(file->sample_types[i]->type);

        if (*wanted && strcmp(type, wanted) == 0)
            return i;
        if (used < sizeof(all))
            used += (size_t)snprintf(all + used, sizeof(all) - used, "%s%s", i ? ", " : "", type);
    }
    if (asked)
        builder_fail(reader->builder, "has no sample type '%s', only %s", asked, all);
    return file->n_sample_types - 1;
}

static bool stack_of(struct pprof_reader *reader, const Pprof__Sample *sample, uint32_t *stack)
{
    for (size_t i = sample->n_location_ids; i-- > 0;) {
        const size_t *index = map_get(&reader->locations, &sample->location_ids[i]);

        if (!index || reader->builder->failure)
            return false;
        const size_t *first = &reader->first_call.items[*index];
        for (size_t call = first[0]; call < first[1]; call++)
            *stack = builder_call(reader->builder, *stack, reader->calls.items[call].function,
                                  reader->calls.items[call].line);
    }
    return true;
}

static double tick_of(const struct pprof_reader *reader, const Pprof__ValueType *type)
{
    const Pprof__ValueType *period = reader->file->period_type;

    if (strcmp(TEXT_AT(type->unit), "count") == 0)
        return 1;
    return period && period->unit == type->unit ? (double)MAX(reader->file->period, 0) : 0;
}

static void read_profile(struct pprof_reader *reader)
{
    struct builder *builder = reader->builder;
    const Pprof__Profile *file = reader->file;
    size_t column = choose_type(reader);
    const Pprof__ValueType *type = file->sample_types[column];
    double scale = builder_measure(builder, TEXT_AT(type->type), TEXT_AT(type->unit));
    uint32_t thread = builder_thread(builder, 0, 0, NULL);

    builder->origin.holds |= HOLDS_PATHS;
    builder->tick = llround(fmin(tick_of(reader, type) * scale, BUILDER_WEIGHT_MAX));
    index_file(reader);
    for (size_t i = 0; i < file->n_samples && !builder->failure; i++) {
        const Pprof__Sample *sample = file->samples[i];
        int64_t value = column < sample->n_values ? sample->values[column] : -1;
        uint32_t stack = 0;

        if (value < 0 && column < sample->n_values)
            builder_fail(builder, "has negative values, as a difference of profiles does; give the "
                                  "two to 'dwell diff'");
        else if (value < 0 || (double)value * scale > BUILDER_WEIGHT_MAX ||
                 (value && !stack_of(reader, sample, &stack)))
            builder_skip(builder, (int64_t)i + 1);
        else
            builder_add(builder, thread, stack, 0, value * (int64_t)scale);
    }
}

static void *allocate(void *context, size_t size)
{
    int64_t *left = context;

    *left -= (int64_t)MIN(size, MEMORY_MAX) + MEMORY_OVERHEAD;
    return *left < 0 ? NULL : malloc(size);
}

static void release(void *context, void *memory)
{
    (void)context;
    free(memory);
}

static void read_bytes(struct builder *builder, struct import_bytes bytes)
{
    int64_t left = MEMORY_MAX;
    ProtobufCAllocator allocator = {allocate, release, &left};
    Pprof__Profile *file = pprof__profile__unpack(&allocator, bytes.size, (uint8_t *)bytes.start);
    CLEANUP(reader_free) struct pprof_reader reader = {.builder = builder, .file = file};

    if (left < 0)
        builder_fail(builder, "is too large: a pprof file may take up 2 GB in memory");
    else if (!file || !file->n_sample_types || !file->n_strings)
        builder_fail(builder, "looks like a pprof file, but is damaged or cut short");
    else
        read_profile(&reader);
    pprof__profile__free_unpacked(file, &allocator);
}

static uint64_t take_varint(const uint8_t **at, const uint8_t *end)
{
    uint64_t number = 0;

    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        number |= (uint64_t)(**at & 0x7f) << shift;
        if (!(*(*at)++ & 0x80))
            break;
    }
    return number;
}

/* It has no magic number, but starts with fields of a Profile, and soon has a byte that no text
 * does. */
static bool recognise(struct import_bytes bytes)
{
    const uint8_t *at = (const uint8_t *)bytes.start, *end = at + bytes.size;

    for (int fields = 0; fields < 8; fields++) {
        if (at == end)
            return fields > 2 && memchr(bytes.start, '\0', bytes.size);
        uint64_t tag = take_varint(&at, end), value = take_varint(&at, end);
        bool has_length = (tag & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;

        if (tag < 8 || tag >> 3 > LAST_FIELD || (!has_length && tag & 7) ||
            (has_length && value > (uint64_t)(end - at)))
            return false;
        at += has_length ? value : 0;
    }
    for (size_t i = 0; i < MIN(bytes.size, 1024); i++)
        if ((uint8_t)bytes.start[i] < '\t')
            return true;
    return false;
}

const struct import_format import_pprof = {"pprof", "sample", true, recognise, read_bytes};
