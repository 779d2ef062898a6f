#include "python/static_data.h"

#include "base/macros.h"

#include <ctype.h>
#include <errno.h>

#define MAX_REGIONS 8
#define MAX_REGION_SIZE (32 << 20)
#define MAX_NAME_SIZE 128

/* NULL unless one region holds all `size` bytes. */
static uint8_t *bytes_at(const struct static_data *data, uint64_t address, size_t size)
{
    array_each (region, &data->regions) {
        uint64_t offset = address - region->address;

        if (offset < region->size && size <= region->size - offset)
            return region->bytes + offset;
    }
    return NULL;
}

static int add_region(struct static_data *data, const struct elf_file *file, uint64_t address,
                      uint64_t offset, uint64_t size, bool has_pointers)
{
    uint64_t padding = address % WORD_SIZE;

    if (!size || size > MAX_REGION_SIZE || address < WORD_SIZE || address > INT64_MAX ||
        data->regions.len == MAX_REGIONS)
        return 0;
    struct data_region region = {address - padding, roundup(padding + size, WORD_SIZE), NULL,
                                 has_pointers};
    CLEANUP(free_p) uint8_t *bytes = calloc(1, region.size);
    if (!bytes || array_reserve(&data->regions, data->regions.len + 1) < 0)
        return -ENOMEM;
    if (elf_file_read(file, offset, bytes + padding, size)) {
        region.bytes = TAKE(bytes);
        data->regions.items[data->regions.len++] = region;
    }
    return 0;
}

/* Packed relocations need nothing done: their values are in place. */
static int relocate(struct static_data *data, const struct elf_file *file, const char *section,
                    const struct elf_symbols *exported)
{
    CLEANUP(free_p) void *table = NULL;
    Elf64_Shdr header;
    int status = elf_file_load_section(file, section, MAX_REGION_SIZE, &header, &table);

    for (size_t i = 0; table && i < header.sh_size / sizeof(Elf64_Rela); i++) {
        const Elf64_Rela *relocation = (const Elf64_Rela *)table + i;
        uint8_t *place = bytes_at(data, relocation->r_offset, WORD_SIZE);
        uint64_t index = ELF64_R_SYM(relocation->r_info), value = relocation->r_addend;

        if (index)
            value = index < exported->len && exported->items[index].st_shndx != SHN_UNDEF
                        ? exported->items[index].st_value + value
                        : 0;
        if (place)
            memcpy(place, &value, sizeof(value));
    }
    return status;
}

int static_data_load(struct static_data *data, const struct elf_file *file,
                     const struct elf_symbols *exported)
{
    Elf64_Shdr constants;
    int status = 0;

    if (elf_file_section(file, ".rodata", &constants))
        status = add_region(data, file, constants.sh_addr, constants.sh_offset, constants.sh_size,
                            file->header.e_type == ET_EXEC);
    for (size_t i = 0; i < file->segment_count && status == 0; i++) {
        const Elf64_Phdr *segment = &file->segments[i];

        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            status = add_region(data, file, segment->p_vaddr, segment->p_offset, segment->p_filesz,
                                true);
    }
    if (status == 0)
        status = relocate(data, file, ".rela.dyn", exported);
    return status == 0 ? relocate(data, file, ".rela.plt", exported) : status;
}

void static_data_free(struct static_data *data)
{
    array_each (region, &data->regions)
        free(region->bytes);
    array_free(&data->regions);
}

bool static_data_has(const struct static_data *data, uint64_t address)
{
    return bytes_at(data, address, 1);
}

uint64_t static_data_word(const struct static_data *data, uint64_t address)
{
    const uint8_t *bytes = bytes_at(data, address, WORD_SIZE);
    uint64_t word = 0;

    if (bytes)
        memcpy(&word, bytes, sizeof(word));
    return word;
}

const char *static_data_name(const struct static_data *data, uint64_t address)
{
    array_each (region, &data->regions) {
        uint64_t offset = address - region->address;

        if (offset >= region->size)
            continue;
        const char *name = (const char *)region->bytes + offset;
        size_t room = MIN(region->size - offset, MAX_NAME_SIZE), length = strnlen(name, room);
        if (length == 0 || length == room)
            return NULL;
        for (size_t i = 0; i < length; i++)
            if (!isalpha((unsigned char)name[i]) && name[i] != '_' &&
                (i == 0 || (name[i] != '.' && !isdigit((unsigned char)name[i]))))
                return NULL;
        return name;
    }
    return NULL;
}
