/* The variables in an ELF symbol table. Few are asked for, so it is searched where it lies. */
#pragma once

#include "base/text.h"
#include "symbols/object.h"

/* Whether a place, as symbols_name_variable() has it, is in the file's writable memory. */
bool variable_address(const struct object *file, uint64_t code_offset, uint64_t distance,
                      uint64_t *address);

/* Whether the table of `type` has a variable that holds the address. */
bool variable_name(const struct object *file, uint32_t type, uint64_t address, char name[TEXT_MAX]);
