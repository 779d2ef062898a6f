#include "unwind/cfi_table.h"

#include "base/macros.h"
#include "process/cursor.h"
#include "process/elf_unpack.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>
#include <string.h>

#define MAX_SECTION_SIZE (64U << 20) /* of one that has to be read whole */
#define MAX_ENTRY_SIZE (1U << 20)
#define CFA_TOGGLE_SIGNED 0x2d
#define CFA_TOGGLE_SIGNED_WITH_PC 0x2c
#define MAX_REGISTER 255
#define MAX_REMEMBERED_STATES 64
#define INDEX_BLOCK 256     /* rows that cost about as much to read as one does */
#define ENTRY_HEADER_SIZE 8 /* its length, then a CIE's mark or an FDE's link to its CIE */

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;

    memcpy(&word, bytes, sizeof(word));
    return word;
}

/* `here` is the address of the cursor's next byte. */
static uint64_t read_pointer(struct cursor *cursor, uint8_t encoding, uint64_t here)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? here : 0;

    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return base + cursor_fixed(cursor, 8);
    case DW_EH_PE_udata4:
        return base + cursor_fixed(cursor, 4);
    case DW_EH_PE_sdata4:
        return base + (uint64_t)(int32_t)cursor_fixed(cursor, 4);
    default:
        cursor->failed = true;
        return 0;
    }
}

struct common_entry {
    uint8_t encoding; /* of its functions' addresses */
    bool has_augmentation;
    struct cursor instructions;
};

static bool parse_common(const uint8_t *bytes, size_t size, bool is_eh, struct common_entry *out)
{
    static const unsigned char ident[EI_NIDENT] = {
        [EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};
    Elf_Data data = {.d_buf = (void *)bytes, .d_size = size};
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;

    if (dwarf_next_cfi(ident, &data, is_eh, 0, &next, &entry) != 0 || !dwarf_cfi_cie_p(&entry) ||
        entry.cie.return_address_register > MAX_REGISTER)
        return false;

    const Dwarf_CIE *cie = &entry.cie;
    *out = (struct common_entry){
        .has_augmentation = cie->augmentation[0] == 'z',
        .instructions = {.at = cie->initial_instructions, .end = cie->initial_instructions_end},
    };
    if (!out->has_augmentation)
        return cie->augmentation[0] == '\0' || strcmp(cie->augmentation, "S") == 0;

    struct cursor cursor = {.at = cie->augmentation_data, .end = cie->initial_instructions};
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            out->encoding = (uint8_t)cursor_fixed(&cursor, 1);
        else if (*letter == 'P')
            read_pointer(&cursor, (uint8_t)cursor_fixed(&cursor, 1), 0);
        else if (*letter == 'L')
            cursor_skip(&cursor, 1);
        else if (!strchr("SBG", *letter)) /* a signal's frame; arm64's second key; its tags */
            return false;
    }
    return !cursor.failed && cie->initial_instructions <= cie->initial_instructions_end;
}

/* Reads an FDE's range. Returns its instructions. */
static struct cursor parse_function(const uint8_t *bytes, size_t size, uint64_t address,
                                    const struct common_entry *common, uint64_t range[2])
{
    struct cursor cursor = {.at = bytes, .end = bytes + size};

    cursor_skip(&cursor, ENTRY_HEADER_SIZE);
    range[0] = read_pointer(&cursor, common->encoding, address + ENTRY_HEADER_SIZE);
    range[1] = range[0] + read_pointer(&cursor, common->encoding & 0x0f, 0);
    if (common->has_augmentation)
        cursor_skip(&cursor, cursor_varint(&cursor));
    return cursor;
}

/* r: a register; n: a number; b: a block; a digit: so many bytes. */
static const char *operands_of(uint8_t opcode)
{
    static const char *const operands[] = {
        [DW_CFA_nop] = "",
        [DW_CFA_advance_loc1] = "1",
        [DW_CFA_advance_loc2] = "2",
        [DW_CFA_advance_loc4] = "4",
        [DW_CFA_offset_extended] = "rn",
        [DW_CFA_restore_extended] = "r",
        [DW_CFA_undefined] = "r",
        [DW_CFA_same_value] = "r",
        [DW_CFA_register] = "rr",
        [DW_CFA_remember_state] = "",
        [DW_CFA_restore_state] = "",
        [DW_CFA_def_cfa] = "rn",
        [DW_CFA_def_cfa_register] = "r",
        [DW_CFA_def_cfa_offset] = "n",
        [DW_CFA_def_cfa_expression] = "b",
        [DW_CFA_expression] = "rb",
        [DW_CFA_offset_extended_sf] = "rn",
        [DW_CFA_def_cfa_sf] = "rn",
        [DW_CFA_def_cfa_offset_sf] = "n",
        [DW_CFA_val_offset] = "rn",
        [DW_CFA_val_offset_sf] = "rn",
        [DW_CFA_val_expression] = "rb",
        [DW_CFA_GNU_args_size] = "n",
        [DW_CFA_GNU_negative_offset_extended] = "rn",
    };

    if (opcode >= DW_CFA_advance_loc)
        return (opcode & 0xc0) == DW_CFA_offset ? "n" : "";
    return opcode < COUNT_OF(operands) ? operands[opcode] : NULL;
}

/*
 * Makes a copy's instructions fit for libdw, or refuses them: it allocates a row as wide as the
 * highest register, for each state that is remembered.
 */
static bool tame(struct cursor cursor)
{
    int remembered = 0;

    while (cursor.at < cursor.end) {
        /* Older versions misread these. Every return address is stripped of its signature anyway.
         */
        if (*cursor.at == CFA_TOGGLE_SIGNED || *cursor.at == CFA_TOGGLE_SIGNED_WITH_PC)
            *(uint8_t *)cursor.at = DW_CFA_nop;

        uint8_t opcode = (uint8_t)cursor_fixed(&cursor, 1);
        const char *operand = operands_of(opcode);

        remembered += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
        if (!operand || remembered < 0 || remembered > MAX_REMEMBERED_STATES)
            return false;
        for (; *operand; operand++) {
            uint64_t value = *operand <= '9' ? cursor_fixed(&cursor, (size_t)(*operand - '0'))
                                             : cursor_varint(&cursor);
            if (*operand == 'r' && value > MAX_REGISTER)
                return false;
            if (*operand == 'b')
                cursor_skip(&cursor, value);
        }
    }
    return !cursor.failed;
}

static int compare_rows(const void *a, const void *b)
{
    return COMPARE(((const struct cfi_index_row *)a)->start,
                   ((const struct cfi_index_row *)b)->start);
}

static int make_index(struct cfi_table *table, const uint8_t *bytes, size_t size, bool is_eh)
{
    struct common_entry common = {0};
    size_t parsed_at = SIZE_MAX;

    for (size_t at = 0, length; size - at >= ENTRY_HEADER_SIZE; at += length) {
        uint32_t link = word_at(bytes + at + 4);
        size_t common_at = is_eh ? at + 4 - link : link;
        uint64_t range[2];

        length = (size_t)word_at(bytes + at) + 4;
        if (length > size - at)
            break;
        if (length < ENTRY_HEADER_SIZE || link == (is_eh ? 0 : UINT32_MAX) || common_at >= size)
            continue;
        if (common_at != parsed_at &&
            !parse_common(bytes + common_at, size - common_at, is_eh, &common))
            break;
        parsed_at = common_at;

        /* The linker leaves the entries of discarded functions behind, at address 0. */
        bool failed = parse_function(bytes + at, length, table->base + at, &common, range).failed;
        if (failed || range[0] == 0 || range[0] == range[1])
            continue;
        if (array_add(&table->index,
                      (struct cfi_index_row){(int32_t)(range[0] - table->base), (int32_t)at}) < 0)
            return -ENOMEM;
    }
    array_sort(&table->index, compare_rows);
    return 0;
}

/* Leaves *out NULL if the section can't be read. */
static int read_section(const struct elf_file *file, const Elf64_Shdr *section, uint8_t **out,
                        size_t *size)
{
    int code = elf_unpack(file, section, MAX_SECTION_SIZE, out, size);

    return code == -EFBIG || code == -ENOMEM ? code : 0;
}

/* Every linker writes .eh_frame_hdr's index in this one encoding. */
static bool use_own_index(struct cfi_table *table, const struct elf_file *file, uint64_t address)
{
    struct {
        uint8_t version, pointer_encoding, count_encoding, row_encoding;
        uint32_t pointer, count;
    } header;

    if (elf_file_read_loaded(file, address, &header, sizeof(header)) != sizeof(header) ||
        header.version != 1 || (header.pointer_encoding & 0x07) != DW_EH_PE_udata4 ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    table->base = address;
    table->index_address = address + sizeof(header);
    table->index_len = header.count;
    return true;
}

int cfi_table_open_eh(struct cfi_table *table, const struct elf_file *file)
{
    CLEANUP(free_p) uint8_t *bytes = NULL;
    Elf64_Shdr section;
    size_t size = 0;

    for (size_t i = 0; i < file->segment_count; i++) {
        if (file->segments[i].p_type == PT_GNU_EH_FRAME &&
            use_own_index(table, file, file->segments[i].p_vaddr))
            return 0;
    }
    if (!elf_file_section(file, ".eh_frame", &section))
        return 0;
    table->base = section.sh_addr;

    int code = read_section(file, &section, &bytes, &size);
    return bytes ? make_index(table, bytes, size, true) : code;
}

int cfi_table_open_debug(struct cfi_table *table, const struct elf_file *file)
{
    Elf64_Shdr section;

    if (!elf_file_section(file, ".debug_frame", &section))
        return 0;
    table->base = file->header.e_entry; /* any address near the code will do */

    int code = read_section(file, &section, &table->debug_frame, &table->debug_frame_size);
    return table->debug_frame
               ? make_index(table, table->debug_frame, table->debug_frame_size, false)
               : code;
}

void cfi_table_close(struct cfi_table *table)
{
    array_free(&table->index);
    free(table->debug_frame);
    *table = (struct cfi_table){0};
}

/* Finds the last row that starts at or before `start`. */
static bool search_rows(const struct cfi_index_row *rows, size_t count, int64_t start,
                        int32_t *entry)
{
    size_t rank = COUNT_BEFORE(i, count, rows[i].start <= start);

    if (rank > 0)
        *entry = rows[rank - 1].entry;
    return rank > 0;
}

static bool search_index(const struct cfi_table *table, const struct elf_file *file,
                         uint64_t address, int32_t *entry)
{
    struct cfi_index_row rows[INDEX_BLOCK];
    int64_t start = (int64_t)(address - table->base);
    uint64_t low = 0, high = table->index_len;

    if (high == 0)
        return search_rows(table->index.items, table->index.len, start, entry);
    while (high - low > INDEX_BLOCK) {
        uint64_t middle = low + (high - low) / 2;

        if (elf_file_read_loaded(file, table->index_address + middle * sizeof(*rows), rows,
                                 sizeof(*rows)) != sizeof(*rows))
            return false;
        if (rows[0].start <= start)
            low = middle;
        else
            high = middle;
    }

    size_t size = elf_file_read_loaded(file, table->index_address + low * sizeof(*rows), rows,
                                       (high - low) * sizeof(*rows));
    return search_rows(rows, size / sizeof(*rows), start, entry);
}

static bool read_table(const struct cfi_table *table, const struct elf_file *file, int64_t at,
                       void *out, size_t size)
{
    if (!table->debug_frame)
        return elf_file_read_loaded(file, table->base + (uint64_t)at, out, size) == size;
    if (at < 0 || (size_t)at + size > table->debug_frame_size)
        return false;
    memcpy(out, table->debug_frame + at, size);
    return true;
}

/* Appends a CIE or FDE, and puts `link` in the place of its own. */
static int append_entry(const struct cfi_table *table, const struct elf_file *file, int64_t at,
                        uint32_t length, uint32_t link, struct cfi_entry *entry)
{
    if (length < 4 || length > MAX_ENTRY_SIZE)
        return -ENOENT;

    uint8_t *bytes = array_extend(&entry->bytes, length + 4);
    if (!bytes)
        return -ENOMEM;
    if (!read_table(table, file, at, bytes, length + 4) || word_at(bytes) != length)
        return -ENOENT;
    memcpy(bytes + 4, &link, sizeof(link));
    return 0;
}

int cfi_table_find(const struct cfi_table *table, const struct elf_file *file, uint64_t address,
                   struct cfi_entry *entry)
{
    uint32_t header[2], common_length;
    struct common_entry common;
    uint64_t range[2];
    int32_t at;

    if (!search_index(table, file, address, &at) ||
        !read_table(table, file, at, header, sizeof(header)))
        return -ENOENT;

    int64_t common_at = table->debug_frame ? header[1] : (int64_t)at + 4 - (int32_t)header[1];
    if (!read_table(table, file, common_at, &common_length, sizeof(common_length)))
        return -ENOENT;
    entry->bytes.len = 0;

    int code = append_entry(table, file, common_at, common_length, 0, entry);
    size_t split = entry->bytes.len;
    if (code == 0)
        code = append_entry(table, file, at, header[0], (uint32_t)split + 4, entry);
    if (code < 0)
        return code;
    entry->address = table->base + (uint64_t)at - split;
    if (!parse_common(entry->bytes.items, split, true, &common) || !tame(common.instructions) ||
        !tame(parse_function(entry->bytes.items + split, entry->bytes.len - split,
                             entry->address + split, &common, range)))
        return -ENOENT;
    entry->start = range[0];
    entry->end = range[1];
    return address >= entry->start && address < entry->end ? 0 : -ENOENT;
}
