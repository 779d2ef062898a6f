/*
 * A file's debug sections, laid out in memory as an ELF file of their own, for libdw. Given the
 * real file, libdw would unpack every section into the heap. Here it sees only what naming needs.
 * The sections are mapped, so a file that is cut short while it is read ends the parser.
 */
#pragma once

#include "process/cursor.h"
#include "symbols/object.h"

#include <libelf.h>

/* Of the sections that naming needs, once unpacked. */
#define DWARF_IMAGE_MAX_SIZE (UINT64_C(2) << 30)

enum dwarf_section {
    DWARF_LINE,
    DWARF_LINE_STR,
    DWARF_STR,
    DWARF_INFO,
    DWARF_ABBREV,
    DWARF_RNGLISTS,
    DWARF_RANGES,
    DWARF_ARANGES,
    DWARF_ADDR,
    DWARF_STR_OFFSETS,
    DWARF_CU_INDEX,
    DWARF_SECTION_COUNT
};

/* One file may have both sets. */
enum dwarf_set {
    DWARF_PLAIN,
    DWARF_SPLIT, /* the sections that end in ".dwo", and their index */
};

struct dwarf_image;

/* -EBADMSG, -EFBIG, -ENOTSUP for an unknown compression, -ENOSPC if it can't be unpacked. */
int dwarf_image_new(const struct object *file, enum dwarf_set set, struct dwarf_image **out);

/* Part of a section, cut to what there is. */
struct dwarf_slice {
    const struct dwarf_image *from; /* NULL for none; not itself joined */
    uint64_t offset, size;
};

/* Makes each section of a slice of the same section of another image, which may then be freed. */
int dwarf_image_join(const struct dwarf_slice slices[DWARF_SECTION_COUNT],
                     struct dwarf_image **out);
void dwarf_image_free(struct dwarf_image *image);

/* Owned by the image. */
Elf *dwarf_image_elf(const struct dwarf_image *image);

/* Empty if the file lacks it. */
struct cursor dwarf_image_section(const struct dwarf_image *image, enum dwarf_section section);

/* Gives back the pages that can be read from a file again. Pointers stay valid. */
void dwarf_image_release(struct dwarf_image *image);

/* The memory that dwarf_image_release() can't give back. */
size_t dwarf_image_memory(const struct dwarf_image *image);
