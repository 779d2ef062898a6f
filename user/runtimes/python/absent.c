#include "python/absent.h"

#include "base/macros.h"
#include "base/map.h"

#include <errno.h>
#include <string.h>

struct absent_reading {
    struct memory *memory;
    const struct python_layout *layout;
    uint8_t *end; /* of the record so far */
};

static uint64_t word_in(const uint8_t *copy, uint32_t offset)
{
    uint64_t word;

    memcpy(&word, copy + offset, sizeof(word));
    return word;
}

/* 0 if it can't be read. */
static uint64_t word_at(const struct absent_reading *reading, uint64_t address)
{
    uint64_t word;

    memory_read(reading->memory, address, &word, sizeof(word));
    return word;
}

static bool append(struct absent_reading *reading, uint64_t address, uint32_t size)
{
    reading->end += size;
    return memory_read(reading->memory, address, reading->end - size, size);
}

static bool append_text(struct absent_reading *reading, uint64_t address, __u32 *size, __u16 *width)
{
    const struct python_layout *layout = reading->layout;
    uint8_t copy[PYTHON_STRUCT_MAX] = {0};

    if (!memory_read(reading->memory, address, copy, layout->text_ascii_data))
        return false;
    uint64_t state = word_in(copy, layout->text_state) >> layout->text_kind_bit;
    uint64_t data = address + layout->text_compact_data;
    if (!(state & PYTHON_TEXT_COMPACT))
        data = word_at(reading, data);
    else if (state & PYTHON_TEXT_ASCII)
        data = address + layout->text_ascii_data;
    *width = state & PYTHON_TEXT_KIND;
    *size = MIN(word_in(copy, layout->text_length) * *width, PYTHON_TEXT_LIMIT - 1);
    return append(reading, data, *size);
}

static bool is_code(const struct absent_reading *reading, const uint8_t *object)
{
    uint64_t type = word_in(object, reading->layout->object_type);
    char name[sizeof("code")];

    return memory_read(reading->memory, word_at(reading, type + reading->layout->type_name), name,
                       sizeof(name)) &&
           memcmp(name, "code", sizeof(name)) == 0;
}

int python_absent_read(struct memory *memory, const struct python_process *process,
                       uint64_t address, struct script_function **out)
{
    const struct python_layout *layout = &process->layout;
    CLEANUP(free_p) void *bytes =
        malloc(sizeof(struct python_code_record) + 2 * PYTHON_TEXT_LIMIT + PYTHON_LINES_LIMIT);
    struct python_code_record *record = bytes;
    uint8_t code[PYTHON_STRUCT_MAX];

    *out = NULL;
    if (!record)
        return -ENOMEM;
    struct absent_reading reading = {memory, layout, (uint8_t *)(record + 1)};
    if (!memory_read(memory, address, code, process->code_size) || !is_code(&reading, code))
        return 0;

    uint64_t lines = word_in(code, layout->code_lines);
    uint64_t lines_size = word_at(&reading, lines + layout->bytes_size);
    *record = (struct python_code_record){
        .first_line = word_in(code, layout->code_first_line),
        .lines_size = MIN(lines_size, PYTHON_LINES_LIMIT - 1),
        .minor = process->minor,
    };
    if (!append_text(&reading, word_in(code, layout->code_name), &record->name_size,
                     &record->name_width) ||
        !append_text(&reading, word_in(code, layout->code_file), &record->file_size,
                     &record->file_width) ||
        !append(&reading, lines + layout->bytes_data, record->lines_size))
        return 0;

    size_t size = reading.end - (uint8_t *)record;
    record->id = hash_bytes(record, size) | PYTHON_CODE_ABSENT;
    return python_code_new(record, size, out) == -ENOMEM ? -ENOMEM : 0;
}
