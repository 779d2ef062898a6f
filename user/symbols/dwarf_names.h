/* The full name of a function that DWARF describes, spelled as its symbol would be. */
#pragma once

#include "symbols/names.h"

#include <elfutils/libdw.h>

/* Writes "" if it has none. With `qualify`, namespaces and classes are looked for. */
void dwarf_function_name(Dwarf_Die *function, bool qualify, char name[TEXT_MAX],
                         char signature[TEXT_MAX]);
