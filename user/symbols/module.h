/* All the sources of names for one ELF binary, each loaded when it is first needed. */
#pragma once

#include "symbols/answer.h"

struct module;

/* `binary` must outlive the module. NULL without memory. */
struct module *module_new(const struct binary *binary);
void module_free(struct module *module);

/* Fills an answer. Its name stays empty if none is known. */
int module_describe(struct module *module, uint64_t address, uint64_t function_start,
                    struct answer *answer);

/* As symbols_name_variable(). Returns 0 or -ENOMEM. */
int module_name_variable(struct module *module, uint64_t code_offset, uint64_t distance,
                         char name[TEXT_MAX]);

/* The first thing that went wrong, as a line for the user; or NULL. */
const char *module_trouble(const struct module *module);

/* Gives back the memory that is cheap to get again. */
void module_rest(struct module *module);

/* Gives back more: all that can be had again without unpacking or searching for a file. */
void module_forget(struct module *module);
size_t module_memory(const struct module *module);
