/* One image's executable memory, and what each part of it replaced. A zeroed one is empty. */
#pragma once

#include "base/array.h"
#include "process/files.h"
#include "process/image_info.h"

struct region {
    struct mapping mapping; /* the owner fills in the binary */
    struct file *file;      /* NULL for anonymous memory */
    int64_t mapped_ns, replaced_ns;
    bool may_be_displaced; /* it is no ELF file's, but may hold such a file's code */
    int64_t missed_ns;     /* when it was found to have been unmapped; else 0 */
};

struct regions {
    ARRAY(struct region) present; /* in address order, without overlaps */
    ARRAY(struct region) past;
};

void regions_free(struct regions *regions);

/* Fills empty `regions` with what is present in `from`. */
int regions_copy(struct regions *regions, const struct regions *from);

/* Replaces whatever `region` overlaps. Returns 1, 0 if that changes nothing, or -ENOMEM. */
int regions_add(struct regions *regions, const struct region *region);

/* Valid until the next change. */
struct region *regions_find(const struct regions *regions, uint64_t address, int64_t time_ns);

/* Notes which regions have nothing in common with `now`, which was mapped at `time_ns`. */
void regions_note_missing(struct regions *regions, const struct regions *now, int64_t time_ns);

/* Forgets what had been replaced or unmapped by `time_ns`. */
void regions_expire(struct regions *regions, int64_t time_ns);
