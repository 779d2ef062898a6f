/*
 * speedscope's own JSON. Each of its profiles becomes a thread, and is either samples with weights,
 * or events that open and close frames. Keys come in any order, so the file is parsed into arrays
 * first; a tree of it would take fifty times its size.
 */
#include "base/text.h"
#include "import/formats.h"

#include <math.h>
#include <yajl/yajl_parse.h>

#define NESTING_MAX 32
#define PROFILES_MAX 1000000
#define KEY_SIZE 16
#define END_OF_STACK (-1)
#define NO_FRAME INT32_MAX

struct scope_frame {
    const char *name, *file;
    uint32_t line, row;
};

struct scope_event {
    double at;
    int32_t frame;
    char type; /* 'O' or 'C' */
};

struct scope_profile {
    const char *name, *unit;
    ARRAY(int32_t) stacks; /* each one's frames, and END_OF_STACK */
    ARRAY(double) weights;
    ARRAY(struct scope_event) events;
};

struct scope_reader {
    struct builder *builder;
    struct strtab texts;
    ARRAY(struct scope_frame) frames;
    ARRAY(struct scope_profile) profiles;

    /* Where the parser is, as in ".profiles[.events[.at". */
    char path[NESTING_MAX * (KEY_SIZE + 1) + 1];
    size_t starts[NESTING_MAX], depth;

    double carry;   /* what rounding has left over */
    int64_t number; /* of the last sample or event */
};

static void reader_free(struct scope_reader *reader)
{
    array_each (profile, &reader->profiles) {
        array_free(&profile->stacks);
        array_free(&profile->weights);
        array_free(&profile->events);
    }
    array_free(&reader->profiles);
    array_free(&reader->frames);
    strtab_free(&reader->texts);
}

#define LAST(array) (&(array)->items[(array)->len - 1])

static bool is_at(const struct scope_reader *reader, const char *path)
{
    return strcmp(reader->path, path) == 0;
}

static int enter(struct scope_reader *reader, const char *mark)
{
    size_t length = strlen(reader->path);

    if (reader->depth == NESTING_MAX)
        return false;
    reader->starts[reader->depth++] = length;
    memcpy(reader->path + length, mark, 2);
    return true;
}

/* Whatever has a key under one of these paths finds its object here. */
static int open_object(void *context)
{
    struct scope_reader *reader = context;
    bool fine = true;

    if (is_at(reader, ".shared.frames["))
        fine = array_push(&reader->frames);
    else if (is_at(reader, ".profiles["))
        fine = reader->profiles.len < PROFILES_MAX && array_push(&reader->profiles);
    else if (is_at(reader, ".profiles[.events["))
        fine = array_add(&LAST(&reader->profiles)->events,
                         (struct scope_event){.at = NAN, .frame = NO_FRAME}) == 0;
    return fine && enter(reader, ".");
}

static int open_array(void *context)
{
    return enter(context, "[");
}

static int leave(void *context)
{
    struct scope_reader *reader = context;
    bool ends_stack = is_at(reader, ".profiles[.samples[[");

    reader->path[reader->starts[--reader->depth]] = '\0';
    return !ends_stack || array_add(&LAST(&reader->profiles)->stacks, END_OF_STACK) == 0;
}

/* Only letters are kept, so that no key can pass for a path. */
static int take_key(void *context, const unsigned char *key, size_t length)
{
    struct scope_reader *reader = context;
    char *at = reader->path + reader->starts[reader->depth - 1] + 1;

    for (size_t i = 0; i < MIN(length, KEY_SIZE); i++)
        *at++ = (char)(key[i] >= 'a' && key[i] <= 'z' ? key[i] : '?');
    *at = '\0';
    return true;
}

static int take_text(void *context, const unsigned char *text, size_t length)
{
    struct scope_reader *reader = context;
    const char **field = is_at(reader, ".shared.frames[.name")   ? &LAST(&reader->frames)->name
                         : is_at(reader, ".shared.frames[.file") ? &LAST(&reader->frames)->file
                         : is_at(reader, ".profiles[.name")      ? &LAST(&reader->profiles)->name
                         : is_at(reader, ".profiles[.unit")      ? &LAST(&reader->profiles)->unit
                                                                 : NULL;

    if (is_at(reader, ".profiles[.events[.type") && length == 1)
        LAST(&LAST(&reader->profiles)->events)->type = (char)*text;
    if (!field)
        return true;
    int id = strtab_add_bytes(&reader->texts, text, MIN(length, TEXT_MAX - 1));
    *field = id < 0 ? NULL : strtab_get(&reader->texts, id);
    return id >= 0;
}

static int take_number(void *context, const char *digits, size_t length)
{
    struct scope_reader *reader = context;
    char text[64] = "";
    double number = length < sizeof(text) ? strtod(memcpy(text, digits, length), NULL) : NAN;
    int32_t index = number >= 0 && number < NO_FRAME ? (int32_t)number : NO_FRAME;

    if (is_at(reader, ".profiles[.samples[["))
        return array_add(&LAST(&reader->profiles)->stacks, index) == 0;
    if (is_at(reader, ".profiles[.weights["))
        return array_add(&LAST(&reader->profiles)->weights, number) == 0;
    if (is_at(reader, ".profiles[.events[.at"))
        LAST(&LAST(&reader->profiles)->events)->at = number;
    else if (is_at(reader, ".profiles[.events[.frame"))
        LAST(&LAST(&reader->profiles)->events)->frame = index;
    else if (is_at(reader, ".shared.frames[.line"))
        LAST(&reader->frames)->line = index == NO_FRAME ? 0 : (uint32_t)index;
    return true;
}

static void parse(struct scope_reader *reader, struct import_bytes bytes)
{
    static const yajl_callbacks callbacks = {
        .yajl_number = take_number,
        .yajl_string = take_text,
        .yajl_start_map = open_object,
        .yajl_map_key = take_key,
        .yajl_end_map = leave,
        .yajl_start_array = open_array,
        .yajl_end_array = leave,
    };
    yajl_handle parser = yajl_alloc(&callbacks, NULL, reader);

    if (!parser) {
        builder_out_of_memory(reader->builder);
        return;
    }
    yajl_config(parser, yajl_dont_validate_strings, 1);
    if (yajl_parse(parser, (const unsigned char *)bytes.start, bytes.size) != yajl_status_ok)
        builder_fail(reader->builder, "is damaged JSON, or too deep or large, at byte %zu",
                     yajl_get_bytes_consumed(parser));
    else if (yajl_complete_parse(parser) != yajl_status_ok)
        builder_fail(reader->builder, "is JSON that is cut short");
    else if (!reader->profiles.len)
        builder_fail(reader->builder,
                     "is JSON, but not speedscope's, which is the only kind that dwell reads");
    yajl_free(parser);
}

/* 0 if there is no such frame. */
static uint32_t call(struct scope_reader *reader, uint32_t caller, int32_t index)
{
    struct scope_frame *frame =
        (size_t)index < reader->frames.len ? &reader->frames.items[index] : NULL;
    char name[TEXT_MAX];

    if (!frame)
        return 0;
    if (!frame->row) {
        bool in_kernel = frame->file && strcmp(frame->file, "[kernel]") == 0;

        (void)snprintf(name, sizeof(name), "%s", frame->name ?: "");
        frame->row = builder_function(
            reader->builder, name,
            (struct function_row){.kind = in_kernel ? FUNCTION_KERNEL : FUNCTION_NATIVE,
                                  .file = frame->file,
                                  .first_line = frame->line});
    }
    return builder_call(reader->builder, caller, frame->row, 0);
}

/* An empty stack is a gap, to speedscope too. Returns what was added, or -1 for a bad weight. */
static int64_t add(struct scope_reader *reader, uint32_t thread, uint32_t stack, double weight)
{
    if (!(weight >= 0 && weight <= BUILDER_WEIGHT_MAX))
        return -1;
    if (!stack)
        return 0;

    int64_t whole = MAX(llround(weight + reader->carry), 0);
    reader->carry += weight - (double)whole;
    builder_add(reader->builder, thread, stack, 0, whole);
    return whole;
}

static void read_samples(struct scope_reader *reader, const struct scope_profile *profile,
                         uint32_t thread, double scale)
{
    uint32_t stack = 0;
    size_t count = 0;
    bool whole = true;

    array_each (frame, &profile->stacks) {
        if (*frame != END_OF_STACK) {
            stack = call(reader, stack, *frame);
            whole &= stack != 0;
            continue;
        }

        int64_t weight = whole && count < profile->weights.len
                             ? add(reader, thread, stack, profile->weights.items[count] * scale)
                             : -1;
        reader->number++;
        if (weight < 0)
            builder_skip(reader->builder, reader->number);
        else if (weight)
            reader->builder->tick = MIN(reader->builder->tick ?: weight, weight);
        count++;
        stack = 0;
        whole = true;
    }
}

struct scope_open {
    int32_t frame;
    uint32_t stack;
};

static void read_events(struct scope_reader *reader, const struct scope_profile *profile,
                        uint32_t thread, double scale)
{
    ARRAY(struct scope_open) open = {0};
    double last = profile->events.len ? profile->events.items[0].at : 0;

    array_each (event, &profile->events) {
        uint32_t stack = open.len ? LAST(&open)->stack : 0;
        uint32_t callee = event->type == 'O' ? call(reader, stack, event->frame) : 0;
        bool closes = event->type == 'C' && open.len && LAST(&open)->frame == event->frame;

        reader->number++;
        /* Every later stack would be wrong. */
        if ((!callee && !closes) || add(reader, thread, stack, (event->at - last) * scale) < 0) {
            builder_fail(reader->builder,
                         "has events that are out of order, or don't nest, from number %lld",
                         (long long)reader->number);
            break;
        }
        last = event->at;
        open.len -= closes;
        if (callee && array_add(&open, (struct scope_open){event->frame, callee}) < 0)
            builder_out_of_memory(reader->builder);
    }
    array_free(&open);
}

static void read_file(struct builder *builder, struct import_bytes bytes)
{
    CLEANUP(reader_free) struct scope_reader reader = {.builder = builder};

    parse(&reader, bytes);
    builder->origin.holds |= HOLDS_PATHS;
    for (size_t i = 0; i < reader.profiles.len && !builder->failure; i++) {
        const struct scope_profile *profile = &reader.profiles.items[i];
        enum weight_unit before = builder->origin.unit;
        double scale = builder_measure(builder, "", profile->unit ?: "");
        enum weight_unit unit = builder->origin.unit;
        uint32_t id = (uint32_t)i + 1;
        uint32_t thread =
            builder_thread(builder, id, id, reader.profiles.len > 1 ? profile->name ?: "" : NULL);

        builder_measure(builder,
                        unit == UNIT_NS      ? "time"
                        : unit == UNIT_BYTES ? "memory"
                                             : "counts",
                        profile->unit ?: "");
        if (i && unit != before)
            builder_fail(builder, "holds profiles in units that can't be added up");
        read_samples(&reader, profile, thread, scale);
        read_events(&reader, profile, thread, scale);
    }
}

static bool recognise(struct import_bytes bytes)
{
    const char *first = bytes.start + strspn(bytes.start, " \t\r\n");

    return *first == '{' && strchr("\"}", first[1 + strspn(first + 1, " \t\r\n")]);
}

const struct import_format import_speedscope = {"speedscope", "sample", false, recognise,
                                                read_file};
