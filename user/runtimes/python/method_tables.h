/*
 * Finds the definitions of modules and types in a file's data, by their shape, and lists the C
 * functions that they give names to.
 */
#pragma once

#include "python/static_data.h"

struct table_entry {
    uint64_t place;    /* of the pointer to its function */
    const char *owner; /* a module or a type; "" for Python's built-in functions */
    const char *name;
};

typedef ARRAY(struct table_entry) table_entries;

/* Appends entries, whose text is static or borrowed from `data`. Returns 0 or -ENOMEM. */
int method_tables_find(const struct static_data *data, table_entries *out);

/* For the static type at `type`, up to 3.12: the functions that resume its objects, or 0. */
uint64_t method_tables_next(const struct static_data *data, uint64_t type);
uint64_t method_tables_send(const struct static_data *data, uint64_t type);
