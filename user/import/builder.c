#include "import/builder.h"

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>

/* A small file can spell out a vast number of frames, by referring to long ones again and again. */
#define FRAMES_MAX 200000000
#define NODES_MAX 10000000
#define KERNEL_ENDING "_[k]"

void builder_free(struct builder *builder)
{
    strtab_free(&builder->threads);
    map_free(&builder->processes);
}

int builder_fail(struct builder *builder, const char *format, ...)
{
    char text[sizeof(builder->error->text)];
    va_list args;

    va_start(args, format);
    (void)vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    if (!builder->failure)
        builder->failure = error_set(builder->error, EBADMSG, "%s %s", builder->name, text);
    return builder->failure;
}

int builder_out_of_memory(struct builder *builder)
{
    if (!builder->failure)
        builder->failure = error_system(builder->error, ENOMEM, "can't read %s", builder->name);
    return builder->failure;
}

double builder_measure(struct builder *builder, const char *measure, const char *unit)
{
    static const struct {
        const char *name;
        enum weight_unit unit;
        double scale;
    } units[] = {
        {"nanoseconds", UNIT_NS, 1},    {"ns", UNIT_NS, 1},
        {"microseconds", UNIT_NS, 1e3}, {"us", UNIT_NS, 1e3},
        {"milliseconds", UNIT_NS, 1e6}, {"ms", UNIT_NS, 1e6},
        {"seconds", UNIT_NS, 1e9},      {"s", UNIT_NS, 1e9},
        {"bytes", UNIT_BYTES, 1},
    };

    text_clean(builder->origin.measure, sizeof(builder->origin.measure), measure, TEXT_MAX);
    builder->origin.unit = UNIT_COUNT;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcasecmp(unit, units[i].name) == 0) {
            builder->origin.unit = units[i].unit;
            return units[i].scale;
        }
    }
    return 1;
}

void builder_skip(struct builder *builder, int64_t number)
{
    if (!builder->skipped++)
        builder->first_skipped = number;
}

/* A process is called after its first thread, or until that is seen, after any. */
static uint32_t process_of(struct builder *builder, uint32_t pid, uint32_t tid, const char *name)
{
    if (!builder->processes.key_size)
        builder->processes = MAP_OF(uint32_t, uint32_t);

    uint32_t *row = map_put(&builder->processes, &pid, NULL);
    if (!row) {
        builder_out_of_memory(builder);
        return 0;
    }
    if (!*row || pid == tid)
        *row = store_put_process(builder->store, &(struct process_row){.pid = pid, .name = name});
    return *row;
}

uint32_t builder_thread(struct builder *builder, uint32_t pid, uint32_t tid, const char *name)
{
    size_t known = strtab_len(&builder->threads);
    char key[TEXT_MAX];

    builder->origin.holds |= name ? HOLDS_THREADS : 0;
    name = name ?: "all";
    (void)snprintf(key, sizeof(key), "%u %u %s", pid, tid, name);
    int index = strtab_add(&builder->threads, key);
    if (index < 0)
        builder_out_of_memory(builder);
    else if ((size_t)index == known)
        store_put_thread(builder->store,
                         &(struct thread_row){.process = process_of(builder, pid, tid, name),
                                              .tid = tid,
                                              .name = name});
    return (uint32_t)MAX(index + 1, 0);
}

uint32_t builder_module(struct builder *builder, const char *path, const char *build_id)
{
    struct module_row row = {.path = path, .build_id = build_id};

    return *path ? store_intern_module(builder->store, &row) : 0;
}

uint32_t builder_function(struct builder *builder, char *name, struct function_row row)
{
    if (text_ends_with(name, KERNEL_ENDING)) {
        name[strlen(name) - strlen(KERNEL_ENDING)] = '\0';
        row.kind = FUNCTION_KERNEL;
    }
    row.name = name;
    return store_intern_function(builder->store, &row);
}

uint32_t builder_call(struct builder *builder, uint32_t caller, uint32_t function, uint32_t line)
{
    struct stack_row row = {.parent = caller, .function = function, .line = line};
    uint32_t id = builder->failure ? 0 : store_intern_stack(builder->store, &row);

    if (++builder->frames > FRAMES_MAX || id > NODES_MAX)
        builder_fail(
            builder,
            "is too large: dwell reads up to %d million frames, in %d million different call paths",
            FRAMES_MAX / 1000000, NODES_MAX / 1000000);
    return id;
}

void builder_add(struct builder *builder, uint32_t thread, uint32_t stack, int64_t time_ns,
                 int64_t weight)
{
    struct sample_row row = {
        .thread = thread, .time_ns = time_ns, .weight_ns = weight, .stack = stack};

    if (!weight || builder->failure)
        return;
    builder->samples++;
    builder->end_ns = MAX(builder->end_ns, time_ns);
    store_add_sample(builder->store, &row);
}

int builder_finish(struct builder *builder, const char *thing)
{
    char note[512];

    if (!builder->samples && builder->skipped)
        builder_fail(builder, "looks like %s, but no %s of it can be read", builder->origin.format,
                     thing);
    if (builder->failure)
        return builder->failure;
    if (builder->skipped) {
        (void)snprintf(
            note, sizeof(note),
            "%" PRId64 " %s%s of %s couldn't be read, and %s left out; the first is %s %" PRId64,
            builder->skipped, thing, builder->skipped == 1 ? "" : "s", text_basename(builder->name),
            builder->skipped == 1 ? "was" : "were", thing, builder->first_skipped);
        store_add_note(builder->store, note);
    }
    store_set_origin(builder->store, &builder->origin);
    store_set_number(builder->store, META_WIDEST_TICK, builder->tick);
    store_set_text(builder->store, META_TARGET, text_basename(builder->name));
    store_set_text(builder->store, META_WRITER, DWELL_VERSION);
    /* A window ends before its last instant. */
    return store_finish(builder->store,
                        builder->origin.holds & HOLDS_ORDER ? builder->end_ns + 1 : 0,
                        builder->error);
}
