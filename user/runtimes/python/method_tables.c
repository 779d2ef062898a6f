/*
 * Extensions are compiled against these structs, so every version lays them out alike. Only the
 * header of an object varies, being longer when free-threaded: so fields are counted, in words,
 * from a definition's name.
 */
#include "python/method_tables.h"

#include "base/macros.h"

#include <errno.h>

/* Definitions may share their tables, so a small file could otherwise take any time. */
#define MAX_STEPS 200000
#define MAX_OBJECT_SIZE (1 << 20)
#define MAX_SLOT_ID 127

enum { /* PyMethodDef */
    METHOD_FUNCTION = 1,
    METHOD_FLAGS = 2,
    METHOD_WORDS = 4,
    METHOD_ALL_FLAGS = 0x3ff,
};

enum { /* PyModuleDef */
    MODULE_TYPE = -4,
    MODULE_DOC = 1,
    MODULE_SIZE = 2,
    MODULE_METHODS = 3,
    MODULE_SLOTS = 4,
};

enum { /* PyTypeObject */
    TYPE_HEADER_WORDS = 3,
    TYPE_TYPE = -2,
    TYPE_LENGTH = -1,
    TYPE_SIZE = 1,
    TYPE_ITEM_SIZE = 2,
    TYPE_VECTORCALL_OFFSET = 4,
    TYPE_AS_ASYNC = 7,
    TYPE_CALL = 13,
    TYPE_FLAGS = 18,
    TYPE_NEXT = 25,
    TYPE_METHODS = 26,
    TYPE_INIT = 34,
    TYPE_NEW = 36,
    ASYNC_SEND = 3,
};

enum { /* PyType_Spec and PyType_Slot; from 3.15 also PySlot, whose flags follow a shorter id */
    SPEC_SIZES = 1,
    SPEC_SLOTS = 3,
    SLOT_VALUE = 1,
    SLOT_WORDS = 2,
    SLOT_TYPE_METHODS = 64,
    SLOT_TYPE_NAME = 95,
    SLOT_MODULE_NAME = 100,
    SLOT_MODULE_METHODS = 103,
    SLOT_ALL_FLAGS = 7,
};

/* The ways to call a type or its objects. */
static const struct {
    const char *name;
    int field;
    uint32_t slot;
} specials[] = {
    {"__call__", TYPE_CALL, 50},
    {"__next__", TYPE_NEXT, 63},
    {"__init__", TYPE_INIT, 60},
    {"__new__", TYPE_NEW, 65},
};

struct finder {
    const struct static_data *data;
    table_entries *out;
    size_t steps;
    int status;
};

static uint64_t place_of(uint64_t address, int field)
{
    return address + field * WORD_SIZE;
}

static uint64_t field_of(const struct static_data *data, uint64_t address, int field)
{
    return static_data_word(data, place_of(address, field));
}

static bool take_step(struct finder *finder)
{
    return finder->status == 0 && ++finder->steps <= MAX_STEPS;
}

static void add_entry(struct finder *finder, uint64_t place, const char *owner, const char *name)
{
    if (take_step(finder) && static_data_word(finder->data, place))
        finder->status = array_add(finder->out, (struct table_entry){place, owner, name});
}

static void add_methods(struct finder *finder, uint64_t method, const char *owner)
{
    for (; take_step(finder); method = place_of(method, METHOD_WORDS)) {
        const char *name = static_data_name(finder->data, field_of(finder->data, method, 0));
        uint64_t flags = field_of(finder->data, method, METHOD_FLAGS);

        if (!name || !flags || flags > METHOD_ALL_FLAGS)
            return;
        add_entry(finder, place_of(method, METHOD_FUNCTION), owner, name);
    }
}

/* The language's own types have no module. Calling a function or a class passes through theirs. */
static void add_special(struct finder *finder, uint64_t place, const char *type, const char *name)
{
    if (strchr(type, '.'))
        add_entry(finder, place, type, name);
}

static bool is_null_or_data(const struct static_data *data, uint64_t pointer)
{
    return !pointer || static_data_has(data, pointer);
}

/* An object's count of references is just before its type, or a word further if free-threaded. */
static bool is_counted(const struct static_data *data, uint64_t address, int type_field)
{
    return field_of(data, address, type_field - 1) || field_of(data, address, type_field - 2);
}

static bool is_module(const struct static_data *data, uint64_t address)
{
    for (int field = MODULE_TYPE; field < 0; field++)
        if (field_of(data, address, field))
            return false;
    return is_counted(data, address, MODULE_TYPE) &&
           is_null_or_data(data, field_of(data, address, MODULE_DOC)) &&
           field_of(data, address, MODULE_SIZE) + 1 < MAX_OBJECT_SIZE &&
           is_null_or_data(data, field_of(data, address, MODULE_SLOTS));
}

static bool is_type(const struct static_data *data, uint64_t address)
{
    uint64_t size = field_of(data, address, TYPE_SIZE), flags = field_of(data, address, TYPE_FLAGS);

    return !field_of(data, address, TYPE_LENGTH) && is_counted(data, address, TYPE_TYPE) &&
           (size || flags) && size < MAX_OBJECT_SIZE && flags <= UINT32_MAX &&
           field_of(data, address, TYPE_ITEM_SIZE) <= UINT8_MAX &&
           field_of(data, address, TYPE_VECTORCALL_OFFSET) <= size;
}

static void add_type(struct finder *finder, uint64_t address, const char *name)
{
    add_methods(finder, field_of(finder->data, address, TYPE_METHODS), name);
    for (size_t i = 0; i < COUNT_OF(specials); i++)
        add_special(finder, place_of(address, specials[i].field), name, specials[i].name);
}

/* 0 at the end of the slots, and for what isn't one. */
static uint32_t slot_id(const struct static_data *data, uint64_t slot)
{
    uint64_t word = field_of(data, slot, 0);

    return word >> 16 <= SLOT_ALL_FLAGS && (uint16_t)word <= MAX_SLOT_ID ? (uint16_t)word : 0;
}

static bool is_spec(const struct static_data *data, uint64_t address)
{
    uint64_t sizes = field_of(data, address, SPEC_SIZES);

    /* A negative size is what the type adds to its base's. */
    return labs((int32_t)sizes) < MAX_OBJECT_SIZE && sizes >> 32 <= UINT8_MAX &&
           slot_id(data, field_of(data, address, SPEC_SLOTS));
}

static void add_slots(struct finder *finder, uint64_t slot, const char *name)
{
    for (uint32_t id; (id = slot_id(finder->data, slot)) && take_step(finder);
         slot = place_of(slot, SLOT_WORDS)) {
        if (id == SLOT_TYPE_METHODS || id == SLOT_MODULE_METHODS)
            add_methods(finder, field_of(finder->data, slot, SLOT_VALUE), name);
        for (size_t i = 0; i < COUNT_OF(specials); i++)
            if (id == specials[i].slot)
                add_special(finder, place_of(slot, SLOT_VALUE), name, specials[i].name);
    }
}

static void add_definition(struct finder *finder, uint64_t address, const char *name)
{
    const struct static_data *data = finder->data;
    uint64_t slot = place_of(address, -SLOT_VALUE);

    /* Where slots begin isn't marked, but the name is all but always before the functions. */
    if (slot_id(data, slot) == SLOT_TYPE_NAME || slot_id(data, slot) == SLOT_MODULE_NAME)
        add_slots(finder, slot, name);
    else if (is_module(data, address) &&
             static_data_has(data, field_of(data, address, MODULE_METHODS)))
        add_methods(finder, field_of(data, address, MODULE_METHODS),
                    strcmp(name, "builtins") == 0 ? "" : name);
    else if (is_spec(data, address))
        add_slots(finder, field_of(data, address, SPEC_SLOTS), name);
    else if (is_type(data, address))
        add_type(finder, address, name);
}

int method_tables_find(const struct static_data *data, table_entries *out)
{
    struct finder finder = {.data = data, .out = out};

    array_each (region, &data->regions)
        for (uint64_t offset = 0; region->has_pointers && offset < region->size;
             offset += WORD_SIZE) {
            uint64_t address = region->address + offset;
            const char *name = static_data_name(data, static_data_word(data, address));

            if (name)
                add_definition(&finder, address, name);
        }
    return finder.status;
}

uint64_t method_tables_next(const struct static_data *data, uint64_t type)
{
    return field_of(data, type, TYPE_HEADER_WORDS + TYPE_NEXT);
}

uint64_t method_tables_send(const struct static_data *data, uint64_t type)
{
    return field_of(data, field_of(data, type, TYPE_HEADER_WORDS + TYPE_AS_ASYNC), ASYNC_SEND);
}
