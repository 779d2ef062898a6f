#include "go/table.h"

#include "base/macros.h"
#include "process/cursor.h"

#include <errno.h>
#include <string.h>

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* Words of runtime.moduledata. */
enum {
    MODULE_HEADER = 0,
    MODULE_NAMES = 1,
    MODULE_TEXT = 22,
    MODULE_WORDS = 44,
};

/* The words that have moved. The magic number doesn't tell the last two rows apart. */
static const struct go_module_layout {
    bool since_1_20;
    uint8_t types, types_end, rodata, funcdata;
} module_layouts[] = {
    {false, 35, 36, 37, 38}, /* 1.18 */
    {true, 37, 38, 39, 40},  /* 1.20 */
    {true, 37, 39, 42, 43},  /* 1.27 */
};

/* The runtime is linked before the program's own packages. */
#define MAX_RUNTIME_FUNCTIONS 8192
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define FUNCDATA_WRAPPED 7
#define MAX_SCANNED_WORDS (8 << 20)
#define MAX_CANDIDATES 65536 /* pairs of words that look like the start of runtime.moduledata */
#define MAX_VALUES_SIZE (1 << 20)
#define MAX_STEP_SIZE 10 /* two 32-bit varints */

/* runtime.pcHeader. Its tables are at offsets from its own start. */
struct header {
    uint32_t magic;
    uint8_t zeroes[2], instruction_size, pointer_size;
    uint64_t function_count, file_count, text;
    uint64_t names, units, files, values, functions;
};

/* One more than there are functions marks the end. */
struct index_row {
    uint32_t entry, record;
};

/* runtime._func, as far as all versions agree. */
struct function_record {
    uint32_t entry, name, arguments, defer_return, frame_sizes, files, lines, pcdata_count, unit;
};

/* What follows it, after the first line that 1.20 added. The pcdata and funcdata come next. */
struct record_tail {
    uint8_t id, flags, padding, funcdata_count;
};

static bool read_at(const struct go_table *table, uint64_t address, void *out, size_t size)
{
    return elf_file_read_loaded(table->file, address, out, size) == size;
}

static bool read_header(struct go_table *table, uint64_t address)
{
    struct header header;

    if (!read_at(table, address, &header, sizeof(header)) || header.pointer_size != 8 ||
        (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
        header.function_count >= UINT32_MAX)
        return false;
    *table = (struct go_table){
        .file = table->file,
        .function_count = header.function_count,
        .text = header.text,
        .names = address + header.names,
        .units = address + header.units,
        .files = address + header.files,
        .values = address + header.values,
        .functions = address + header.functions,
        .instruction_size = header.instruction_size,
        .since_1_20 = header.magic == MAGIC_1_20,
    };
    return true;
}

static bool may_be_module(const struct go_table *table, const uint64_t *module)
{
    uint64_t distance = module[MODULE_NAMES] - module[MODULE_HEADER];

    return distance >= sizeof(struct header) && distance <= 2 * sizeof(struct header) &&
           elf_file_segment_at(table->file, module[MODULE_HEADER]);
}

static bool use_module(struct go_table *table, const uint64_t *module)
{
    if (!read_header(table, module[MODULE_HEADER]) || table->names != module[MODULE_NAMES])
        return false;
    /* From Go 1.26 on, the header doesn't say. */
    table->text = module[MODULE_TEXT];

    for (size_t i = 0; i < COUNT_OF(module_layouts) && !table->funcdata; i++) {
        const struct go_module_layout *layout = &module_layouts[i];

        if (layout->since_1_20 != table->since_1_20 ||
            module[layout->types_end] <= module[layout->types] ||
            !elf_file_segment_at(table->file, module[layout->types]) ||
            !elf_file_segment_at(table->file, module[layout->types_end] - 1) ||
            !elf_file_segment_at(table->file, module[layout->rodata]) ||
            !elf_file_segment_at(table->file, module[layout->funcdata]))
            continue;
        table->types = module[layout->types];
        table->types_end = module[layout->types_end];
        table->funcdata = module[layout->funcdata];
    }
    return true;
}

/* The runtime's description of the program has no symbol left, but starts with two pointers. */
static bool find_module(struct go_table *table, const Elf64_Shdr *section)
{
    size_t total = section ? MIN(section->sh_size / sizeof(uint64_t), MAX_SCANNED_WORDS) : 0;
    size_t candidates = 0;
    uint64_t words[4096];

    for (size_t first = 0; first + MODULE_WORDS <= total; first += COUNT_OF(words) - MODULE_WORDS) {
        size_t count = MIN(COUNT_OF(words), total - first);

        if (!elf_file_read(table->file, section->sh_offset + first * sizeof(*words), words,
                           count * sizeof(*words)))
            return false;
        for (size_t i = 0; i + MODULE_WORDS <= count; i++) {
            if (may_be_module(table, words + i) && candidates++ < MAX_CANDIDATES &&
                use_module(table, words + i))
                return true;
        }
    }
    return false;
}

/* Some linkers leave pointers as zeroes in the file, and have them only in sorted relocations. */
static bool find_relocated_module(struct go_table *table, const Elf64_Shdr *section)
{
    size_t total = section ? MIN(section->sh_size / sizeof(Elf64_Rela), MAX_SCANNED_WORDS) : 0;
    size_t candidates = 0;
    Elf64_Rela rows[1024];

    for (size_t first = 0; first + 1 < total; first += COUNT_OF(rows) - MODULE_WORDS) {
        size_t count = MIN(COUNT_OF(rows), total - first);

        if (!elf_file_read(table->file, section->sh_offset + first * sizeof(*rows), rows,
                           count * sizeof(*rows)))
            return false;
        for (size_t i = 0; i + 1 < count && i < COUNT_OF(rows) - MODULE_WORDS; i++) {
            uint64_t module[MODULE_WORDS] = {rows[i].r_addend, rows[i + 1].r_addend}, word;

            if (rows[i + 1].r_offset - rows[i].r_offset != sizeof(*module) ||
                !may_be_module(table, module) || candidates++ >= MAX_CANDIDATES ||
                !read_at(table, rows[i].r_offset, module, sizeof(module)))
                continue;
            for (size_t j = i; j < count && (word = (rows[j].r_offset - rows[i].r_offset) /
                                                    sizeof(*module)) < MODULE_WORDS;
                 j++)
                module[word] = rows[j].r_addend;
            if (use_module(table, module))
                return true;
        }
    }
    return false;
}

void go_table_open(struct go_table *table, const struct elf_file *file,
                   const struct elf_sections *sections)
{
    const Elf64_Shdr *own = elf_sections_find(sections, ".gopclntab")
                                ?: elf_sections_find(sections, ".data.rel.ro.gopclntab");
    const Elf64_Shdr *data =
        elf_sections_find(sections, ".go.module") ?: elf_sections_find(sections, ".noptrdata");

    *table = (struct go_table){.file = file};
    if (find_module(table, data))
        return;
    array_each (section, &sections->all)
        if (sections->are_implied && section->sh_flags & SHF_WRITE && find_module(table, section))
            return;
    if (!((data || sections->are_implied) &&
          find_relocated_module(table, elf_sections_find(sections, ".rela.dyn"))) &&
        !(own && read_header(table, own->sh_addr) && table->text))
        *table = (struct go_table){0};
}

static bool read_function(const struct go_table *table, struct index_row row,
                          struct go_function *out)
{
    uint64_t address = table->functions + row.record;
    uint32_t tree = UINT32_MAX;
    struct record_tail tail;
    struct function_record record;

    if (!read_at(table, address, &record, sizeof(record)) || record.entry != row.entry)
        return false;
    *out = (struct go_function){
        .start = table->text + record.entry,
        .name = record.name,
        .unit = record.unit,
        .frame_sizes = record.frame_sizes,
        .files = record.files,
        .lines = record.lines,
    };
    address += sizeof(record);
    if (table->since_1_20) {
        read_at(table, address, &out->first_line, sizeof(out->first_line));
        address += sizeof(out->first_line);
    }
    if (!read_at(table, address, &tail, sizeof(tail)))
        return false;
    out->flags = tail.flags;
    address += sizeof(tail);
    if (record.pcdata_count > PCDATA_INLINE_INDEX)
        read_at(table, address + sizeof(uint32_t) * PCDATA_INLINE_INDEX, &out->inline_indexes,
                sizeof(uint32_t));
    address += sizeof(uint32_t) * record.pcdata_count;
    if (tail.funcdata_count > FUNCDATA_INLINE_TREE)
        read_at(table, address + sizeof(uint32_t) * FUNCDATA_INLINE_TREE, &tree, sizeof(tree));
    out->inline_tree = table->funcdata && tree != UINT32_MAX ? table->funcdata + tree : 0;
    out->wrapped_at =
        tail.funcdata_count > FUNCDATA_WRAPPED ? address + sizeof(uint32_t) * FUNCDATA_WRAPPED : 0;
    return true;
}

uint64_t go_table_wrapped(const struct go_table *table, const struct go_function *function)
{
    uint32_t data, offset;

    return function->wrapped_at && read_at(table, function->wrapped_at, &data, sizeof(data)) &&
                   data != UINT32_MAX &&
                   read_at(table, table->funcdata + data, &offset, sizeof(offset))
               ? table->text + offset
               : function->start;
}

int go_table_find(const struct go_table *table, uint64_t address, struct go_function *out)
{
    uint64_t offset = address - table->text;
    struct index_row rows[2];

    for (uint64_t low = 0, high = table->function_count; low < high;) {
        uint64_t middle = low + (high - low) / 2;

        if (!read_at(table, table->functions + middle * sizeof(*rows), rows, sizeof(rows)))
            return -EBADMSG;
        if (offset < rows[0].entry)
            high = middle;
        else if (offset >= rows[1].entry)
            low = middle + 1;
        else
            return read_function(table, rows[0], out) ? 1 : -EBADMSG;
    }
    return 0;
}

bool go_table_search(const struct go_table *table, const char *name, uint8_t flags,
                     struct go_function *out)
{
    struct index_row rows[256];
    char found[64];

    for (size_t i = 0; i < MIN(table->function_count, MAX_RUNTIME_FUNCTIONS); i++) {
        if (i % COUNT_OF(rows) == 0 &&
            !read_at(table, table->functions + i * sizeof(*rows), rows, sizeof(rows)))
            return false;
        if (!read_function(table, rows[i % COUNT_OF(rows)], out) || (out->flags & flags) != flags)
            continue;
        go_table_name(table, out->name, found, sizeof(found));
        if (strcmp(found, name) == 0)
            return true;
    }
    return false;
}

/* A table is pairs of a change in the value, in zigzag form, and the code that it holds for. */
int32_t go_table_value(const struct go_table *table, uint32_t values, uint64_t offset)
{
    uint8_t bytes[512];
    struct cursor cursor = {.at = bytes, .end = bytes};
    uint32_t value = UINT32_MAX;

    for (uint64_t end = 0, used = 0; values && used < MAX_VALUES_SIZE;) {
        if (cursor.end - cursor.at < MAX_STEP_SIZE) {
            cursor.at = bytes;
            cursor.end = bytes + elf_file_read_loaded(table->file, table->values + values + used,
                                                      bytes, sizeof(bytes));
        }

        const uint8_t *step = cursor.at;
        uint32_t change = (uint32_t)cursor_varint(&cursor);
        end += cursor_varint(&cursor) * table->instruction_size;
        if (cursor.failed || (change == 0 && used > 0))
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        if (offset < end)
            return (int32_t)value;
        used += cursor.at - step;
    }
    return -1;
}

bool go_table_inlined_call(const struct go_table *table, const struct go_function *function,
                           uint32_t index, struct go_inlined_call *out)
{
    size_t size = table->since_1_20 ? 16 : 20;
    uint32_t words[5];

    if (!function->inline_tree ||
        !read_at(table, function->inline_tree + index * size, words, size))
        return false;
    if (table->since_1_20)
        *out = (struct go_inlined_call){
            .name = words[1], .parent_offset = words[2], .first_line = words[3]};
    else
        *out = (struct go_inlined_call){.name = words[3], .parent_offset = words[4]};
    return true;
}

static void read_text(const struct go_table *table, uint64_t address, char *out, size_t size)
{
    out[elf_file_read_loaded(table->file, address, out, size - 1)] = '\0';
}

void go_table_name(const struct go_table *table, uint32_t name, char *out, size_t size)
{
    read_text(table, table->names + name, out, size);
}

void go_table_file(const struct go_table *table, const struct go_function *function, uint32_t index,
                   char *out, size_t size)
{
    uint64_t slot = table->units + sizeof(uint32_t) * ((uint64_t)function->unit + index);
    uint32_t name;

    out[0] = '\0';
    if (read_at(table, slot, &name, sizeof(name)) && name != UINT32_MAX)
        read_text(table, table->files + name, out, size);
}
