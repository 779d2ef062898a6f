/* Inlined functions, source files and lines, from DWARF. */
#pragma once

#include "symbols/answer.h"
#include "symbols/object.h"

struct debug_info;

/*
 * `file` was found at `path`, for the binary at `binary_path`, which must outlive the result.
 * `shared` is the file that dwz moved common entries to, or NULL. Fails as dwarf_image_new().
 */
int debug_info_open(const struct object *file, const struct object *shared, const char *path,
                    const char *binary_path, struct debug_info **out);
void debug_info_free(struct debug_info *info);

/*
 * Adds what is known of `address` to an answer that has one frame: its name if it has none, its
 * file and lines, and the frames inlined into it. Returns 0, -ENOMEM, -EBADMSG, -EFBIG, or
 * -ESTALE if a split unit's file has been written over.
 */
int debug_info_describe(struct debug_info *info, uint64_t address, struct answer *answer);

/* Why a unit's lines were left out, -EBADMSG, -EFBIG or -ENOMEM; or 0. */
int debug_info_lines_error(const struct debug_info *info);

/* Why a split unit's inlined frames were left out, as split_unit_open(); or 0. */
int debug_info_split_error(const struct debug_info *info);

/* Gives back the memory that is cheap to get again. */
void debug_info_rest(struct debug_info *info);

/* Frees what has been parsed, but keeps what has been unpacked. */
void debug_info_forget(struct debug_info *info);

/* An estimate. */
size_t debug_info_memory(const struct debug_info *info);
