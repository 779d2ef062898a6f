#include "symbols/dwarf_image.h"

#include "base/macros.h"
#include "process/elf_unpack.h"
#include "symbols/exchange.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

/* More than this is unpacked to disk, where the kernel can page it. */
#define MAX_UNPACKED_IN_MEMORY (16 << 20)

static const char *const section_names[] = {
    [DWARF_LINE] = ".debug_line",         [DWARF_LINE_STR] = ".debug_line_str",
    [DWARF_STR] = ".debug_str",           [DWARF_INFO] = ".debug_info",
    [DWARF_ABBREV] = ".debug_abbrev",     [DWARF_RNGLISTS] = ".debug_rnglists",
    [DWARF_RANGES] = ".debug_ranges",     [DWARF_ARANGES] = ".debug_aranges",
    [DWARF_ADDR] = ".debug_addr",         [DWARF_STR_OFFSETS] = ".debug_str_offsets",
    [DWARF_CU_INDEX] = ".debug_cu_index",
};

/* The image's first page. Sections 0 and 1 are the null section and the names. */
struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[2 + DWARF_SECTION_COUNT];
    char names[256];
};

struct part {
    int fd; /* borrowed */
    uint64_t offset, size;
    uint8_t *bytes;
};

struct dwarf_image {
    uint8_t *base;
    size_t size, page_size, unpacked_in_memory;
    int file_fd, scratch_fd; /* what the parts are in; -1 in a joined image */
    uint16_t machine;
    struct part parts[DWARF_SECTION_COUNT];
    Elf *elf;
};

DEFINE_CLEANUP(struct dwarf_image, dwarf_image_free)

static struct dwarf_image *allocate(uint16_t machine)
{
    struct dwarf_image *image = malloc(sizeof(*image));

    if (image)
        *image = (struct dwarf_image){
            .page_size = getpagesize(), .file_fd = -1, .scratch_fd = -1, .machine = machine};
    return image;
}

/* Room to start anywhere in a page, and a page of zeroes that ends any unterminated string. */
static size_t room_for(const struct dwarf_image *image, const struct part *part)
{
    return part->size ? roundup(part->size, image->page_size) + 2 * image->page_size : 0;
}

/* GCC gives each of a .dwo file's type units a section of the same name, before the main one. */
static const Elf64_Shdr *find_section(const struct object *file, enum dwarf_set set,
                                      enum dwarf_section which)
{
    const Elf64_Shdr *last = NULL;
    char name[32];

    if (set == DWARF_PLAIN)
        return which == DWARF_CU_INDEX ? NULL : object_section(file, section_names[which]);
    (void)snprintf(name, sizeof(name), "%s%s", section_names[which],
                   which == DWARF_CU_INDEX ? "" : ".dwo");
    array_each (section, &file->sections.all)
        if (elf_section_has_contents(section) &&
            strcmp(elf_sections_name(&file->sections, section), name) == 0)
            last = section;
    return last;
}

/* Says where each part is, or will be once unpacked. */
static int measure(struct dwarf_image *image, const struct object *file, enum dwarf_set set,
                   uint64_t *unpacked)
{
    uint64_t total = 0;

    for (enum dwarf_section i = 0; i < DWARF_SECTION_COUNT; i++) {
        const Elf64_Shdr *section = find_section(file, set, i);
        struct part *part = &image->parts[i];

        if (!section)
            continue;
        if (!object_holds(file, section))
            return -EBADMSG;

        int err = elf_unpacked_size(&file->elf, section, &part->size);
        if (err < 0)
            return err;
        if (MAX(part->size, section->sh_size) > DWARF_IMAGE_MAX_SIZE)
            return -EFBIG;
        total += part->size;
        part->fd = image->file_fd;
        part->offset = elf_is_packed(section) ? *unpacked : file->elf.base + section->sh_offset;
        if (elf_is_packed(section))
            *unpacked += part->size;
    }
    return total > DWARF_IMAGE_MAX_SIZE ? -EFBIG : 0;
}

static int unpack(struct dwarf_image *image, const struct object *file, enum dwarf_set set,
                  uint64_t size)
{
    int err = 0;

    image->unpacked_in_memory = size <= MAX_UNPACKED_IN_MEMORY ? size : 0;
    image->scratch_fd =
        image->unpacked_in_memory
            ? memfd_create("dwell-dwarf", MFD_CLOEXEC)
            : exchange_request(&(struct parser_request){.kind = REQUEST_SCRATCH, .number = size});
    if (image->scratch_fd < 0)
        return -ENOSPC;
    for (enum dwarf_section i = 0; err == 0 && i < DWARF_SECTION_COUNT; i++) {
        const Elf64_Shdr *section = find_section(file, set, i);

        if (section && elf_is_packed(section)) {
            image->parts[i].fd = image->scratch_fd;
            err = elf_unpack_to_file(&file->elf, section, image->parts[i].size, image->scratch_fd);
        }
    }
    return err;
}

static int map_parts(struct dwarf_image *image)
{
    uint8_t *place = image->base + image->page_size;

    for (struct part *part = image->parts; part < image->parts + DWARF_SECTION_COUNT; part++) {
        size_t lead = part->offset % image->page_size;

        if (part->size == 0)
            continue;
        if (mmap(place, lead + part->size, PROT_READ, MAP_PRIVATE | MAP_FIXED, part->fd,
                 (off_t)(part->offset - lead)) == MAP_FAILED)
            return -errno;
        part->bytes = place + lead;
        place += room_for(image, part);
    }
    return 0;
}

static void write_headers(struct dwarf_image *image)
{
    struct headers *headers = (struct headers *)image->base;
    char *name = headers->names + 1;
    uint16_t count = 2;

    headers->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                        .sh_offset = offsetof(struct headers, names),
                                        .sh_size = sizeof(headers->names)};
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        if (image->parts[i].size == 0)
            continue;
        headers->sections[count++] = (Elf64_Shdr){.sh_name = name - headers->names,
                                                  .sh_type = SHT_PROGBITS,
                                                  .sh_offset = image->parts[i].bytes - image->base,
                                                  .sh_size = image->parts[i].size,
                                                  .sh_addralign = 1};
        name = stpcpy(name, section_names[i]) + 1;
    }
    headers->file = elf_header_make(image->machine, offsetof(struct headers, sections), count);
}

static int lay_out(struct dwarf_image *image)
{
    image->size = image->page_size;
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
        image->size += room_for(image, &image->parts[i]);

    void *base = mmap(NULL, image->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return -EFBIG;
    image->base = base;
    if (mprotect(base, image->page_size, PROT_READ | PROT_WRITE) < 0)
        return -ENOMEM;

    int err = map_parts(image);
    if (err < 0)
        return err;
    write_headers(image);
    elf_version(EV_CURRENT);
    image->elf = elf_memory(base, image->size);
    return image->elf ? 0 : -ENOMEM;
}

int dwarf_image_new(const struct object *file, enum dwarf_set set, struct dwarf_image **out)
{
    CLEANUP(dwarf_image_free_p) struct dwarf_image *image = allocate(file->elf.header.e_machine);
    uint64_t unpacked = 0;

    if (!image)
        return -ENOMEM;
    image->file_fd = fcntl(file->elf.fd, F_DUPFD_CLOEXEC, 0);

    int err = image->file_fd < 0 ? -EMFILE : measure(image, file, set, &unpacked);
    if (err == 0 && unpacked > 0)
        err = unpack(image, file, set, unpacked);
    if (err == 0 && (err = lay_out(image)) == 0)
        *out = TAKE(image);
    return err;
}

int dwarf_image_join(const struct dwarf_slice slices[DWARF_SECTION_COUNT], struct dwarf_image **out)
{
    CLEANUP(dwarf_image_free_p) struct dwarf_image *image = allocate(EM_NONE);

    if (!image)
        return -ENOMEM;
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        const struct dwarf_slice *slice = &slices[i];
        const struct part *whole = slice->from ? &slice->from->parts[i] : NULL;

        if (!whole || slice->offset >= whole->size)
            continue;
        image->machine = slice->from->machine;
        image->parts[i] = (struct part){.fd = whole->fd,
                                        .offset = whole->offset + slice->offset,
                                        .size = MIN(slice->size, whole->size - slice->offset)};
    }

    int err = lay_out(image);
    if (err == 0)
        *out = TAKE(image);
    return err;
}

void dwarf_image_free(struct dwarf_image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    if (image->base)
        munmap(image->base, image->size);
    close_p(&image->file_fd);
    close_p(&image->scratch_fd);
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
