#include "hotspot/methods.h"

#include "base/clock.h"
#include "base/text.h"

#define SYMBOL_SIZE 1024
#define HAS_LINES 1
#define LONG_PAIR 0xff
#define MAX_PAIR_SIZE 11
#define LINE_COST 32

static bool is_surrogate(uint32_t unit, uint32_t first)
{
    return unit - first < 0x400;
}

void hotspot_encode(const uint16_t *units, size_t count, char *out, size_t size)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t length = 0;

    for (size_t i = 0; i < count && length + 4 < size; i++) {
        uint32_t point = units[i] ?: 0xfffd;

        if (is_surrogate(point, 0xd800) && i + 1 < count && is_surrogate(units[i + 1], 0xdc00))
            point = 0x10000 + ((point - 0xd800) << 10) + (units[++i] - 0xdc00);

        int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        out[length++] = (char)(leads[more] | point >> 6 * more);
        while (more-- > 0)
            out[length++] = (char)(0x80 | (point >> 6 * more & 0x3f));
    }
    out[length] = '\0';
}

/* Class files encode each UTF-16 unit by itself, and never as a zero byte. */
bool hotspot_symbol(const struct hotspot_vm *vm, uint64_t symbol, char *out, size_t size)
{
    uint8_t bytes[SYMBOL_SIZE];
    uint16_t units[SYMBOL_SIZE];
    size_t length = memory_number(vm->memory, symbol + vm->layout.symbol_length, 2), count = 0;

    *out = '\0';
    length = MIN(length, sizeof(bytes));
    if (!length || !memory_read(vm->memory, symbol + vm->layout.symbol_text, bytes, length) ||
        memchr(bytes, 0, length))
        return false;
    for (size_t i = 0; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            units[count++] = bytes[i] & (bytes[i] < 0x80 ? 0x7f : bytes[i] < 0xe0 ? 0x1f : 0xf);
        else if (count)
            units[count - 1] = (uint16_t)(units[count - 1] << 6 | (bytes[i] & 0x3f));
    }
    hotspot_encode(units, count, out, size);
    return *out;
}

bool hotspot_pool_symbol(const struct hotspot_vm *vm, uint64_t pool, uint64_t index, char *out,
                         size_t size)
{
    uint64_t slot = pool + vm->layout.pool_size + index * sizeof(uint64_t);

    *out = '\0';
    return index && hotspot_symbol(vm, memory_word(vm->memory, slot), out, size);
}

static uint32_t signed_number(const struct hotspot_vm *vm, struct cursor *cursor)
{
    uint32_t number = hotspot_number(vm, cursor);

    return number >> 1 ^ -(number & 1);
}

static int by_offset(const void *a, const void *b)
{
    const struct script_line *left = a, *right = b;

    return COMPARE(left->offset, right->offset) ?: COMPARE(left->line, right->line);
}

/* The table follows the bytecodes, as differences. Returns whether it is sound. */
static bool read_lines(const struct hotspot_vm *vm, const struct hotspot_method *method,
                       script_lines *lines)
{
    struct script_line line = {0};

    for (uint64_t at = method->code + method->code_size; lines->len <= UINT16_MAX;) {
        uint8_t bytes[MAX_PAIR_SIZE];
        struct cursor cursor = {
            bytes, .end = bytes + memory_read_some(vm->memory, at, bytes, sizeof(bytes))};
        uint32_t first = (uint32_t)cursor_fixed(&cursor, 1);

        if (!first) {
            array_sort(lines, by_offset);
            return !cursor.failed;
        }
        line.offset += first == LONG_PAIR ? signed_number(vm, &cursor) : first >> 3;
        line.line += first == LONG_PAIR ? signed_number(vm, &cursor) : first & 7;
        if (cursor.failed || line.offset > method->code_size || array_add(lines, line) < 0)
            break;
        at += (uint64_t)(cursor.at - bytes);
    }
    return false;
}

/* A hidden class's name ends in its address, and a lambda's in a count. Each run has others. */
static void trim_class_name(char *name)
{
    char *address = strstr(name, "+0x"), *lambda = strstr(name, "$$Lambda$");

    if (address)
        *address = '\0';
    if (lambda && (!address || lambda < address))
        lambda[strlen("$$Lambda")] = '\0';
}

static struct script_function *make_function(char *class, const char *name, const char *source,
                                             uint32_t first_line)
{
    char full[2 * SYMBOL_SIZE], file[2 * SYMBOL_SIZE] = "";

    trim_class_name(class);
    if (*source)
        (void)snprintf(file, sizeof(file), "%.*s%s", (int)(text_basename(class) - class), class,
                       source);
    for (char *slash = class; (slash = strchr(slash, '/'));)
        *slash = '.';
    (void)snprintf(full, sizeof(full), "%s.%s", class, name);
    return script_function_new(&java_language, full, file, first_line);
}

/*
 * A class that is loaded where another was unloaded often has the same shape. So every pointer on
 * the way to its name is a stamp, and so is the name's hash, which is random.
 */
static bool read_method(struct hotspot_vm *vm, uint64_t address, struct hotspot_method *method)
{
    const struct hotspot_layout *at = &vm->layout;
    struct stamped *entry = &method->stamped;
    uint64_t body = hotspot_stamp(vm, entry, address + at->method_body, 8);
    uint64_t pool = body ? hotspot_stamp(vm, entry, body + at->body_pool, 8) : 0;
    uint64_t class = pool ? hotspot_stamp(vm, entry, pool + at->pool_class, 8) : 0;
    uint64_t symbol = class ? hotspot_stamp(vm, entry, class + at->class_name, 8) : 0;
    char class_name[SYMBOL_SIZE], name[SYMBOL_SIZE], source[SYMBOL_SIZE];
    script_lines lines = {0};

    if (!symbol || !hotspot_symbol(vm, symbol, class_name, sizeof(class_name)) ||
        !hotspot_pool_symbol(vm, pool, memory_number(vm->memory, body + at->body_name, 2), name,
                             sizeof(name)))
        return false;
    hotspot_stamp(vm, entry, symbol + (at->version == 11 ? 4 : 2), 4);
    /* The indexes of its name and signature come next. */
    method->code_size = (uint16_t)hotspot_stamp(vm, entry, body + at->body_code_size, 6);
    method->code = body + at->body_size;
    method->pool_cache = memory_word(vm->memory, pool + at->pool_cache);
    hotspot_pool_symbol(
        vm, pool,
        memory_number(vm->memory, (at->version == 11 ? class : pool) + at->source_name, 2), source,
        sizeof(source));
    if (!(memory_number(vm->memory, body + at->body_flags, 2) & HAS_LINES) ||
        read_lines(vm, method, &lines))
        method->function =
            make_function(class_name, name, source, lines.len ? lines.items->line : 0);
    vm->spent += SYMBOL_SIZE + lines.len * LINE_COST;
    if (!method->function) {
        array_free(&lines);
        return false;
    }
    method->function->lines = lines;
    method->read_ns = hotspot_unloading_note_read(&vm->unloading);
    entry->size = sizeof(*method) + script_function_size(method->function);
    return true;
}

const struct hotspot_method *hotspot_method_at(struct hotspot_vm *vm, uint64_t address)
{
    struct hotspot_method *method = hotspot_cached(vm, &vm->methods, address);

    if (method || vm->spent > WALK_ALLOWANCE || !address || address % sizeof(uint64_t) ||
        !(method = calloc(1, sizeof(*method))))
        return method;
    if (read_method(vm, address, method))
        return stamped_put(&vm->methods, address, &method->stamped) == 0 ? method : NULL;
    free(method);
    return NULL;
}

const struct hotspot_method *hotspot_method_now_at(struct hotspot_vm *vm, uint64_t address)
{
    /* First any that is cached, then one that is read in its place. */
    for (int tries = 0; tries < 2 && hotspot_method_at(vm, address); tries++) {
        const struct hotspot_method *method = stamped_get(&vm->methods, address);

        hotspot_confirm_since(vm, &vm->methods, monotonic_ns());
        if (method && !method->stamped.is_stale)
            return method;
    }
    return NULL;
}

void hotspot_method_free(void *method)
{
    script_function_unref(((struct hotspot_method *)method)->function);
    free(method);
}
