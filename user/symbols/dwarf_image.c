#include "symbols/dwarf_image.h"

#include "base/macros.h"
#include "process/elf_unpack.h"
#include "symbols/exchange.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

/* More than this is unpacked to disk, where the kernel can page it. */
#define MAX_UNPACKED_IN_MEMORY (16 << 20)

static const char *const section_names[] = {
    [DWARF_LINE] = ".debug_line",
    [DWARF_LINE_STR] = ".debug_line_str",
    [DWARF_STR] = ".debug_str",
    ".debug_info",
    ".debug_abbrev",
    ".debug_rnglists",
    ".debug_ranges",
    ".debug_aranges",
    ".debug_addr",
    ".debug_str_offsets",
};

#define SECTIONS COUNT_OF(section_names)

/* The image's first page. Sections 0 and 1 are the null section and the names. */
struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[2 + SECTIONS];
    char names[256];
};

struct part {
    const Elf64_Shdr *section; /* NULL if absent; used only while loading */
    uint64_t size;
    uint8_t *bytes;
};

struct dwarf_image {
    uint8_t *base;
    size_t size, page_size, unpacked_in_memory;
    struct part parts[SECTIONS];
    Elf *elf;
};

DEFINE_CLEANUP(struct dwarf_image, dwarf_image_free)

/* Room to start anywhere in a page, and a page of zeroes that ends any unterminated string. */
static size_t room_for(const struct dwarf_image *image, const struct part *part)
{
    return roundup(part->size, image->page_size) + 2 * image->page_size;
}

static int measure(struct dwarf_image *image, const struct object *file, uint64_t *unpacked)
{
    image->size = image->page_size;
    for (size_t i = 0; i < SECTIONS; i++) {
        struct part *part = &image->parts[i];
        int err;

        part->section = object_section(file, section_names[i]);
        if (!part->section)
            continue;
        if (!object_holds(file, part->section))
            return -EBADMSG;
        err = elf_unpacked_size(&file->elf, part->section, &part->size);
        if (err < 0)
            return err;
        if (MAX(part->size, part->section->sh_size) > DWARF_IMAGE_MAX_SIZE)
            return -EFBIG;
        image->size += room_for(image, part);
        if (elf_is_packed(part->section))
            *unpacked += part->size;
    }
    return image->size > DWARF_IMAGE_MAX_SIZE ? -EFBIG : 0;
}

static int open_scratch(struct dwarf_image *image, uint64_t size)
{
    if (size <= MAX_UNPACKED_IN_MEMORY) {
        image->unpacked_in_memory = size;
        return memfd_create("dwell-dwarf", MFD_CLOEXEC);
    }
    return exchange_request(&(struct parser_request){.kind = REQUEST_SCRATCH, .number = size});
}

static int map_part(const struct dwarf_image *image, struct part *part, uint8_t *place, int fd,
                    uint64_t offset)
{
    size_t lead = offset % image->page_size;

    part->bytes = place + lead;
    if (part->size > 0 && mmap(place, lead + part->size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd,
                               (off_t)(offset - lead)) == MAP_FAILED)
        return -errno;
    return 0;
}

static int map_parts(struct dwarf_image *image, const struct object *file, int scratch)
{
    uint8_t *place = image->base + image->page_size;
    uint64_t unpacked = 0;
    int err = 0;

    for (struct part *part = image->parts; err == 0 && part < image->parts + SECTIONS; part++) {
        if (!part->section)
            continue;
        if (elf_is_packed(part->section)) {
            err = elf_unpack_to_file(&file->elf, part->section, part->size, scratch);
            if (err == 0)
                err = map_part(image, part, place, scratch, unpacked);
            unpacked += part->size;
        } else {
            err = map_part(image, part, place, file->elf.fd, part->section->sh_offset);
        }
        place += room_for(image, part);
    }
    return err;
}

static void write_headers(struct dwarf_image *image, uint16_t machine)
{
    struct headers *headers = (struct headers *)image->base;
    char *name = headers->names + 1;
    uint16_t count = 2;

    headers->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                        .sh_offset = offsetof(struct headers, names),
                                        .sh_size = sizeof(headers->names)};
    for (size_t i = 0; i < SECTIONS; i++) {
        if (image->parts[i].size == 0)
            continue;
        headers->sections[count++] = (Elf64_Shdr){.sh_name = name - headers->names,
                                                  .sh_type = SHT_PROGBITS,
                                                  .sh_offset = image->parts[i].bytes - image->base,
                                                  .sh_size = image->parts[i].size,
                                                  .sh_addralign = 1};
        name = stpcpy(name, section_names[i]) + 1;
    }
    headers->file = elf_header_make(machine, offsetof(struct headers, sections), count);
}

int dwarf_image_new(const struct object *file, struct dwarf_image **out)
{
    CLEANUP(dwarf_image_free_p) struct dwarf_image *image = calloc(1, sizeof(*image));
    CLEANUP(close_p) int scratch = -1;
    uint64_t unpacked = 0;
    void *base;
    int err;

    if (!image)
        return -ENOMEM;
    image->page_size = getpagesize();
    err = measure(image, file, &unpacked);
    if (err < 0)
        return err;
    if (unpacked > 0 && (scratch = open_scratch(image, unpacked)) < 0)
        return -ENOSPC;
    base = mmap(NULL, image->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return -EFBIG;
    image->base = base;
    if (mprotect(base, image->page_size, PROT_READ | PROT_WRITE) < 0)
        return -ENOMEM;
    err = map_parts(image, file, scratch);
    if (err < 0)
        return err;
    write_headers(image, file->elf.header.e_machine);
    elf_version(EV_CURRENT);
    image->elf = elf_memory(base, image->size);
    if (!image->elf)
        return -ENOMEM;
    *out = TAKE(image);
    return 0;
}

void dwarf_image_free(struct dwarf_image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    if (image->base)
        munmap(image->base, image->size);
    free(image);
}

Elf *dwarf_image_elf(const struct dwarf_image *image)
{
    return image->elf;
}

struct cursor dwarf_image_section(const struct dwarf_image *image, enum dwarf_section section)
{
    const struct part *part = &image->parts[section];
    const uint8_t *bytes = part->bytes ?: image->base;

    return (struct cursor){.at = bytes, .end = bytes + part->size};
}

void dwarf_image_release(struct dwarf_image *image)
{
    if (image)
        madvise(image->base + image->page_size, image->size - image->page_size, MADV_DONTNEED);
}

size_t dwarf_image_memory(const struct dwarf_image *image)
{
    return image ? image->unpacked_in_memory : 0;
}
