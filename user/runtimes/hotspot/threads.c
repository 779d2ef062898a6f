#include "hotspot/threads.h"

#include "base/clock.h"
#include "hotspot/arch.h"
#include "hotspot/methods.h"

#define NAME_UNITS 256
#define CACHE_SIZE ((size_t)2 << 20)
#define RECHECK_NS NS_PER_S
#define MAX_FIELDS_SIZE 2048
#define OUTER_FRAMES 5
#define FRAME_WORDS 8 /* at the top of a frame, where it saves its caller's registers */
#define IS_STATIC 8
#define COMPACT_CLASS_SHIFT 42

struct hotspot_thread {
    struct stamped stamped;
    uint64_t address;
    int64_t retry_ns; /* if it has no name */
    unsigned failures;
    char name[];
};

struct java_field {
    uint32_t name, offset, access;
};

void hotspot_threads_init(struct hotspot_threads *threads)
{
    stamped_init(&threads->names, CACHE_SIZE, free);
}

/* The functions that start one of the JVM's threads keep its address in a saved register. */
void hotspot_threads_guess(struct hotspot_threads *threads, const struct snapshot *snapshot,
                           const struct native_stack *stack, uint64_t thread)
{
    size_t count = stack->frames.len;

    threads->guesses[0] = thread;
    threads->guess_count = thread != 0;
    for (size_t i = count - MIN(count, OUTER_FRAMES); !thread && stack->complete && i < count; i++)
        for (size_t back = 2; back <= FRAME_WORDS; back++) {
            uint64_t word =
                snapshot_word(snapshot, stack->frames.items[i].cfa - back * sizeof(word));

            if (word > UINT16_MAX && word % sizeof(word) == 0 &&
                threads->guess_count < MAX_THREAD_GUESSES)
                threads->guesses[threads->guess_count++] = word;
        }
}

static struct java_field next_field(const struct hotspot_vm *vm, struct cursor *cursor)
{
    enum {
        OPTIONAL_NUMBERS = 1 << 0 | 1 << 2 | 1 << 4
    };
    struct java_field field;

    if (vm->layout.version < 21) {
        field.access = (uint32_t)cursor_fixed(cursor, 2);
        field.name = (uint32_t)cursor_fixed(cursor, 2);
        cursor_skip(cursor, 4);
        field.offset = (uint32_t)cursor_fixed(cursor, 4) >> 2;
        return field;
    }
    field.name = hotspot_number(vm, cursor);
    hotspot_number(vm, cursor);
    field.offset = hotspot_number(vm, cursor);
    field.access = hotspot_number(vm, cursor);
    for (uint32_t flags = hotspot_number(vm, cursor) & OPTIONAL_NUMBERS; flags; flags &= flags - 1)
        hotspot_number(vm, cursor);
    return field;
}

/* The offset of an instance field, or 0. */
static uint64_t field_offset(const struct hotspot_vm *vm, uint64_t class, const char *wanted)
{
    uint64_t array = memory_word(vm->memory, class + vm->layout.class_fields);
    uint64_t pool = memory_word(vm->memory, class + vm->layout.class_pool);
    size_t size = memory_number(vm->memory, array, 4) * (vm->layout.version < 21 ? 2 : 1);
    uint8_t bytes[MAX_FIELDS_SIZE];
    struct cursor cursor = {bytes, .end = bytes + memory_read_some(vm->memory, array + 4, bytes,
                                                                   MIN(size, sizeof(bytes)))};

    /* The stream starts with two counts. */
    for (int i = 0; i < 2 && vm->layout.version >= 21; i++)
        hotspot_number(vm, &cursor);
    for (struct java_field field; field = next_field(vm, &cursor), !cursor.failed;) {
        char name[32];

        if (!(field.access & IS_STATIC) &&
            hotspot_pool_symbol(vm, pool, field.name, name, sizeof(name)) &&
            strcmp(name, wanted) == 0)
            return field.offset;
    }
    return 0;
}

static bool read_fields(const struct hotspot_vm *vm, struct hotspot_fields *fields)
{
    uint64_t thread = memory_word(vm->memory, vm->layout.thread_class);
    uint64_t string = memory_word(vm->memory, vm->layout.string_class);
    uint64_t hash = field_offset(vm, string, "hash");
    struct hotspot_fields found = {
        .name = field_offset(vm, thread, "name"),
        .native_thread = field_offset(vm, thread, "eetop"),
        .value = field_offset(vm, string, "value"),
        .coder = field_offset(vm, string, "coder"),
        .string_class = string,
    };

    found.header_size = MIN(found.value, hash);
    if (found.name && found.native_thread && found.coder && found.header_size)
        *fields = found;
    return fields->name;
}

static uint64_t widen(const struct hotspot_vm *vm, uint64_t narrow, uint64_t base, uint64_t shift)
{
    return memory_word(vm->memory, base) + (narrow << memory_number(vm->memory, shift, 4) % 32);
}

static uint64_t class_of(const struct hotspot_vm *vm, const struct hotspot_fields *fields,
                         uint64_t object)
{
    if (fields->header_size > 12)
        return memory_word(vm->memory, object + 8);
    return widen(vm,
                 fields->header_size == 12 ? memory_number(vm->memory, object + 8, 4)
                                           : memory_word(vm->memory, object) >> COMPACT_CLASS_SHIFT,
                 vm->layout.class_base, vm->layout.class_shift);
}

enum reference_form {
    FORM_NARROW,
    FORM_PLAIN,
    FORM_COLOURED,
    FORM_COUNT
};

static uint64_t follow_reference(const struct hotspot_vm *vm, uint64_t field,
                                 enum reference_form form)
{
    uint64_t value = memory_number(vm->memory, field, form == FORM_NARROW ? 4 : 8);

    if (form == FORM_NARROW)
        return widen(vm, value, vm->layout.oop_base, vm->layout.oop_shift);
    return form == FORM_PLAIN ? value : hotspot_arch_uncolour(value);
}

/* The collector may be moving the objects, so each must prove to be of the right class. */
static bool read_string(const struct hotspot_vm *vm, const struct hotspot_fields *fields,
                        uint64_t field, enum reference_form form, char *out, size_t size)
{
    uint64_t string = follow_reference(vm, field, form);
    uint16_t units[NAME_UNITS];
    uint8_t bytes[sizeof(units)];
    char type[8];

    if (class_of(vm, fields, string) != fields->string_class)
        return false;

    uint64_t array = follow_reference(vm, string + fields->value, form);
    uint64_t type_name =
        memory_word(vm->memory, class_of(vm, fields, array) + vm->layout.class_name);
    uint64_t start =
        fields->header_size > 12 && vm->layout.version < 25 ? 24 : fields->header_size + 4;
    size_t width = memory_number(vm->memory, string + fields->coder, 1) ? 2 : 1;
    size_t count =
        MIN(memory_number(vm->memory, array + fields->header_size, 4) / width, NAME_UNITS);
    if (!hotspot_symbol(vm, type_name, type, sizeof(type)) || strcmp(type, "[B") != 0 ||
        !memory_read(vm->memory, array + start, bytes, count * width))
        return false;
    for (size_t i = 0; i < count; i++)
        units[i] = (uint16_t)(width == 1 ? bytes[i] : bytes[2 * i] | bytes[2 * i + 1] << 8);
    hotspot_encode(units, count, out, size);
    return true;
}

static void read_name(const struct hotspot_vm *vm, const struct hotspot_fields *fields,
                      struct hotspot_thread *thread, char *out, size_t size)
{
    uint64_t handle = thread->address + vm->layout.thread_object;

    if (vm->layout.version > 11)
        handle = hotspot_stamp(vm, &thread->stamped, handle, 8);

    uint64_t object = hotspot_stamp(vm, &thread->stamped, handle, 8);
    if (memory_word(vm->memory, object + fields->native_thread) != thread->address)
        object = hotspot_arch_uncolour(object);
    if (memory_word(vm->memory, object + fields->native_thread) != thread->address)
        return;
    for (enum reference_form form = 0; form < FORM_COUNT; form++)
        if (read_string(vm, fields, object + fields->name, form, out, size)) {
            hotspot_stamp(vm, &thread->stamped, object + fields->name, form == FORM_NARROW ? 4 : 8);
            return;
        }
}

static uint64_t find_thread(const struct hotspot_threads *threads, const struct hotspot_vm *vm,
                            const struct snapshot *snapshot)
{
    for (size_t i = 0; i < threads->guess_count; i++) {
        uint64_t thread = threads->guesses[i];
        uint64_t base = memory_word(vm->memory, thread + vm->layout.thread_stack_base);
        uint64_t size = memory_word(vm->memory, thread + vm->layout.thread_stack_size);

        if (base - snapshot->regs[DWREG_SP] < size && size <= UINT32_MAX)
            return thread;
    }
    return 0;
}

const char *hotspot_threads_name(struct hotspot_threads *threads, const struct hotspot_vm *vm,
                                 const struct snapshot *snapshot)
{
    stamped_trim(&threads->names);

    struct hotspot_thread *known = stamped_get(&threads->names, snapshot->tid);
    struct hotspot_thread found = {.failures = known && !*known->name ? known->failures + 1 : 0};
    char name[3 * NAME_UNITS] = "";

    if (known && !*known->name && snapshot->taken_ns < known->retry_ns)
        return "";
    if (known && *known->name &&
        stamped_confirm(&threads->names, vm->memory, snapshot->taken_ns - RECHECK_NS))
        return known->name;
    found.address = find_thread(threads, vm, snapshot);
    if (found.address && (threads->fields.name || read_fields(vm, &threads->fields)))
        read_name(vm, &threads->fields, &found, name, sizeof(name));
    /* The collectors' own threads have no such name, and are asked ever more rarely. */
    found.retry_ns = snapshot->taken_ns + (50 * NS_PER_MS << MIN(found.failures, 10));
    found.stamped.size = sizeof(found) + strlen(name) + 1;
    if (!(known = malloc(found.stamped.size)))
        return "";
    *known = found;
    memcpy(known->name, name, strlen(name) + 1);
    return stamped_put(&threads->names, snapshot->tid, &known->stamped) == 0 ? known->name : "";
}
