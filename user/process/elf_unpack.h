/* Unpacks an ELF file's compressed sections, a piece at a time. */
#pragma once

#include "process/elf_file.h"

static inline bool elf_is_packed(const Elf64_Shdr *section)
{
    return section->sh_flags & SHF_COMPRESSED;
}

/* The size of a section's contents once unpacked. -EBADMSG; -ENOTSUP but for zlib and zstd. */
int elf_unpacked_size(const struct elf_file *file, const Elf64_Shdr *section, uint64_t *size);

/* Appends the `size` bytes of a compressed section to `fd`. -EBADMSG, -ENOSPC or -ENOMEM. */
int elf_unpack_to_file(const struct elf_file *file, const Elf64_Shdr *section, uint64_t size,
                       int fd);

/* Reads any section into memory that the caller frees. -EFBIG if it holds over `limit` bytes. */
int elf_unpack(const struct elf_file *file, const Elf64_Shdr *section, size_t limit, uint8_t **out,
               size_t *size);

/* Appends a section that is an xz stream to `fd`. -EFBIG if it holds over `limit` bytes. */
int elf_unpack_xz(const struct elf_file *file, const Elf64_Shdr *section, uint64_t limit, int fd);
