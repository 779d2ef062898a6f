/*
 * An untrusted ELF file that is held open to read names from, piece by piece. libelf would load
 * whole tables, of whatever size the file claims, or map them and fault when the file is cut short.
 */
#pragma once

#include "process/binary.h"
#include "process/elf_file.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct build_id {
    uint8_t bytes[BUILD_ID_MAX];
    size_t size;
};

struct object {
    struct elf_file elf;
    struct elf_sections sections;
    uint64_t size;
    struct timespec modified;
    struct build_id build_id;
};

/* As fstat(), which glibc makes of a call that takes a path too, and that the sandbox refuses. */
static inline int file_status(int fd, struct stat *status)
{
    return (int)syscall(SYS_fstat, fd, status);
}

/* Keeps a duplicate of `fd`. -ENOEXEC if it isn't ELF, -EBADMSG if damaged, -EFBIG if too big. */
int object_open(int fd, uint64_t base, struct object **out);
void object_free(struct object *file);

/* Whether somebody has written over the file since it was opened. */
bool object_changed(struct object *file);

/* The first such section that has contents, or NULL. */
const Elf64_Shdr *object_section(const struct object *file, const char *name);
const Elf64_Shdr *object_section_at(const struct object *file, uint64_t address);

/* Whether all of the section lies inside the file. */
bool object_holds(const struct object *file, const Elf64_Shdr *section);

/* Reads exactly `size` bytes from `offset` in the section, or fails with -EBADMSG. */
int object_read(const struct object *file, const Elf64_Shdr *section, uint64_t offset, void *out,
                size_t size);

/* Reads a string, cut to fit `size`. */
int object_read_string(const struct object *file, const Elf64_Shdr *section, uint64_t offset,
                       char *out, size_t size);

size_t object_memory(const struct object *file);

bool build_id_equal(const struct build_id *id, const uint8_t *bytes, size_t size);
