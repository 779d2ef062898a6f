#include "symbols/debug_info.h"

#include "base/map.h"
#include "symbols/dwarf_image.h"
#include "symbols/dwarf_names.h"
#include "symbols/line_table.h"
#include "symbols/ranges.h"
#include "symbols/split_dwarf.h"

#include <dwarf.h>
#include <errno.h>
#include <string.h>

#define MAX_NESTING 256
#define MAX_UNITS (1 << 17)
#define MAX_RANGES (1 << 20)
/* Entries and ranges looked at for one address. */
#define MAX_STEPS (8 << 20)

/* libdw frees nothing that it has parsed, so it is started afresh when that passes this size. */
#define MAX_PARSED (80 << 20)
#define PARSED_PER_UNIT 1200
#define PARSED_PER_USED_UNIT (16 << 10)
#define PARSED_PER_SPLIT_UNIT (128 << 10)

/* Mapped pages count as the parser's memory, so they are given back as it goes. */
#define RELEASE_BYTES (16 << 20)
#define MAPPED_PER_LOOKUP (256 << 10)

struct used_unit {
    struct ranges functions;  /* values are offsets of entries */
    struct split_unit *split; /* if it is a skeleton whose rest was found */
};

struct debug_info {
    struct dwarf_image *image, *shared_image;
    Dwarf *dwarf, *shared;

    struct ranges listed;   /* units' code by .debug_aranges; values are offsets of entries */
    struct ranges unlisted; /* the same, from the units that .debug_aranges leaves out */
    bool has_unlisted;
    int lines_error, split_error;
    struct map used;        /* a unit's offset -> struct used_unit */
    struct map line_tables; /* a libdw unit -> struct line_table *, NULL if it has none */

    char *path;
    struct split_files split_files;
    const struct split_unit *split; /* of the address that is being described, or NULL */
    Dwarf_CU *skeleton;             /* and what stands for that in the binary */

    Dwarf_CU *last_unit; /* how far libdw has read the units' headers */
    Dwarf_Off last_offset;
    size_t unit_count, parsed, mapped;
    long steps_left;
};

DEFINE_CLEANUP(struct debug_info, debug_info_free)

void debug_info_rest(struct debug_info *info)
{
    if (!info || info->mapped == 0)
        return;
    dwarf_image_release(info->image);
    dwarf_image_release(info->shared_image);
    map_each (struct used_unit, unit, &info->used)
        dwarf_image_release(unit->split ? unit->split->image : NULL);
    info->mapped = 0;
}

static void count_mapped(struct debug_info *info, size_t size)
{
    info->mapped += size;
    if (info->mapped >= RELEASE_BYTES)
        debug_info_rest(info);
}

static void stop_libdw(struct debug_info *info)
{
    map_each (struct used_unit, unit, &info->used) {
        ranges_free(&unit->functions);
        split_unit_free(unit->split);
    }
    map_free(&info->used);
    map_each (struct line_table *, table, &info->line_tables)
        line_table_free(*table);
    map_free(&info->line_tables);
    dwarf_end(TAKE(info->dwarf));
    dwarf_end(TAKE(info->shared));
    info->last_unit = NULL;
    info->last_offset = info->unit_count = info->parsed = 0;
}

void debug_info_forget(struct debug_info *info)
{
    if (info)
        stop_libdw(info);
}

static int restart_libdw(struct debug_info *info)
{
    stop_libdw(info);
    info->dwarf = dwarf_begin_elf(dwarf_image_elf(info->image), DWARF_C_READ, NULL);
    if (!info->dwarf)
        return -EBADMSG;
    if (info->shared_image)
        info->shared = dwarf_begin_elf(dwarf_image_elf(info->shared_image), DWARF_C_READ, NULL);
    if (info->shared)
        dwarf_setalt(info->dwarf, info->shared);
    return 0;
}

/* Linkers move the code that they discard to address 0 or 1. */
static int add_range(struct ranges *ranges, Dwarf_Addr start, Dwarf_Addr end, Dwarf_Off entry)
{
    if (start <= 1 || end <= start)
        return 0;
    return ranges->all.len < MAX_RANGES ? ranges_add(ranges, start, end - start, entry) : -EFBIG;
}

static ptrdiff_t next_range(const struct debug_info *info, Dwarf_Die *die, ptrdiff_t next,
                            Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end)
{
    return info->split ? split_unit_ranges(info->split, die, next, base, start, end)
                       : dwarf_ranges(die, next, base, start, end);
}

static int add_ranges_of(struct debug_info *info, Dwarf_Die *die, struct ranges *ranges)
{
    Dwarf_Addr base, start, end;
    ptrdiff_t next = 0;
    int err = 0;

    while (err == 0 && info->steps_left-- > 0 &&
           (next = next_range(info, die, next, &base, &start, &end)) > 0)
        err = add_range(ranges, start, end, dwarf_dieoffset(die));
    return err;
}

static int read_listed_units(struct debug_info *info)
{
    Dwarf_Aranges *table;
    size_t count;
    int err = 0;

    if (dwarf_getaranges(info->dwarf, &table, &count) != 0)
        return 0;
    for (size_t i = 0; err == 0 && i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off unit;

        if (dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &size, &unit) == 0)
            err = add_range(&info->listed, start, start + size, unit);
    }
    ranges_sort(&info->listed);
    return err;
}

int debug_info_open(const struct object *file, const struct object *shared, const char *path,
                    const char *binary_path, struct debug_info **out)
{
    CLEANUP(debug_info_free_p) struct debug_info *info = calloc(1, sizeof(*info));
    const Elf64_Shdr *aranges = object_section(file, ".debug_aranges");
    int err;

    if (!info)
        return -ENOMEM;
    info->used = MAP_OF(uint32_t, struct used_unit);
    info->line_tables = MAP_OF(Dwarf_CU *, struct line_table *);
    info->path = strdup(path);
    err = info->path ? dwarf_image_new(file, DWARF_PLAIN, &info->image) : -ENOMEM;
    info->split_files = (struct split_files){
        .binary_path = binary_path, .debug_path = info->path, .skeletons = info->image};
    if (err == 0 && shared)
        err = dwarf_image_new(shared, DWARF_PLAIN, &info->shared_image);
    if (err == 0)
        err = restart_libdw(info);
    if (err == 0 && aranges && aranges->sh_size <= MAX_RANGES * sizeof(struct range))
        err = read_listed_units(info);
    if (err < 0)
        return err;
    stop_libdw(info);
    *out = TAKE(info);
    return 0;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    stop_libdw(info);
    split_files_free(&info->split_files);
    free(info->path);
    dwarf_image_free(info->image);
    dwarf_image_free(info->shared_image);
    ranges_free(&info->listed);
    ranges_free(&info->unlisted);
    free(info);
}

/* Asking for a unit's "subdie" would make libdw open the .dwo file that the unit names. */
static int next_unit(struct debug_info *info, Dwarf_CU **cursor, Dwarf_Die *unit)
{
    int status = dwarf_get_units(info->dwarf, *cursor, cursor, NULL, NULL, unit, NULL);

    if (status != 0)
        return status > 0 ? 0 : -EBADMSG;
    if (!unit->addr)
        return -EBADMSG;
    if (dwarf_dieoffset(unit) > info->last_offset) {
        count_mapped(info, dwarf_dieoffset(unit) - info->last_offset);
        info->last_offset = dwarf_dieoffset(unit);
        info->last_unit = *cursor;
        info->unit_count++;
    }
    return info->unit_count <= MAX_UNITS ? 1 : -EFBIG;
}

/* Clang writes no .debug_aranges, and one binary may hold code from several compilers. */
static int read_unlisted_units(struct debug_info *info)
{
    CLEANUP(map_free) struct map listed = MAP_OF(uint32_t, bool);
    Dwarf_CU *cursor = NULL;
    Dwarf_Die unit;
    int status;

    info->has_unlisted = true;
    array_each (range, &info->listed.all)
        if (!map_put(&listed, &range->value, NULL))
            return -ENOMEM;
    while ((status = next_unit(info, &cursor, &unit)) > 0) {
        if (map_get(&listed, &(uint32_t){dwarf_dieoffset(&unit)}))
            continue;
        status = add_ranges_of(info, &unit, &info->unlisted);
        if (status < 0)
            break;
    }
    ranges_sort(&info->unlisted);
    return status;
}

/* Returns 1 if a unit holds the address. */
static int find_unit(struct debug_info *info, uint64_t address, Dwarf_Die *unit)
{
    const struct range *range = ranges_find(&info->listed, address);
    int status = !range && !info->has_unlisted ? read_unlisted_units(info) : 0;

    if (!range)
        range = ranges_find(&info->unlisted, address);
    if (status < 0 || !range)
        return status;
    /* libdw would read all the headers before it in one go, mapping most of the file. */
    for (Dwarf_CU *cursor = info->last_unit; info->last_offset < range->value;) {
        status = next_unit(info, &cursor, unit);
        if (status <= 0)
            return status < 0 ? status : -EBADMSG;
    }
    return dwarf_offdie(info->dwarf, range->value, unit) ? 1 : -EBADMSG;
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type ||
           tag == DW_TAG_class_type || tag == DW_TAG_union_type || tag == DW_TAG_subprogram ||
           tag == DW_TAG_enumeration_type || tag == DW_TAG_lexical_block;
}

static int index_functions(struct debug_info *info, Dwarf_Die *scope, int depth,
                           struct ranges *functions)
{
    Dwarf_Die die;
    int status, err = 0;

    if (depth > MAX_NESTING)
        return 0;
    for (status = dwarf_child(scope, &die); status == 0 && err == 0;) {
        Dwarf_Off offset = dwarf_dieoffset(&die);
        int tag = dwarf_tag(&die);

        if (info->steps_left-- <= 0)
            return -EFBIG;
        if (tag == DW_TAG_subprogram)
            err = add_ranges_of(info, &die, functions);
        if (err == 0 && may_hold_functions(tag))
            err = index_functions(info, &die, depth + 1, functions);
        status = dwarf_siblingof(&die, &die);
        if (status == 0 && depth == 0)
            count_mapped(info, dwarf_dieoffset(&die) - offset);
    }
    return status < 0 ? -EBADMSG : err;
}

/* Returns 1 if a function holds the address. */
static int find_function(struct debug_info *info, Dwarf_Die *unit, uint64_t address, Dwarf_Die *out)
{
    bool added;
    struct used_unit *used = map_put(&info->used, &(uint32_t){dwarf_dieoffset(unit)}, &added);

    if (!used)
        return -ENOMEM;
    if (added)
        info->split_error =
            split_unit_open(&info->split_files, unit, &used->split) ?: info->split_error;
    if (used->split && split_unit_changed(&info->split_files, used->split))
        return -ESTALE;
    info->split = used->split;
    info->skeleton = unit->cu;
    if (added) {
        int err =
            index_functions(info, used->split ? &used->split->entry : unit, 0, &used->functions);

        if (err < 0)
            return err;
        ranges_sort(&used->functions);
        info->parsed += (used->split ? PARSED_PER_SPLIT_UNIT : PARSED_PER_USED_UNIT) +
                        used->functions.all.cap * sizeof(struct range);
    }

    const struct range *range = ranges_find(&used->functions, address);
    return range && dwarf_offdie(used->split ? used->split->dwarf : info->dwarf, range->value, out);
}

static bool holds_address(struct debug_info *info, Dwarf_Die *die, uint64_t address)
{
    Dwarf_Addr base, start, end;
    ptrdiff_t next = 0;

    while (info->steps_left-- > 0 && (next = next_range(info, die, next, &base, &start, &end)) > 0)
        if (address >= start && address < end)
            return true;
    return false;
}

/* Finds the inlined call directly inside `scope` that holds the address. */
static bool find_inlined(struct debug_info *info, Dwarf_Die *scope, uint64_t address, int depth,
                         Dwarf_Die *out)
{
    Dwarf_Die die;

    if (depth > MAX_NESTING || dwarf_child(scope, &die) != 0)
        return false;
    do {
        int tag = dwarf_tag(&die);

        if (tag == DW_TAG_inlined_subroutine && holds_address(info, &die, address)) {
            *out = die;
            return true;
        }
        /* A block's own ranges don't always cover its children's. */
        if ((tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
            find_inlined(info, &die, address, depth + 1, out))
            return true;
    } while (info->steps_left-- > 0 && dwarf_siblingof(&die, &die) == 0);
    return false;
}

static void note_lines_error(struct debug_info *info, int status)
{
    if (status < 0)
        info->lines_error = status;
}

static struct line_table *lines_of(struct debug_info *info, Dwarf_CU *unit)
{
    bool added, is_shared = dwarf_cu_getdwarf(unit) != info->dwarf;
    struct line_table **table = map_put(&info->line_tables, &unit, &added);
    Dwarf_Attribute value;
    Dwarf_Word offset;
    Dwarf_Die die;

    if (!table) {
        note_lines_error(info, -ENOMEM);
        return NULL;
    }
    if (!added || (is_shared && !info->shared_image) ||
        !dwarf_cu_die(unit, &die, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_formudata(dwarf_attr(&die, DW_AT_stmt_list, &value), &offset) != 0)
        return *table;

    const char *directory = dwarf_formstring(dwarf_attr(&die, DW_AT_comp_dir, &value));
    note_lines_error(info, line_table_new(is_shared ? info->shared_image : info->image, offset,
                                          directory, table));
    info->parsed += *table ? line_table_memory(*table) : 0;
    return *table;
}

static uint32_t number_of(Dwarf_Attribute *attribute)
{
    Dwarf_Word number;

    return dwarf_formudata(attribute, &number) == 0 && number <= INT32_MAX ? number : 0;
}

/* Gives a frame the file that an attribute, which may be NULL, names; unless it has one. */
static void offer_file(struct debug_info *info, Dwarf_Attribute *attribute, char path[TEXT_MAX])
{
    const struct line_table *table;
    Dwarf_Word index;

    if (!path[0] && dwarf_formudata(attribute, &index) == 0 &&
        (table = lines_of(info, info->split ? info->skeleton : attribute->cu)))
        line_table_file(table, index, path);
}

static bool has_scopes(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);

    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
           language == DW_LANG_Rust;
}

static void describe_functions(struct debug_info *info, Dwarf_Die unit, Dwarf_Die function,
                               uint64_t address, struct answer *answer)
{
    struct symbol *frame = &answer->resolution->symbols[0];
    Dwarf_Attribute value;

    for (size_t i = 0;; i++) {
        if (!answer->names[i][0])
            dwarf_function_name(&function, has_scopes(&unit), answer->names[i],
                                answer->signatures[i]);
        if (i > 0 && !answer->names[i][0])
            frame->name = "[inlined]";
        frame->first_line = number_of(dwarf_attr_integrate(&function, DW_AT_decl_line, &value));
        offer_file(info, dwarf_attr_integrate(&function, DW_AT_decl_file, &value),
                   answer->files[i]);
        if (!find_inlined(info, &function, address, 0, &function))
            return;
        frame->line = number_of(dwarf_attr(&function, DW_AT_call_line, &value));
        offer_file(info, dwarf_attr(&function, DW_AT_call_file, &value), answer->files[i]);
        if (i + 1 == SYMBOLS_MAX_INLINES)
            return;
        frame = answer_frame(answer, i + 1);
    }
}

static void describe_line(struct debug_info *info, Dwarf_Die *unit, uint64_t address,
                          struct answer *answer)
{
    size_t innermost = answer->resolution->count - 1;
    struct symbol *frame = &answer->resolution->symbols[innermost];
    struct line_table *table = frame->line == 0 ? lines_of(info, unit->cu) : NULL;
    uint32_t file;

    if (!table)
        return;

    size_t before = line_table_memory(table);
    int status = line_table_find(table, address, &file, &frame->line);
    note_lines_error(info, status);
    if (status > 0 && !answer->files[innermost][0])
        line_table_file(table, file, answer->files[innermost]);
    if (line_table_memory(table) > before) {
        info->parsed += line_table_memory(table) - before;
        count_mapped(info, line_table_size(table));
    }
}

int debug_info_describe(struct debug_info *info, uint64_t address, struct answer *answer)
{
    int status = !info->dwarf || info->parsed > MAX_PARSED ? restart_libdw(info) : 0;
    Dwarf_Die unit, function;

    info->steps_left = MAX_STEPS;
    info->split = NULL;
    if (status == 0)
        status = find_unit(info, address, &unit);
    if (status > 0) {
        status = find_function(info, &unit, address, &function);
        if (status > 0)
            describe_functions(info, info->split ? info->split->entry : unit, function, address,
                               answer);
        if (status >= 0)
            describe_line(info, &unit, address, answer);
    }
    count_mapped(info, MAPPED_PER_LOOKUP);
    return info->steps_left <= 0 ? -EFBIG : MIN(status, 0);
}

int debug_info_lines_error(const struct debug_info *info)
{
    return info->lines_error;
}

int debug_info_split_error(const struct debug_info *info)
{
    return info->split_error;
}

size_t debug_info_memory(const struct debug_info *info)
{
    if (!info)
        return 0;
    return dwarf_image_memory(info->image) + dwarf_image_memory(info->shared_image) +
           dwarf_image_memory(info->split_files.package_image) + info->parsed +
           info->unit_count * PARSED_PER_UNIT +
           (info->listed.all.len + info->unlisted.all.len) * sizeof(struct range);
}
