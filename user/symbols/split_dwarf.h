/*
 * With -gsplit-dwarf, a binary keeps only a skeleton of each unit: its lines and addresses. The
 * functions are in a .dwo file a unit, or in one .dwp file that packs those. libdw would open the
 * first by path, which the parser can't, and Debian 12's can't read the second. So each unit's
 * pieces are joined here into an image that libdw takes for an ordinary file.
 */
#pragma once

#include "symbols/debug_files.h"
#include "symbols/dwarf_image.h"

#include <elfutils/libdw.h>

/* Where one binary's units are. Start it zeroed but for the first three, which are borrowed. */
struct split_files {
    const char *binary_path, *debug_path;
    const struct dwarf_image *skeletons;

    bool tried_package;
    struct object *package;
    struct dwarf_image *package_image;
};

struct split_unit {
    Dwarf_Die entry; /* the unit's own */

    Dwarf *dwarf;
    struct dwarf_image *image;
    struct object *file; /* NULL if it is in the package */
    Dwarf_Addr base;     /* of its lists of ranges */
};

void split_files_free(struct split_files *files);

/* Gives NULL for a unit that is no skeleton. -ENODATA if no file has it, or as dwarf_image_new().
 */
int split_unit_open(struct split_files *files, Dwarf_Die *skeleton, struct split_unit **out);
void split_unit_free(struct split_unit *unit);

/* Whether its file has been written over. */
bool split_unit_changed(struct split_files *files, struct split_unit *unit);

/* As dwarf_ranges(), for one of the unit's entries. */
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t next,
                            Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end);
