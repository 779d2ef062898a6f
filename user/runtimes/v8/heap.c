#include "v8/heap.h"

#include "base/text.h"

#include <stdlib.h>

#define NO_TYPE UINT32_MAX
#define FIRST_NONSTRING_TYPE 128
/* The maps of the types below this are read-only: they never move or die. */
#define FIRST_MORTAL_TYPE 1024
#define WEAK_BIT 2
#define MAX_ARRAY_BYTES (1 << 20)
#define MAX_STRING_PARTS 64

/* A string's type is bits. */
enum {
    STRING_FORM = 7,
    SEQUENTIAL = 0,
    CONCATENATED = 1,
    EXTERNAL = 2,
    SLICED = 3,
    THIN = 5,
    ONE_BYTE = 8,
    UNCACHED = 16, /* an external one that doesn't say where its characters are */
};

enum {
    STRING_LENGTH = 12,
    STRING_FIRST = 16, /* its characters, or the string that has them */
    STRING_SECOND = 24,
};

static unsigned type_of(struct v8_heap *heap, uint64_t object)
{
    uint64_t map = v8_field(heap, object, 0);
    struct v8_known_map *known = &heap->maps[map / V8_WORD % V8_KNOWN_MAPS];

    if (!V8_IS_OBJECT(map))
        return NO_TYPE;
    if (known->map == map)
        return known->type;

    /* The map of all maps is its own map. */
    uint64_t meta = v8_field(heap, map, 0);
    if (!V8_IS_OBJECT(meta) || v8_field(heap, meta, 0) != meta)
        return NO_TYPE;
    unsigned type = (unsigned)v8_number(heap, map, V8_MAP_TYPE, sizeof(uint16_t));
    if (type < FIRST_MORTAL_TYPE)
        *known = (struct v8_known_map){map, type};
    return type;
}

bool v8_is(struct v8_heap *heap, uint64_t object, unsigned type)
{
    return type_of(heap, object) == type;
}

uint64_t v8_item(struct v8_heap *heap, uint64_t array, uint32_t index)
{
    if ((int64_t)index >= v8_small(v8_field(heap, array, V8_ARRAY_LENGTH)))
        return 0;
    return v8_field(heap, array, V8_ARRAY_ITEMS + (size_t)index * V8_WORD) & ~(uint64_t)WEAK_BIT;
}

uint8_t *v8_bytes(struct v8_heap *heap, uint64_t array, size_t start, size_t *size)
{
    uint64_t length = v8_field(heap, array, V8_ARRAY_LENGTH);
    uint8_t *bytes = NULL;

    *size = length >> 32;
    if (*size && *size <= MAX_ARRAY_BYTES && !(uint32_t)length && v8_spend(heap, *size * V8_WORD) &&
        (bytes = malloc(*size)) && memory_read(heap->memory, array - V8_TAG + start, bytes, *size))
        return bytes;
    free(bytes);
    *size = 0;
    return NULL;
}

int32_t v8_string_length(struct v8_heap *heap, uint64_t string)
{
    return type_of(heap, string) < FIRST_NONSTRING_TYPE
               ? (int32_t)v8_number(heap, string, STRING_LENGTH, sizeof(int32_t))
               : -1;
}

static bool read_flat(struct v8_heap *heap, uint64_t characters, unsigned type, uint32_t first,
                      uint32_t count, uint16_t *out)
{
    size_t width = type & ONE_BYTE ? 1 : sizeof(*out);

    if (!memory_read(heap->memory, characters + first * width, out, count * width))
        return false;
    while (width == 1 && count-- > 0)
        out[count] = ((const uint8_t *)out)[count];
    return true;
}

/* Reads from `first` to the end of the flat part that holds it, at most. Returns how many. */
static uint32_t read_part(struct v8_heap *heap, uint64_t string, uint32_t first, uint32_t count,
                          uint16_t *out)
{
    for (int depth = 0; depth < MAX_STRING_PARTS; depth++) {
        int64_t left = (int64_t)v8_string_length(heap, string) - first;

        if (left <= 0)
            break;
        count = (uint32_t)MIN(count, left);
        unsigned type = type_of(heap, string), form = type & STRING_FORM;
        if (form == SEQUENTIAL)
            return read_flat(heap, string - V8_TAG + STRING_FIRST, type, first, count, out) * count;

        uint64_t head = v8_field(heap, string, STRING_FIRST);
        uint64_t second = v8_field(heap, string, STRING_SECOND);
        if (form == EXTERNAL)
            return (!(type & UNCACHED) && read_flat(heap, second, type, first, count, out)) * count;
        if (form == SLICED)
            first += (uint32_t)v8_small(second);
        string = head;
        if (form == CONCATENATED && first >= (uint32_t)v8_string_length(heap, head)) {
            first -= (uint32_t)v8_string_length(heap, head);
            string = second;
        }
    }
    return 0;
}

bool v8_string_units(struct v8_heap *heap, uint64_t string, uint32_t first, uint32_t count,
                     uint16_t *out)
{
    uint32_t done = 0;

    if (!v8_spend(heap, count))
        return false;
    for (uint32_t parts = 0, part = 1; part && done < count && parts < MAX_STRING_PARTS; parts++)
        done += part = read_part(heap, string, first + done, count - done, out + done);
    return done == count;
}

static char *put_utf8(char *at, uint32_t point)
{
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

    *at++ = (char)(more ? 0xff80U >> more | point >> 6 * more : point);
    while (more-- > 0)
        *at++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return at;
}

bool v8_string_text(struct v8_heap *heap, uint64_t string, char *out, size_t size)
{
    uint16_t units[TEXT_MAX];
    int32_t length = v8_string_length(heap, string);
    uint32_t count = (uint32_t)MIN(MAX(length, 0), TEXT_MAX);
    char *at = out;

    *out = '\0';
    if (!v8_string_units(heap, string, 0, count, units))
        return false;
    for (uint32_t i = 0; i < count && at + sizeof(uint32_t) < out + size; i++) {
        uint32_t point = units[i];

        if (point >> 10 == 0x36 && i + 1 < count && units[i + 1] >> 10 == 0x37)
            point = 0x10000 + ((point & 0x3ff) << 10 | (units[++i] & 0x3ff));
        at = put_utf8(at, point);
    }
    *at = '\0';
    return true;
}
