/*
 * The headers of an untrusted ELF file, of either class. Everything is read with pread and within
 * fixed limits, so a file that is damaged, huge or cut short while in use only makes reads fail.
 */
#pragma once

#include "base/array.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ELF_MAX_SEGMENTS 64
#define ELF_MAX_SECTIONS 8192

/* A 32-bit file's headers are widened. */
struct elf_file {
    int fd;        /* borrowed */
    uint64_t base; /* where it starts, in an archive; all its offsets count from there */
    bool is_64bit;
    Elf64_Ehdr header;
    Elf64_Phdr segments[ELF_MAX_SEGMENTS];
    size_t segment_count;
};

/* A zeroed one is empty. An old-style ".zdebug_info" shows as a compressed ".debug_info". */
struct elf_sections {
    ARRAY(Elf64_Shdr) all;
    char *names;
    size_t names_size;
    bool are_implied; /* the file has no headers, so its symbols' indexes mean nothing */
};

/* Needs no cleanup. -ENOEXEC if it isn't little-endian ELF, -EBADMSG if it is damaged. */
int elf_file_init_at(struct elf_file *file, int fd, uint64_t base);

static inline int elf_file_init(struct elf_file *file, int fd)
{
    return elf_file_init_at(file, fd, 0);
}

/* Whether all `size` bytes could be read. */
bool elf_file_read(const struct elf_file *file, uint64_t offset, void *out, size_t size);

/* Reads what is loaded at a virtual address, up to its segment's end. Returns the bytes read. */
size_t elf_file_read_loaded(const struct elf_file *file, uint64_t address, void *out, size_t size);

/* The loaded segment whose file contents hold a virtual address, or NULL. */
const Elf64_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address);

/* The virtual address of a file offset in executable memory. */
bool elf_file_code_address(const struct elf_file *file, uint64_t offset, uint64_t *address);

/*
 * What to add to the file's addresses in a process that maps it from `offset` at [start, end).
 * False if that holds none of a segment with these flags.
 */
bool elf_file_bias(const struct elf_file *file, uint64_t start, uint64_t end, uint64_t offset,
                   uint32_t flags, uint64_t *bias);

/* A file without section headers gets those that its segments imply.
 * Fills empty `sections`, which need freeing either way. -EBADMSG, -EFBIG or -ENOMEM. */
int elf_sections_read(struct elf_sections *sections, const struct elf_file *file);
int elf_sections_imply(struct elf_sections *sections, const struct elf_file *file);
void elf_sections_free(struct elf_sections *sections);

const char *elf_sections_name(const struct elf_sections *sections, const Elf64_Shdr *section);

/* The first section of this name that has contents, or NULL. */
const Elf64_Shdr *elf_sections_find(const struct elf_sections *sections, const char *name);

/* The section that `section` links to, or NULL. */
const Elf64_Shdr *elf_sections_linked(const struct elf_sections *sections,
                                      const Elf64_Shdr *section);

/* As elf_sections_find, for a caller that doesn't keep the table. */
bool elf_file_section(const struct elf_file *file, const char *name, Elf64_Shdr *out);

/*
 * Reads a section into memory that the caller frees, with a NUL after it. `*out` is NULL if it is
 * unreadable or larger than `limit`. Returns 0 or -ENOMEM.
 */
int elf_section_load(const struct elf_file *file, const Elf64_Shdr *section, size_t limit,
                     void **out);

/* As elf_file_section() and then elf_section_load(). */
int elf_file_load_section(const struct elf_file *file, const char *name, size_t limit,
                          Elf64_Shdr *header, void **out);

static inline bool elf_section_has_contents(const Elf64_Shdr *section)
{
    return section->sh_type != SHT_NOBITS && section->sh_size > 0;
}

/* Returns the size of the build-id, or 0 if there is none of at most `capacity` bytes. */
size_t elf_file_build_id(const struct elf_file *file, uint8_t *out, size_t capacity);

/* For a file that is made in memory, for libdw. Its section 1 must hold the sections' names. */
Elf64_Ehdr elf_header_make(uint16_t machine, uint64_t sections_offset, uint16_t section_count);
