/* Turns a linker's name for a function into the one that its programmer would use. */
#pragma once

#include "base/text.h"

#include <stdbool.h>
#include <string.h>

static inline bool name_is_mangled(const char *name)
{
    return text_starts_with(name, "_Z") || text_starts_with(name, "_R");
}

/* Cuts off a version ("@GLIBC_2.34") and the marks of a compiler's clones (".isra.0", ".cold"). */
void name_strip_suffixes(char *name);

/*
 * If `suffix` starts with the mark that a compiler adds to keep static functions of one name apart
 * (".lto_priv.1"), the mark's length; otherwise 0.
 */
size_t name_unique_mark(const char *suffix);

/* Whether a mangled name is that of a static C++ function, or of one in an anonymous namespace. */
bool name_has_internal_linkage(const char *name);

/* Whether `name` is the better of two aliases. Only their spelling counts, as linkers differ. */
bool name_is_better(const char *name, const char *other);

/*
 * A short name can take exponential time to demangle, and libiberty can't be told to stop. If this
 * is set, it is called before and after each attempt. False beforehand leaves the name mangled.
 */
extern bool (*name_guard)(bool starting);

/*
 * Strips suffixes and demangles C++, Rust and OCaml, in place, without parameters or hashes. An
 * OpenMP region keeps its mark. A name that can't be demangled stays as it is. `signature`, unless
 * it is NULL, gets what sets a function apart from its overloads, as in "(int) const"; or "".
 */
void name_demangle(char name[TEXT_MAX], char *signature);
