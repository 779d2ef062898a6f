#include "process/elf_file.h"

#include "base/guarded.h"
#include "base/macros.h"

#include <errno.h>
#include <string.h>

#define MAX_NAMES_SIZE (1 << 20)
#define OLD_COMPRESSED_PREFIX ".zdebug_"
#define MAX_NOTES_SIZE 4096

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *out, size_t size)
{
    return offset <= INT64_MAX - file->base &&
           guarded_pread(file->fd, out, size, (off_t)(file->base + offset)) == (ssize_t)size;
}

static void widen_header(Elf64_Ehdr *header)
{
    Elf32_Ehdr narrow;

    memcpy(&narrow, header, sizeof(narrow));
    header->e_entry = narrow.e_entry;
    header->e_phoff = narrow.e_phoff;
    header->e_phnum = narrow.e_phnum;
    header->e_shoff = narrow.e_shoff;
    header->e_shnum = narrow.e_shnum;
    header->e_shstrndx = narrow.e_shstrndx;
}

static bool read_segments(struct elf_file *file, size_t count)
{
    Elf32_Phdr narrow[ELF_MAX_SEGMENTS];

    if (file->is_64bit)
        return elf_file_read(file, file->header.e_phoff, file->segments,
                             count * sizeof(Elf64_Phdr));
    if (!elf_file_read(file, file->header.e_phoff, narrow, count * sizeof(*narrow)))
        return false;
    for (size_t i = 0; i < count; i++) {
        const Elf32_Phdr *s = &narrow[i];

        file->segments[i] = (Elf64_Phdr){s->p_type,  s->p_flags,  s->p_offset, s->p_vaddr,
                                         s->p_paddr, s->p_filesz, s->p_memsz,  s->p_align};
    }
    return true;
}

int elf_file_init_at(struct elf_file *file, int fd, uint64_t base)
{
    const unsigned char *ident = file->header.e_ident;

    file->fd = fd;
    file->base = base;
    file->is_64bit = false;
    file->segment_count = 0;
    if (!elf_file_read(file, 0, &file->header, sizeof(file->header)) ||
        memcmp(ident, ELFMAG, SELFMAG) != 0 || ident[EI_DATA] != ELFDATA2LSB)
        return -ENOEXEC;
    file->is_64bit = ident[EI_CLASS] == ELFCLASS64;
    if (!file->is_64bit)
        widen_header(&file->header);

    size_t count = MIN(file->header.e_phnum, ELF_MAX_SEGMENTS);
    if (!read_segments(file, count))
        return -EBADMSG;
    /* No process can map the upper half. Leaving it out keeps sums of addresses from wrapping. */
    for (size_t i = 0; i < count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];

        if (segment->p_vaddr <= INT64_MAX && segment->p_filesz <= INT64_MAX - segment->p_vaddr)
            file->segments[file->segment_count++] = *segment;
    }
    return 0;
}

const Elf64_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];

        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

size_t elf_file_read_loaded(const struct elf_file *file, uint64_t address, void *out, size_t size)
{
    const Elf64_Phdr *segment = elf_file_segment_at(file, address);

    if (!segment)
        return 0;

    uint64_t skip = address - segment->p_vaddr;
    ssize_t got = guarded_pread(file->fd, out, MIN(size, segment->p_filesz - skip),
                                (off_t)(file->base + segment->p_offset + skip));
    return got < 0 ? 0 : (size_t)got;
}

bool elf_file_code_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];

        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool elf_file_bias(const struct elf_file *file, uint64_t start, uint64_t end, uint64_t offset,
                   uint32_t flags, uint64_t *bias)
{
    for (const Elf64_Phdr *segment = file->segments; segment < file->segments + file->segment_count;
         segment++) {
        if (segment->p_type != PT_LOAD || (segment->p_flags & flags) != flags ||
            segment->p_offset >= offset + (end - start) ||
            segment->p_offset + segment->p_filesz <= offset)
            continue;
        *bias = start - offset + segment->p_offset - segment->p_vaddr;
        return true;
    }
    return false;
}

static bool read_section_headers(const struct elf_file *file, Elf64_Shdr *out, size_t count)
{
    if (file->is_64bit)
        return elf_file_read(file, file->header.e_shoff, out, count * sizeof(*out));
    for (size_t i = 0; i < count; i++) {
        Elf32_Shdr s;

        if (!elf_file_read(file, file->header.e_shoff + i * sizeof(s), &s, sizeof(s)))
            return false;
        out[i] = (Elf64_Shdr){s.sh_name, s.sh_type, s.sh_flags, s.sh_addr,      s.sh_offset,
                              s.sh_size, s.sh_link, s.sh_info,  s.sh_addralign, s.sh_entsize};
    }
    return true;
}

static void rename_old_compressed(struct elf_sections *sections)
{
    array_each (section, &sections->all) {
        if (strncmp(elf_sections_name(sections, section), OLD_COMPRESSED_PREFIX,
                    strlen(OLD_COMPRESSED_PREFIX)) != 0)
            continue;
        sections->names[++section->sh_name] = '.';
        section->sh_flags |= SHF_COMPRESSED;
    }
}

int elf_sections_read(struct elf_sections *sections, const struct elf_file *file)
{
    size_t count = file->header.e_shnum;

    if (count == 0 || !file->header.e_shoff)
        return elf_sections_imply(sections, file);
    if (count > ELF_MAX_SECTIONS)
        return -EFBIG;

    Elf64_Shdr *all = array_extend(&sections->all, count);
    if (!all)
        return -ENOMEM;
    if (file->header.e_shstrndx >= count || !read_section_headers(file, all, count))
        return -EBADMSG;

    const Elf64_Shdr *names = &all[file->header.e_shstrndx];
    if (names->sh_size > MAX_NAMES_SIZE)
        return -EBADMSG;
    sections->names = calloc(names->sh_size + 1, 1);
    if (!sections->names)
        return -ENOMEM;
    if (!elf_file_read(file, names->sh_offset, sections->names, names->sh_size))
        return -EBADMSG;
    sections->names_size = names->sh_size;
    rename_old_compressed(sections);
    return 0;
}

void elf_sections_free(struct elf_sections *sections)
{
    array_free(&sections->all);
    free(sections->names);
    *sections = (struct elf_sections){0};
}

const char *elf_sections_name(const struct elf_sections *sections, const Elf64_Shdr *section)
{
    return section->sh_name < sections->names_size ? sections->names + section->sh_name : "";
}

const Elf64_Shdr *elf_sections_find(const struct elf_sections *sections, const char *name)
{
    array_each (section, &sections->all) {
        if (elf_section_has_contents(section) &&
            strcmp(elf_sections_name(sections, section), name) == 0)
            return section;
    }
    return NULL;
}

const Elf64_Shdr *elf_sections_linked(const struct elf_sections *sections,
                                      const Elf64_Shdr *section)
{
    if (section->sh_link == 0 || section->sh_link >= sections->all.len)
        return NULL;
    return &sections->all.items[section->sh_link];
}

bool elf_file_section(const struct elf_file *file, const char *name, Elf64_Shdr *out)
{
    CLEANUP(elf_sections_free) struct elf_sections sections = {0};
    const Elf64_Shdr *found =
        elf_sections_read(&sections, file) == 0 ? elf_sections_find(&sections, name) : NULL;

    if (found)
        *out = *found;
    return found != NULL;
}

int elf_section_load(const struct elf_file *file, const Elf64_Shdr *section, size_t limit,
                     void **out)
{
    *out = NULL;
    if (!elf_section_has_contents(section) || section->sh_size > limit)
        return 0;

    CLEANUP(free_p) char *bytes = malloc(section->sh_size + 1);
    if (!bytes)
        return -ENOMEM;
    bytes[section->sh_size] = '\0';
    if (elf_file_read(file, section->sh_offset, bytes, section->sh_size))
        *out = TAKE(bytes);
    return 0;
}

int elf_file_load_section(const struct elf_file *file, const char *name, size_t limit,
                          Elf64_Shdr *header, void **out)
{
    *out = NULL;
    return elf_file_section(file, name, header) ? elf_section_load(file, header, limit, out) : 0;
}

static size_t build_id_among(const uint8_t *notes, size_t size, size_t alignment, uint8_t *out,
                             size_t capacity)
{
    Elf64_Nhdr note;

    for (size_t at = 0; at + sizeof(note) <= size;) {
        memcpy(&note, notes + at, sizeof(note));

        size_t name = at + sizeof(note);
        size_t value = roundup(name + note.n_namesz, alignment);
        if (value + note.n_descsz > size)
            break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
            memcmp(notes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0 &&
            note.n_descsz <= capacity) {
            memcpy(out, notes + value, note.n_descsz);
            return note.n_descsz;
        }
        at = roundup(value + note.n_descsz, alignment);
    }
    return 0;
}

static size_t build_id_in(const struct elf_file *file, uint64_t offset, uint64_t size, uint8_t *out,
                          size_t capacity)
{
    uint8_t notes[MAX_NOTES_SIZE];

    size = MIN(size, sizeof(notes));
    if (!elf_file_read(file, offset, notes, size))
        return 0;
    /* mold puts notes of both alignments in one segment. */
    return build_id_among(notes, size, 4, out, capacity)
               ?: build_id_among(notes, size, 8, out, capacity);
}

size_t elf_file_build_id(const struct elf_file *file, uint8_t *out, size_t capacity)
{
    CLEANUP(elf_sections_free) struct elf_sections sections = {0};
    size_t size = 0;

    for (size_t i = 0; size == 0 && i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];

        if (segment->p_type == PT_NOTE)
            size = build_id_in(file, segment->p_offset, segment->p_filesz, out, capacity);
    }
    /* A debug file's segments, if it has any, describe another file. */
    if (size > 0 || elf_sections_read(&sections, file) < 0)
        return size;
    array_each (section, &sections.all) {
        if (size == 0 && section->sh_type == SHT_NOTE)
            size = build_id_in(file, section->sh_offset, section->sh_size, out, capacity);
    }
    return size;
}

Elf64_Ehdr elf_header_make(uint16_t machine, uint64_t sections_offset, uint16_t section_count)
{
    return (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = machine,
        .e_version = EV_CURRENT,
        .e_shoff = sections_offset,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = section_count,
        .e_shstrndx = 1,
    };
}
