/* Reads Python objects in a walk, as in process/probe.h: their kinds, attributes and text. */
#pragma once

#include "process/probe.h"
#include "python/records.h"

#define WORD sizeof(uint64_t)
#define PYTHON_KNOWN_TYPES 64
#define PYTHON_SHORT_TEXT 64
#define PYTHON_MAX_TASK_SIZE 320

/* A subclass is of its base's kind. */
enum python_kind {
    KIND_UNREADABLE,
    KIND_OTHER,
    KIND_TASK,
    KIND_FUTURE,
    KIND_GATHERING, /* the future of several tasks */
    KIND_COROUTINE, /* these two have frames */
    KIND_GENERATOR,
    KIND_WRAPPER, /* its first field is one of those, or for a wake-up in 3.9, a task */
    KIND_BUILTIN,
    KIND_FUNCTION,
    KIND_METHOD,
    KIND_PARTIAL,
    KIND_TEXT,
    KIND_SET,
    KIND_FRAME,
    KIND_GREENLET,
};

/* What is kept of a process between walks. The rest starts zeroed. */
struct python_heap {
    const struct python_process *process;
    struct probe *probe;
    struct python_known_type {
        uint64_t address;
        enum python_kind kind;
    } types[PYTHON_KNOWN_TYPES];
    uint32_t task_size; /* of asyncio's own type, once one has been met */
};

/* An object's first bytes. */
struct python_object {
    uint64_t address;
    enum python_kind kind;
    size_t header; /* its size */
    uint8_t bytes[640];
};

/* What can't be read is zeroes. */
enum python_kind python_read(struct python_heap *heap, uint64_t address, size_t size,
                             struct python_object *out);
enum python_kind python_kind_of_type(struct python_heap *heap, uint64_t type);
enum python_kind python_kind_at(struct python_heap *heap, uint64_t address);

/* The word at an offset, or 0 past the copy's end. */
uint64_t python_word(const struct python_object *object, size_t offset);

/* Counted in words from the end of the header. */
static inline uint64_t python_field(const struct python_object *object, size_t index)
{
    return python_word(object, object->header + index * WORD);
}

/* The start of a str, with '?' for what is past ASCII; "" for anything else. */
char *python_text(struct python_heap *heap, uint64_t address, char out[PYTHON_SHORT_TEXT]);

/* Where a search of a dict that only grows can go on from. */
struct python_bookmark {
    uint64_t keys, searched;
};

/* These return the value's address, or 0. `bookmark` may be NULL. */
uint64_t python_item(struct python_heap *heap, uint64_t dict, const char *key,
                     struct python_bookmark *bookmark);
uint64_t python_attribute(struct python_heap *heap, uint64_t object, const char *name);

/* The main interpreter, and the dict of one of its modules; or 0. */
uint64_t python_main_interpreter(struct python_heap *heap);
uint64_t python_module(struct python_heap *heap, const char *name,
                       struct python_bookmark *bookmark);

/* Copies the first of a tuple's or a list's items, and returns how many that was. */
size_t python_items(struct python_heap *heap, uint64_t sequence, bool is_list, uint64_t *out,
                    size_t most);
