/*
 * Tells apart static functions of one name without debug information. A symbol table lists each
 * source file's local symbols after a symbol that names the file.
 */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "symbols/object.h"
#include "symbols/ranges.h"

struct local_function {
    uint64_t start;
    uint32_t name, file; /* an offset in the strings, and an index of the files */
};

/* A zeroed one is empty. The first three are the symbol table's, and are set before any search. */
struct statics {
    const struct object *object;
    const Elf64_Shdr *strings;
    const struct ranges *functions; /* all of them; values are offsets in the strings */

    ARRAY(uint32_t) files; /* offsets in the strings */
    ARRAY(struct local_function) locals;
    struct map verdicts; /* a clone's start to whether it is of a static function */
    struct map ordinals; /* a file's index to its place among the files of its name */
};

/* Takes the table's file symbols and sized functions, in its order. Returns 0 or -ENOMEM. */
int statics_add(struct statics *statics, const Elf64_Sym *symbol);
void statics_sort(struct statics *statics);
void statics_free(struct statics *statics);

/*
 * Writes what sets the function apart from others of its name: "util.c", or "util.c #2" for the
 * second file of that name. It is "" for a global function and its clones. Returns 0 or -ENOMEM.
 */
int statics_unit(struct statics *statics, const struct range *function, const char *name,
                 char unit[TEXT_MAX]);

size_t statics_memory(const struct statics *statics);
