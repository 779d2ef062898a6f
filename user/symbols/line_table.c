#include "symbols/line_table.h"

#include "base/macros.h"
#include "symbols/ranges.h"

#include <dwarf.h>
#include <errno.h>
#include <string.h>

#define CHECKPOINT_BYTES 256
#define MAX_CHECKPOINTS (1 << 20)
#define MAX_PATHS (1 << 18)

struct line_path {
    const char *name; /* in the image; may be NULL */
    uint64_t directory;
};

struct paths {
    ARRAY(struct line_path) all;
};

/* The program's registers. */
struct line_row {
    uint64_t address;
    uint32_t file, line;
};

struct checkpoint {
    struct line_row row;
    const uint8_t *next; /* the instruction after the one that made the row */
};

struct line_table {
    const struct dwarf_image *image;
    uint8_t offset_size, instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts; /* of the opcodes from 1 */
    struct cursor program;
    struct paths directories, files;

    bool is_indexed;
    ARRAY(struct checkpoint) checkpoints;
    struct ranges code; /* values index `checkpoints` */
};

DEFINE_CLEANUP(struct line_table, line_table_free)

static int add_path(struct paths *paths, const char *name, uint64_t directory)
{
    if (paths->all.len == MAX_PATHS)
        return -EFBIG;
    return array_add(&paths->all, (struct line_path){name, directory});
}

/* Before DWARF 5, both lists count from 1 and end with an empty name. */
static int read_old_paths(struct line_table *table, struct cursor *header, const char *directory)
{
    int err = add_path(&table->directories, directory, 0) ?: add_path(&table->files, NULL, 0);
    const char *name;

    while (err == 0 && (name = cursor_string(header)) && name[0])
        err = add_path(&table->directories, name, 0);
    while (err == 0 && (name = cursor_string(header)) && name[0]) {
        err = add_path(&table->files, name, cursor_varint(header));
        cursor_varint(header); /* its time */
        cursor_varint(header); /* its size */
    }
    return err;
}

static const char *string_in(const struct line_table *table, enum dwarf_section section,
                             uint64_t offset)
{
    struct cursor strings = dwarf_image_section(table->image, section);

    cursor_skip(&strings, offset);
    strings.end = strings.at + MIN(strings.end - strings.at, TEXT_MAX);
    return cursor_string(&strings);
}

/* Gives a value as text, or as a number, or as neither. */
static struct line_path read_form(const struct line_table *table, struct cursor *header,
                                  uint64_t form)
{
    switch (form) {
    case DW_FORM_string:
        return (struct line_path){.name = cursor_string(header)};
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        return (struct line_path){
            .name = string_in(table, form == DW_FORM_strp ? DWARF_STR : DWARF_LINE_STR,
                              cursor_fixed(header, table->offset_size))};
    case DW_FORM_udata:
        return (struct line_path){.directory = cursor_varint(header)};
    case DW_FORM_data1:
        return (struct line_path){.directory = cursor_fixed(header, 1)};
    case DW_FORM_data2:
        return (struct line_path){.directory = cursor_fixed(header, 2)};
    case DW_FORM_data4:
        cursor_skip(header, 4);
        break;
    case DW_FORM_data8:
        cursor_skip(header, 8);
        break;
    case DW_FORM_data16:
        cursor_skip(header, 16);
        break;
    case DW_FORM_block:
        cursor_skip(header, cursor_varint(header));
        break;
    default:
        header->failed = true;
    }
    return (struct line_path){0};
}

/* In DWARF 5, a list begins with the meaning and the form of each of its entries' fields. */
static int read_paths(const struct line_table *table, struct cursor *header, struct paths *paths)
{
    uint64_t fields = cursor_fixed(header, 1);
    const struct cursor formats = *header;
    int err = 0;

    for (uint64_t i = 0; i < 2 * fields; i++)
        cursor_varint(header);
    for (uint64_t left = cursor_varint(header); left > 0 && err == 0 && !header->failed; left--) {
        struct cursor format = formats;
        struct line_path path = {0};

        for (uint64_t i = 0; i < fields; i++) {
            uint64_t meaning = cursor_varint(&format);
            struct line_path value = read_form(table, header, cursor_varint(&format));

            if (meaning == DW_LNCT_path)
                path.name = value.name;
            else if (meaning == DW_LNCT_directory_index)
                path.directory = value.directory;
        }
        err = add_path(paths, path.name, path.directory);
    }
    return err;
}

static int read_header(struct line_table *table, struct cursor section, const char *directory)
{
    uint64_t size = cursor_fixed(&section, 4);

    table->offset_size = size == UINT32_MAX ? 8 : 4;
    if (table->offset_size == 8)
        size = cursor_fixed(&section, 8);
    table->program = cursor_take(&section, size);
    if (size > LINE_TABLE_MAX_SIZE && !section.failed)
        return -EFBIG;

    uint64_t version = cursor_fixed(&table->program, 2);
    cursor_skip(&table->program, version >= 5 ? 2 : 0); /* the sizes of addresses and segments */

    struct cursor header =
        cursor_take(&table->program, cursor_fixed(&table->program, table->offset_size));
    table->instruction_size = (uint8_t)cursor_fixed(&header, 1);
    cursor_skip(&header, version >= 4 ? 2 : 1); /* operations in a VLIW bundle; is_stmt */
    table->line_base = (int8_t)cursor_fixed(&header, 1);
    table->line_range = (uint8_t)cursor_fixed(&header, 1);
    table->opcode_base = (uint8_t)cursor_fixed(&header, 1);
    table->operand_counts = cursor_take(&header, table->opcode_base - UINT64_C(1)).at;
    if (header.failed || version < 2 || version > 5 || table->line_range == 0)
        return -EBADMSG;

    int err = version < 5 ? read_old_paths(table, &header, directory)
                          : read_paths(table, &header, &table->directories)
                                ?: read_paths(table, &header, &table->files);
    return header.failed ? -EBADMSG : err;
}

int line_table_new(const struct dwarf_image *image, uint64_t offset, const char *directory,
                   struct line_table **out)
{
    CLEANUP(line_table_free_p) struct line_table *table = calloc(1, sizeof(*table));
    struct cursor section = dwarf_image_section(image, DWARF_LINE);

    if (!table)
        return -ENOMEM;
    table->image = image;
    cursor_skip(&section, offset);

    int err = read_header(table, section, directory);
    if (err == 0)
        *out = TAKE(table);
    return err;
}

void line_table_free(struct line_table *table)
{
    if (!table)
        return;
    array_free(&table->directories.all);
    array_free(&table->files.all);
    array_free(&table->checkpoints);
    ranges_free(&table->code);
    free(table);
}

static struct line_path path_at(const struct paths *paths, uint64_t index)
{
    return index < paths->all.len ? paths->all.items[index] : (struct line_path){0};
}

void line_table_file(const struct line_table *table, uint64_t index, char path[TEXT_MAX])
{
    struct line_path file = path_at(&table->files, index);
    const char *directory = path_at(&table->directories, file.directory).name;

    if (!file.name || !directory || file.name[0] == '/')
        directory = "";
    (void)snprintf(path, TEXT_MAX, "%.*s%s%.*s", TEXT_MAX / 2 - 1, directory,
                   directory[0] ? "/" : "", TEXT_MAX / 2 - 1, file.name ?: "");
}

enum line_step {
    NO_ROW,
    ROW,
    END_OF_SEQUENCE, /* the address is the first past the sequence's code */
};

static enum line_step run_extended(struct cursor *program, struct line_row *row)
{
    struct cursor operands = cursor_take(program, cursor_varint(program));
    uint64_t opcode = cursor_fixed(&operands, 1);

    if (opcode == DW_LNE_set_address)
        row->address = cursor_fixed(&operands, MIN(operands.end - operands.at, 8));
    return opcode == DW_LNE_end_sequence ? END_OF_SEQUENCE : NO_ROW;
}

static enum line_step run_one(const struct line_table *table, struct cursor *program,
                              struct line_row *row)
{
    unsigned opcode = (unsigned)cursor_fixed(program, 1);

    if (opcode >= table->opcode_base) {
        opcode -= table->opcode_base;
        row->address += opcode / table->line_range * table->instruction_size;
        row->line += table->line_base + opcode % table->line_range;
        return ROW;
    }
    switch (opcode) {
    case 0:
        return run_extended(program, row);
    case DW_LNS_copy:
        return ROW;
    case DW_LNS_advance_pc:
        row->address += cursor_varint(program) * table->instruction_size;
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)cursor_signed_varint(program);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)cursor_varint(program);
        break;
    case DW_LNS_const_add_pc:
        row->address +=
            (UINT8_MAX - table->opcode_base) / table->line_range * table->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_fixed(program, 2);
        break;
    default:
        for (unsigned i = 0; i < table->operand_counts[opcode - 1]; i++)
            cursor_varint(program);
    }
    return NO_ROW;
}

static int add_checkpoint(struct line_table *table, struct checkpoint checkpoint, uint64_t end)
{
    uint64_t start = checkpoint.row.address;

    if (end <= start)
        return 0;
    if (table->checkpoints.len == MAX_CHECKPOINTS)
        return -EFBIG;
    return array_add(&table->checkpoints, checkpoint)
               ?: ranges_add(&table->code, start, end - start, table->checkpoints.len - 1);
}

static int index_sequence(struct line_table *table, struct cursor *program)
{
    struct line_row row = {.file = 1, .line = 1};
    struct checkpoint last = {0};
    enum line_step outcome = NO_ROW;
    bool is_discarded = false;
    int err = 0;

    while (err == 0 && outcome != END_OF_SEQUENCE && program->at < program->end) {
        outcome = run_one(table, program, &row);
        if (outcome == NO_ROW ||
            (outcome == ROW && last.next && program->at - last.next <= CHECKPOINT_BYTES))
            continue;
        /* Linkers move the code that they discard to address 0 or 1. */
        if (!last.next)
            is_discarded = row.address <= 1;
        else if (!is_discarded)
            err = add_checkpoint(table, last, row.address);
        last = (struct checkpoint){row, program->at};
    }
    return program->failed ? -EBADMSG : err;
}

static int index_program(struct line_table *table)
{
    int err = 0;

    table->is_indexed = true;
    for (struct cursor program = table->program; err == 0 && program.at < program.end;)
        err = index_sequence(table, &program);
    if (err < 0)
        ranges_free(&table->code);
    ranges_sort(&table->code);
    return err;
}

int line_table_find(struct line_table *table, uint64_t address, uint32_t *file, uint32_t *line)
{
    int err = table->is_indexed ? 0 : index_program(table);
    const struct range *range = ranges_find(&table->code, address);

    if (!range)
        return err;

    const struct checkpoint *checkpoint = &table->checkpoints.items[range->value];
    struct cursor program = {
        .at = checkpoint->next,
        .end = checkpoint->next + MIN(table->program.end - checkpoint->next, CHECKPOINT_BYTES),
    };
    struct line_row row = checkpoint->row, found = row;
    while (program.at < program.end) {
        enum line_step outcome = run_one(table, &program, &row);

        if (outcome == END_OF_SEQUENCE || (outcome == ROW && row.address > address))
            break;
        if (outcome == ROW)
            found = row;
    }
    *file = found.file;
    *line = found.line <= INT32_MAX ? found.line : 0;
    return 1;
}

size_t line_table_size(const struct line_table *table)
{
    return table->program.end - table->program.at;
}

size_t line_table_memory(const struct line_table *table)
{
    return sizeof(*table) +
           (table->directories.all.cap + table->files.all.cap) * sizeof(struct line_path) +
           table->checkpoints.cap * sizeof(struct checkpoint) +
           table->code.all.cap * sizeof(struct range);
}
