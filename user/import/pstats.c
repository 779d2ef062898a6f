/*
 * pstats, as cProfile and yappi write it: one marshalled dictionary,
 *
 *   {(file, line, name): (primitive calls, calls, own seconds, total seconds, {callers})}
 *
 * Callers don't make call paths, so each function becomes a stack of one frame, and its row keeps
 * its calls and its total.
 */
#include "base/clock.h"
#include "base/text.h"
#include "import/formats.h"

#include <endian.h>
#include <math.h>

#define FLAG_REFERENCED 0x80
#define NESTING_MAX 8
#define VALUES_MAX 50000000
#define NO_VALUE UINT32_MAX

enum marshal_kind {
    MARSHAL_OTHER,
    MARSHAL_NUMBER,
    MARSHAL_TEXT,
    MARSHAL_TUPLE,
};

struct marshal_value {
    enum marshal_kind kind;
    uint32_t size; /* of a text or a tuple */
    union {
        double number;
        const char *text;
        size_t first; /* in `members` */
    };
};

/* Values go by their indexes. */
struct marshal_reader {
    const uint8_t *at, *end;
    bool damaged;
    ARRAY(struct marshal_value) values;
    ARRAY(uint32_t) members, referenced, interned;
};

static void marshal_free(struct marshal_reader *reader)
{
    array_free(&reader->values);
    array_free(&reader->members);
    array_free(&reader->referenced);
    array_free(&reader->interned);
}

static const uint8_t *take_bytes(struct marshal_reader *reader, size_t size)
{
    reader->damaged |= size > (size_t)(reader->end - reader->at);
    if (reader->damaged)
        return NULL;
    reader->at += size;
    return reader->at - size;
}

static uint64_t take_integer(struct marshal_reader *reader, size_t size)
{
    const uint8_t *bytes = take_bytes(reader, size);
    uint64_t number = 0;

    if (bytes)
        memcpy(&number, bytes, size);
    return le64toh(number);
}

static struct marshal_value take_text(struct marshal_reader *reader, size_t size_of_size)
{
    uint32_t size = (uint32_t)take_integer(reader, size_of_size);
    const uint8_t *bytes = take_bytes(reader, size);

    return (struct marshal_value){MARSHAL_TEXT, bytes ? size : 0,
                                  .text = bytes ? (const char *)bytes : ""};
}

/* Digits of 15 bits, the least first, after their number, which has the sign. */
static double take_long(struct marshal_reader *reader)
{
    int64_t digits = (int32_t)take_integer(reader, 4);
    double number = 0;

    reader->damaged |= llabs(digits) > 8;
    for (int i = 0; i < llabs(digits) && !reader->damaged; i++)
        number += ldexp((double)take_integer(reader, 2), 15 * i);
    return digits < 0 ? -number : number;
}

static const char *text_of(const struct marshal_value *value, char out[TEXT_MAX])
{
    return text_clean(out, TEXT_MAX, value->text, value->size);
}

static struct marshal_value take_scalar(struct marshal_reader *reader, uint8_t type)
{
    struct marshal_value value = {.kind = MARSHAL_NUMBER};
    char text[TEXT_MAX];

    if (type && strchr("sutaAzZ", type))
        return take_text(reader, type == 'z' || type == 'Z' ? 1 : 4);
    if (type == 'i') {
        value.number = (int32_t)take_integer(reader, 4);
    } else if (type == 'I') {
        value.number = (double)(int64_t)take_integer(reader, 8);
    } else if (type == 'l') {
        value.number = take_long(reader);
    } else if (type == 'g') {
        memcpy(&value.number, (uint64_t[]){take_integer(reader, 8)}, sizeof(value.number));
    } else if (type == 'f') {
        struct marshal_value digits = take_text(reader, 1);

        value.number = strtod(text_of(&digits, text), NULL);
    } else {
        value.kind = MARSHAL_OTHER;
        reader->damaged |= type != 'N';
    }
    return value;
}

static bool ends_dictionary(struct marshal_reader *reader)
{
    reader->damaged |= reader->at == reader->end;
    return reader->damaged || (*reader->at == '0' && take_bytes(reader, 1));
}

static uint32_t take_value(struct marshal_reader *reader, int depth);

static struct marshal_value take_tuple(struct marshal_reader *reader, size_t size_of_size,
                                       int depth)
{
    size_t size = take_integer(reader, size_of_size), first = reader->members.len;

    reader->damaged |= size > (size_t)(reader->end - reader->at) || first + size > VALUES_MAX ||
                       (size && !array_extend(&reader->members, size));
    for (size_t i = 0; i < size && !reader->damaged; i++) {
        uint32_t member = take_value(reader, depth + 1);

        reader->members.items[first + i] = member;
    }
    return (struct marshal_value){MARSHAL_TUPLE, (uint32_t)size, .first = first};
}

static uint32_t take_reference(struct marshal_reader *reader, const uint32_t *list, size_t count)
{
    size_t index = take_integer(reader, 4);

    reader->damaged |= index >= count;
    return reader->damaged ? NO_VALUE : list[index];
}

/* A value has its number for references before its members do. */
static uint32_t begin_value(struct marshal_reader *reader, uint8_t code)
{
    uint32_t index = (uint32_t)reader->values.len;

    reader->damaged |= index >= VALUES_MAX || !array_push(&reader->values) ||
                       (code & FLAG_REFERENCED && array_add(&reader->referenced, index) < 0) ||
                       (code == 't' && array_add(&reader->interned, index) < 0);
    return index;
}

static uint32_t take_value(struct marshal_reader *reader, int depth)
{
    uint8_t code = (uint8_t)take_integer(reader, 1), type = code & ~FLAG_REFERENCED;
    struct marshal_value value = {.kind = MARSHAL_OTHER};

    if (type == 'r')
        return take_reference(reader, reader->referenced.items, reader->referenced.len);
    if (type == 'R')
        return take_reference(reader, reader->interned.items, reader->interned.len);

    uint32_t index = begin_value(reader, code);
    reader->damaged |= depth > NESTING_MAX;
    if (type == '{')
        while (!ends_dictionary(reader))
            take_value(reader, depth + 1);
    else if (type == '(' || type == ')' || type == '[')
        value = take_tuple(reader, type == ')' ? 1 : 4, depth);
    else
        value = take_scalar(reader, type);
    if (reader->damaged)
        return NO_VALUE;
    reader->values.items[index] = value;
    return index;
}

/* `kinds` has a 't' for each text and an 'n' for each number that the tuple must start with. */
static bool unpack(const struct marshal_reader *reader, uint32_t index, const char *kinds,
                   struct marshal_value *out)
{
    const struct marshal_value *tuple = &reader->values.items[index];

    if (tuple->kind != MARSHAL_TUPLE || tuple->size < strlen(kinds))
        return false;
    for (size_t i = 0; kinds[i]; i++) {
        out[i] = reader->values.items[reader->members.items[tuple->first + i]];
        if (out[i].kind != (kinds[i] == 't' ? MARSHAL_TEXT : MARSHAL_NUMBER) ||
            (kinds[i] == 'n' && !(fabs(out[i].number) < BUILDER_WEIGHT_MAX)))
            return false;
    }
    return true;
}

static int64_t whole_ns(double seconds)
{
    return llround(fmin(fmax(seconds * NS_PER_S, 0), BUILDER_WEIGHT_MAX));
}

static bool add_entry(struct builder *builder, const struct marshal_reader *reader, uint32_t key,
                      uint32_t entry)
{
    struct marshal_value place[3], figures[4];
    char file[TEXT_MAX], name[TEXT_MAX];

    if (!unpack(reader, key, "tnt", place) || !unpack(reader, entry, "nnnn", figures))
        return false;

    bool is_builtin = strcmp(text_of(&place[0], file), "~") == 0;
    struct function_row row = {
        .kind = is_builtin ? FUNCTION_NATIVE : FUNCTION_SCRIPT,
        .flags = is_builtin ? FUNCTION_BUILTIN : 0,
        .name = text_of(&place[2], name),
        .file = is_builtin ? "" : file,
        .first_line = (uint32_t)fmin(fmax(place[1].number, 0), INT32_MAX),
        .calls = llround(fmax(figures[1].number, 0)),
        .total_ns = whole_ns(figures[3].number),
    };
    uint32_t stack = builder_call(builder, 0, store_put_function(builder->store, &row), 0);
    /* A function needs a sample to be seen at all. */
    builder_add(builder, builder_thread(builder, 0, 0, NULL), stack, 0,
                MAX(whole_ns(figures[2].number), 1));
    return true;
}

static void read_entries(struct builder *builder, struct import_bytes bytes)
{
    CLEANUP(marshal_free) struct marshal_reader reader = {
        .at = (const uint8_t *)bytes.start, .end = (const uint8_t *)bytes.start + bytes.size};

    builder_measure(builder, "time", "nanoseconds");
    begin_value(&reader, (uint8_t)take_integer(&reader, 1));
    for (int64_t number = 1; !builder->failure && !ends_dictionary(&reader); number++) {
        uint32_t key = take_value(&reader, 1), entry = take_value(&reader, 1);

        if (!reader.damaged && !add_entry(builder, &reader, key, entry))
            builder_skip(builder, number);
    }
    if (reader.damaged)
        builder_fail(builder, "looks like pstats, but is damaged, cut short or too large");
}

/* A dictionary whose first key is a tuple of three, or that is empty. */
static bool recognise(struct import_bytes bytes)
{
    const uint8_t *start = (const uint8_t *)bytes.start;

    return bytes.size >= 2 && (start[0] & ~FLAG_REFERENCED) == '{' &&
           (bytes.size == 2 ? start[1] == '0'
                            : ((start[1] & ~FLAG_REFERENCED) | 1) == ')' && start[2] == 3);
}

const struct import_format import_pstats = {"pstats", "function", false, recognise, read_entries};
