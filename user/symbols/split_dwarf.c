#include "symbols/split_dwarf.h"

#include "base/macros.h"

#include <dwarf.h>
#include <errno.h>

/* A unit that is being looked for. */
struct split_search {
    const struct dwarf_image *skeletons;
    Dwarf_Die *skeleton;
    uint64_t id;
    struct split_unit *found;
    int error;
};

DEFINE_CLEANUP(struct split_unit, split_unit_free)
DEFINE_CLEANUP(struct dwarf_image, dwarf_image_free)

void split_files_free(struct split_files *files)
{
    dwarf_image_free(TAKE(files->package_image));
    object_free(TAKE(files->package));
}

void split_unit_free(struct split_unit *unit)
{
    if (!unit)
        return;
    dwarf_end(unit->dwarf);
    dwarf_image_free(unit->image);
    object_free(unit->file);
    free(unit);
}

/* DWARF 5 has attributes of its own for what GNU had added to DWARF 4. */
static Dwarf_Attribute *either(Dwarf_Die *die, unsigned name, unsigned old_name,
                               Dwarf_Attribute *value)
{
    return dwarf_attr(die, name, value) ?: dwarf_attr(die, old_name, value);
}

static uint64_t offset_in(Dwarf_Attribute *attribute)
{
    Dwarf_Word offset;

    return dwarf_formudata(attribute, &offset) == 0 ? offset : 0;
}

static uint64_t id_of(Dwarf_CU *unit)
{
    uint64_t id = 0;

    dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

static uint64_t number_at(struct cursor table, uint64_t index, size_t size)
{
    cursor_skip(&table, index * size);
    return cursor_fixed(&table, size);
}

/* Narrows the slices to one unit's, by a package's index: DWARF 5, section 7.3.5.3. */
static bool narrow_to_unit(struct cursor index, uint64_t id, struct dwarf_slice *slices)
{
    uint64_t version = cursor_fixed(&index, 4), columns = cursor_fixed(&index, 4);
    uint64_t units = cursor_fixed(&index, 4), slots = cursor_fixed(&index, 4), row = 0;

    if (columns > DW_SECT_RNGLISTS)
        return false;

    struct cursor ids = cursor_take(&index, 8 * slots), rows = cursor_take(&index, 4 * slots);
    struct cursor kinds = cursor_take(&index, 4 * columns);
    struct cursor offsets = cursor_take(&index, 4 * columns * units);
    struct cursor sizes = cursor_take(&index, 4 * columns * units);
    for (uint64_t tries = 0; !index.failed && tries < slots; tries++) {
        uint64_t slot = (id + tries * (id >> 32 | 1)) & (slots - 1);

        if (number_at(ids, slot, 8) == id)
            row = number_at(rows, slot, 4);
        if (row || !number_at(rows, slot, 4))
            break;
    }
    for (uint64_t column = 0; row && column < columns; column++) {
        uint64_t kind = number_at(kinds, column, 4), cell = (row - 1) * columns + column;
        struct dwarf_slice *slice = kind == DW_SECT_INFO          ? &slices[DWARF_INFO]
                                    : kind == DW_SECT_ABBREV      ? &slices[DWARF_ABBREV]
                                    : kind == DW_SECT_STR_OFFSETS ? &slices[DWARF_STR_OFFSETS]
                                    : kind == DW_SECT_RNGLISTS && version >= 5
                                        ? &slices[DWARF_RNGLISTS]
                                        : NULL;
        if (slice)
            *slice = (struct dwarf_slice){slice->from, number_at(offsets, cell, 4),
                                          number_at(sizes, cell, 4)};
    }
    return row != 0;
}

/* Sets `found` if the image, of a .dwo or a .dwp file, has the unit. */
static int take_unit(struct split_search *search, const struct dwarf_image *image)
{
    struct dwarf_slice slices[DWARF_SECTION_COUNT] = {0};
    struct cursor index = dwarf_image_section(image, DWARF_CU_INDEX);
    Dwarf_Attribute value;

    slices[DWARF_INFO] = slices[DWARF_ABBREV] = slices[DWARF_STR] = slices[DWARF_STR_OFFSETS] =
        slices[DWARF_RNGLISTS] = (struct dwarf_slice){image, 0, UINT64_MAX};
    slices[DWARF_ADDR] = (struct dwarf_slice){
        search->skeletons,
        offset_in(either(search->skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &value)),
        UINT64_MAX};
    slices[DWARF_RANGES] = (struct dwarf_slice){
        search->skeletons, offset_in(dwarf_attr(search->skeleton, DW_AT_GNU_ranges_base, &value)),
        UINT64_MAX};
    if (index.at < index.end && !narrow_to_unit(index, search->id, slices))
        return 0;

    CLEANUP(split_unit_free_p) struct split_unit *unit = calloc(1, sizeof(*unit));
    int err = unit ? dwarf_image_join(slices, &unit->image) : -ENOMEM;
    if (err < 0)
        return err;
    unit->dwarf = dwarf_begin_elf(dwarf_image_elf(unit->image), DWARF_C_READ, NULL);
    if (dwarf_lowpc(search->skeleton, &unit->base) != 0)
        unit->base = 0;
    for (Dwarf_CU *cursor = NULL;
         dwarf_get_units(unit->dwarf, cursor, &cursor, NULL, NULL, &unit->entry, NULL) == 0;) {
        if (unit->entry.addr && id_of(cursor) == search->id) {
            search->found = TAKE(unit);
            break;
        }
    }
    return 0;
}

static bool has_unit(const struct object *file, void *context)
{
    CLEANUP(dwarf_image_free_p) struct dwarf_image *image = NULL;
    struct split_search *search = context;
    int err = dwarf_image_new(file, DWARF_SPLIT, &image) ?: take_unit(search, image);

    if (err < 0)
        search->error = err;
    return search->found != NULL;
}

int split_unit_open(struct split_files *files, Dwarf_Die *skeleton, struct split_unit **out)
{
    Dwarf_Attribute value;
    const char *name =
        dwarf_formstring(either(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &value));
    struct split_search search = {files->skeletons, skeleton, id_of(skeleton->cu), NULL, -ENODATA};
    int err = 0;

    *out = NULL;
    if (!name)
        return 0;
    if (!files->tried_package &&
        (files->package = debug_file_find_package(files->binary_path, files->debug_path)))
        err = dwarf_image_new(files->package, DWARF_SPLIT, &files->package_image);
    files->tried_package = true;
    if (files->package_image)
        err = take_unit(&search, files->package_image);
    if (!search.found) {
        const char *directory = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &value));
        struct object *file =
            debug_file_find_unit(files->binary_path, directory ?: "", name, has_unit, &search);

        if (!search.found)
            return err ?: search.error;
        search.found->file = file;
    }
    *out = search.found;
    return 0;
}

bool split_unit_changed(struct split_files *files, struct split_unit *unit)
{
    return object_changed(unit->file ?: files->package);
}

/* Where the list with this index starts, by the table after the section's header. */
static ptrdiff_t find_list(const struct split_unit *unit, uint64_t index)
{
    struct cursor lists = dwarf_image_section(unit->image, DWARF_RNGLISTS);
    size_t size = number_at(lists, 0, 4) == UINT32_MAX ? 8 : 4, header = size == 8 ? 20 : 12;

    cursor_skip(&lists, header);
    return (ptrdiff_t)((header + number_at(lists, index, size)) & INT32_MAX);
}

/* Lists count from an address that the skeleton has. libdw, which can't see that, takes 0. */
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t next,
                            Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end)
{
    Dwarf_Attribute list;
    Dwarf_Half version = 0;

    if (next != 0 || !dwarf_attr(die, DW_AT_ranges, &list))
        return dwarf_ranges(die, next, base, start, end);
    dwarf_cu_info(die->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
    *base = unit->base;
    if (version >= 5)
        next = dwarf_whatform(&list) == DW_FORM_rnglistx ? find_list(unit, offset_in(&list))
                                                         : (ptrdiff_t)offset_in(&list);
    next = dwarf_ranges(die, next, base, start, end);
    /* Before DWARF 5 a list may start at 0, where libdw can't be sent, but all are relative. */
    if (version < 5 && next > 0 && *base == 0) {
        *base = unit->base;
        *start += unit->base;
        *end += unit->base;
    }
    return next;
}
