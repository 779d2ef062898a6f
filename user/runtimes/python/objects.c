#include "python/objects.h"

#include "base/macros.h"

#include <string.h>

#define MAX_BASES 16
#define LEAST_TASK_SIZE 128
#define MAX_INTERPRETERS 64
#define MAX_ENTRIES 16384
#define ENTRIES_AT_ONCE 64
/* Fields of a type, from its name on. */
#define TYPE_SIZE 8
#define TYPE_BASE 232

static const struct {
    const char *name;
    enum python_kind kind;
} kinds[] = {
    {"_asyncio.Task", KIND_TASK},
    {"_asyncio.Future", KIND_FUTURE},
    {"_GatheringFuture", KIND_GATHERING},
    {"coroutine", KIND_COROUTINE},
    {"async_generator", KIND_COROUTINE},
    {"generator", KIND_GENERATOR},
    {"coroutine_wrapper", KIND_WRAPPER},
    {"async_generator_asend", KIND_WRAPPER},
    {"async_generator_athrow", KIND_WRAPPER},
    {"anext_awaitable", KIND_WRAPPER},
    {"TaskWakeupMethWrapper", KIND_WRAPPER},
    {"builtin_function_or_method", KIND_BUILTIN},
    {"function", KIND_FUNCTION},
    {"method", KIND_METHOD},
    {"functools.partial", KIND_PARTIAL},
    {"str", KIND_TEXT},
    {"set", KIND_SET},
    {"frame", KIND_FRAME},
    {"greenlet.greenlet", KIND_GREENLET},
};

static enum python_kind learn_kind(struct python_heap *heap, uint64_t type)
{
    for (int depth = 0; depth < MAX_BASES && type; depth++) {
        uint64_t fields[TYPE_BASE / WORD + 1];
        char name[32] = "";

        if (!probe_read(heap->probe, type + heap->process->layout.type_name, fields,
                        sizeof(fields)) ||
            !probe_read_some(heap->probe, fields[0], name, sizeof(name) - 1))
            return KIND_UNREADABLE;
        for (size_t i = 0; i < COUNT_OF(kinds); i++) {
            if (strcmp(name, kinds[i].name) != 0)
                continue;
            if (kinds[i].kind != KIND_TASK)
                return kinds[i].kind;

            uint64_t size = fields[TYPE_SIZE / WORD];
            if (size < LEAST_TASK_SIZE || size > PYTHON_MAX_TASK_SIZE)
                return KIND_OTHER;
            heap->task_size = (uint32_t)size;
            return kinds[i].kind;
        }
        type = fields[TYPE_BASE / WORD];
    }
    return KIND_OTHER;
}

enum python_kind python_kind_of_type(struct python_heap *heap, uint64_t type)
{
    struct python_known_type *known =
        &heap->types[(type * 0x9e3779b97f4a7c15 >> 32) % PYTHON_KNOWN_TYPES];

    if (!probe_is_pointer(type))
        return KIND_UNREADABLE;
    if (known->address != type)
        *known = (struct python_known_type){type, learn_kind(heap, type)};
    return known->kind;
}

enum python_kind python_kind_at(struct python_heap *heap, uint64_t address)
{
    return probe_is_pointer(address)
               ? python_kind_of_type(
                     heap, probe_word(heap->probe, address + heap->process->layout.object_type))
               : KIND_UNREADABLE;
}

enum python_kind python_read(struct python_heap *heap, uint64_t address, size_t size,
                             struct python_object *out)
{
    const struct python_layout *layout = &heap->process->layout;

    size = MIN(size, sizeof(out->bytes));
    memset(out->bytes + size, 0, sizeof(out->bytes) - size);
    probe_read_some(heap->probe, probe_is_pointer(address) ? address : 0, out->bytes, size);
    out->address = address;
    out->header = layout->bytes_size;
    return out->kind = python_kind_of_type(heap, python_word(out, layout->object_type));
}

uint64_t python_word(const struct python_object *object, size_t offset)
{
    uint64_t word = 0;

    if (offset <= sizeof(object->bytes) - WORD)
        memcpy(&word, object->bytes + offset, WORD);
    return word;
}

char *python_text(struct python_heap *heap, uint64_t address, char out[PYTHON_SHORT_TEXT])
{
    const struct python_layout *layout = &heap->process->layout;
    struct python_object text;

    *out = '\0';
    if (python_read(heap, address, layout->text_compact_data + 4 * PYTHON_SHORT_TEXT, &text) !=
        KIND_TEXT)
        return out;

    uint64_t state = python_word(&text, layout->text_state) >> layout->text_kind_bit;
    size_t width = MIN(state & PYTHON_TEXT_KIND, 4), used = 0;
    size_t data = state & PYTHON_TEXT_ASCII ? layout->text_ascii_data : layout->text_compact_data;
    size_t length = state & PYTHON_TEXT_COMPACT ? python_word(&text, layout->text_length) : 0;
    for (; used < MIN(length, PYTHON_SHORT_TEXT - 1); used++) {
        uint64_t character = python_word(&text, data + used * width) & ((1ULL << 8 * width) - 1);

        out[used] = (char)(character < 0x80 ? character : '?');
    }
    out[used] = '\0';
    return out;
}

/* Returns where the entries are. Each ends with its key and its value. */
static uint64_t open_keys(struct python_heap *heap, uint64_t keys, size_t *entry_words,
                          uint64_t *count)
{
    uint64_t head[5];

    probe_read_some(heap->probe, keys, head, sizeof(head));
    if (heap->process->minor <= 10) {
        *entry_words = 3;
        *count = MIN(head[4], MAX_ENTRIES);
        return keys + 5 * WORD + head[1] * (head[1] >> 16 ? 4 : head[1] >> 8 ? 2 : 1);
    }
    *entry_words = (uint8_t)(head[1] >> 16) ? 2 : 3;
    *count = MIN(head[3], MAX_ENTRIES);
    return keys + 4 * WORD + (1ULL << (head[1] >> 8) % 32);
}

/* `values` is 0 if the entries have them. */
static uint64_t search_keys(struct python_heap *heap, uint64_t keys, uint64_t values,
                            const char *key, struct python_bookmark *bookmark)
{
    uint64_t entries[ENTRIES_AT_ONCE * 3], count;
    size_t words;
    uint64_t address = open_keys(heap, keys, &words, &count);
    uint64_t first =
        bookmark && bookmark->keys == keys && bookmark->searched <= count ? bookmark->searched : 0;
    char text[PYTHON_SHORT_TEXT];

    for (uint64_t i = first; i < count; i++) {
        const uint64_t *end = entries + ((i - first) % ENTRIES_AT_ONCE + 1) * words;

        if ((i - first) % ENTRIES_AT_ONCE == 0)
            probe_read_some(heap->probe, address + i * words * WORD, entries,
                            ENTRIES_AT_ONCE * words * WORD);
        if (end[-2] && strcmp(python_text(heap, end[-2], text), key) == 0)
            return values ? probe_word(heap->probe,
                                       values + heap->process->layout.values_items + i * WORD)
                          : end[-1];
    }
    if (bookmark)
        *bookmark = (struct python_bookmark){keys, count};
    return 0;
}

uint64_t python_item(struct python_heap *heap, uint64_t dict, const char *key,
                     struct python_bookmark *bookmark)
{
    uint64_t parts[2];

    return dict && probe_read(heap->probe, dict + heap->process->layout.dict_keys, parts,
                              sizeof(parts))
               ? search_keys(heap, parts[0], parts[1], key, bookmark)
               : 0;
}

/* From 3.11 an object may have no dict, but only values, whose keys are its type's. */
uint64_t python_attribute(struct python_heap *heap, uint64_t object, const char *name)
{
    const struct python_layout *layout = &heap->process->layout;
    struct probe *probe = heap->probe;
    uint64_t type = object ? probe_word(probe, object + layout->object_type) : 0;

    if (!type)
        return 0;
    if (!layout->object_dict)
        return python_item(
            heap, probe_word(probe, object + probe_word(probe, type + layout->type_dict_offset)),
            name, NULL);

    uint64_t dict = probe_word(probe, object - layout->object_dict);
    if (dict && !(dict & 1))
        return python_item(heap, dict, name, NULL);

    uint64_t values = dict ? dict + 1
                      : heap->process->minor == 11
                          ? probe_word(probe, object - layout->object_dict - WORD)
                          : object + probe_word(probe, type + layout->type_name + TYPE_SIZE);
    return values
               ? search_keys(heap, probe_word(probe, type + layout->type_keys), values, name, NULL)
               : 0;
}

/* The newest comes first. */
uint64_t python_main_interpreter(struct python_heap *heap)
{
    const struct python_layout *layout = &heap->process->layout;
    uint64_t last = 0,
             next = probe_word(heap->probe, heap->process->runtime + layout->runtime_interpreters);

    for (int i = 0; next && i < MAX_INTERPRETERS; i++) {
        last = next;
        next = probe_word(heap->probe, last + layout->interpreter_next);
    }
    return last;
}

uint64_t python_module(struct python_heap *heap, const char *name, struct python_bookmark *bookmark)
{
    const struct python_layout *layout = &heap->process->layout;
    uint64_t interpreter = python_main_interpreter(heap);
    uint64_t module =
        interpreter
            ? python_item(heap, probe_word(heap->probe, interpreter + layout->interpreter_modules),
                          name, bookmark)
            : 0;

    return module ? probe_word(heap->probe, module + layout->bytes_size) : 0;
}

size_t python_items(struct python_heap *heap, uint64_t sequence, bool is_list, uint64_t *out,
                    size_t most)
{
    uint64_t size_at = sequence + heap->process->layout.bytes_size;
    size_t count = sequence ? MIN(probe_word(heap->probe, size_at), most) : 0;
    /* From 3.14, a tuple has its hash before its items. */
    uint64_t items = is_list && count ? probe_word(heap->probe, size_at + WORD)
                                      : size_at + (heap->process->minor >= 14 ? 2 : 1) * WORD;

    return count && probe_read(heap->probe, items, out, count * WORD) ? count : 0;
}
