#include "symbols/object.h"

#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

DEFINE_CLEANUP(struct object, object_free)

static struct build_id read_build_id(const struct object *file)
{
    struct build_id id;

    id.size = elf_file_build_id(&file->elf, id.bytes, sizeof(id.bytes));
    return id;
}

int object_open(int fd, uint64_t base, struct object **out)
{
    CLEANUP(object_free_p) struct object *file = calloc(1, sizeof(*file));
    struct stat status;
    int err;

    if (!file)
        return -ENOMEM;
    file->elf.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (file->elf.fd < 0 || file_status(file->elf.fd, &status) < 0)
        return errno == EMFILE ? -EMFILE : -EIO;
    file->size = status.st_size - base;
    file->modified = status.st_mtim;
    err = elf_file_init_at(&file->elf, file->elf.fd, base);
    if (err == 0)
        err = elf_sections_read(&file->sections, &file->elf);
    if (err < 0)
        return err;
    file->build_id = read_build_id(file);
    *out = TAKE(file);
    return 0;
}

void object_free(struct object *file)
{
    if (!file)
        return;
    close_p(&file->elf.fd);
    elf_sections_free(&file->sections);
    free(file);
}

bool object_changed(struct object *file)
{
    struct stat status;
    struct build_id now;

    if (file_status(file->elf.fd, &status) < 0 || status.st_size - file->elf.base != file->size)
        return true;
    if (status.st_mtim.tv_sec == file->modified.tv_sec &&
        status.st_mtim.tv_nsec == file->modified.tv_nsec)
        return false;
    /* It may only have been touched. */
    now = read_build_id(file);
    if (!build_id_equal(&file->build_id, now.bytes, now.size))
        return true;
    file->modified = status.st_mtim;
    return false;
}

const Elf64_Shdr *object_section(const struct object *file, const char *name)
{
    return elf_sections_find(&file->sections, name);
}

const Elf64_Shdr *object_section_at(const struct object *file, uint64_t address)
{
    array_each (section, &file->sections.all)
        if (elf_section_has_contents(section) && (section->sh_flags & SHF_ALLOC) &&
            address - section->sh_addr < section->sh_size)
            return section;
    return NULL;
}

bool object_holds(const struct object *file, const Elf64_Shdr *section)
{
    return section->sh_type != SHT_NOBITS && section->sh_offset <= file->size &&
           section->sh_size <= file->size - section->sh_offset;
}

int object_read(const struct object *file, const Elf64_Shdr *section, uint64_t offset, void *out,
                size_t size)
{
    if (!object_holds(file, section) || offset > section->sh_size ||
        size > section->sh_size - offset)
        return -EBADMSG;
    return elf_file_read(&file->elf, section->sh_offset + offset, out, size) ? 0 : -EBADMSG;
}

int object_read_string(const struct object *file, const Elf64_Shdr *section, uint64_t offset,
                       char *out, size_t size)
{
    size_t length;

    if (offset >= section->sh_size)
        return -EBADMSG;
    length = MIN(size - 1, section->sh_size - offset);
    out[length] = '\0';
    return object_read(file, section, offset, out, length);
}

size_t object_memory(const struct object *file)
{
    return file ? sizeof(*file) + file->sections.all.cap * sizeof(Elf64_Shdr) +
                      file->sections.names_size
                : 0;
}

bool build_id_equal(const struct build_id *id, const uint8_t *bytes, size_t size)
{
    return size > 0 && id->size == size && memcmp(id->bytes, bytes, size) == 0;
}
