#include "v8/scripts.h"

#include "base/text.h"

#include <ctype.h>

/* In characters. Longer sources have no lines. */
#define MAX_SOURCE (16 << 20)
#define MAX_LINES (1 << 20)
#define CHUNK_UNITS (32 << 10)
#define FILE_URL "file://"

DEFINE_CLEANUP(struct v8_script, v8_script_free)

void v8_script_free(void *self)
{
    struct v8_script *script = self;

    if (!script)
        return;
    free(script->file);
    array_free(&script->line_ends);
    free(script);
}

/* A module's name is a URL. */
static void make_path(char *name)
{
    char *out = name;

    if (!text_starts_with(name, FILE_URL "/"))
        return;
    for (const char *at = name + strlen(FILE_URL); *at; at++) {
        bool is_escape = *at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]);

        *out++ = (char)(is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        at += is_escape ? 2 : 0;
    }
    *out = '\0';
}

static bool find_line_ends(struct v8_heap *heap, uint64_t source, uint32_t length,
                           struct v8_script *script)
{
    CLEANUP(free_p) uint16_t *units = malloc((CHUNK_UNITS + 1) * sizeof(*units));

    for (uint32_t first = 0; units && first < length; first += CHUNK_UNITS) {
        uint32_t count = MIN(length - first, CHUNK_UNITS + 1);

        if (!v8_string_units(heap, source, first, count, units))
            return false;
        for (uint32_t i = 0; i < MIN(count, CHUNK_UNITS); i++) {
            bool ends = units[i] == '\n' || (units[i] | 1) == 0x2029 ||
                        (units[i] == '\r' && (i + 1 == count || units[i + 1] != '\n'));

            if (ends && (script->line_ends.len == MAX_LINES ||
                         array_add(&script->line_ends, first + i) < 0))
                return false;
        }
    }
    return units;
}

struct v8_script *v8_script_read(struct v8_heap *heap, uint64_t address)
{
    CLEANUP(v8_script_free_p) struct v8_script *script = calloc(1, sizeof(*script));
    char name[TEXT_MAX];

    if (!script ||
        !v8_string_text(heap, v8_field(heap, address, V8_SCRIPT_SOURCE_URL), name, sizeof(name)) ||
        (!*name &&
         !v8_string_text(heap, v8_field(heap, address, V8_SCRIPT_NAME), name, sizeof(name))))
        return NULL;
    make_path(name);
    if (!(script->file = strdup(*name ? name : "[eval]")))
        return NULL;
    script->line_offset = v8_small(v8_field(heap, address, V8_SCRIPT_LINE_OFFSET));

    uint64_t source = v8_field(heap, address, V8_SCRIPT_SOURCE);
    uint32_t length = (uint32_t)v8_string_length(heap, source);
    script->has_lines = length <= MAX_SOURCE && find_line_ends(heap, source, length, script);
    if (heap->allowance < 0)
        return NULL;
    if (!script->has_lines)
        array_free(&script->line_ends);
    script->stamped.size =
        sizeof(*script) + strlen(name) + script->line_ends.cap * sizeof(*script->line_ends.items);
    return TAKE(script);
}

uint32_t v8_script_line(const struct v8_script *script, int64_t position)
{
    if (!script || !script->has_lines || position < 0)
        return 0;

    int64_t before =
        (int64_t)COUNT_BEFORE(i, script->line_ends.len, script->line_ends.items[i] < position);
    return (uint32_t)MAX(before + script->line_offset + 1, 0);
}
