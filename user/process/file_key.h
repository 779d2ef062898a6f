/* What the kernel says of a mapped file, by which it is known before it is opened. */
#pragma once

#include "capture/sideband.h"

#include <stdbool.h>

#define KERNEL_BUILD_ID_MAX 20

/* Either the build-id, or the device and inode, are zero. */
struct file_key {
    uint64_t path_hash;
    uint64_t device, inode; /* of a vDSO, `inode` is 1 for 64-bit processes' and else 0 */
    uint64_t base;          /* of a member of an archive */
    uint32_t build_id_size;
    uint8_t build_id[KERNEL_BUILD_ID_MAX];
};

/* Of the file that a SIDEBAND_MMAP event names. */
struct file_key file_key_of(const struct sideband_event *event);

/* Whether a mapping's name is that of a file or the vDSO, and not of anonymous memory. */
bool mapping_name_is_file(const char *name);
bool mapping_name_is_vdso(const char *name);

/* How much of a mapping's name is the file's path: all but any " (deleted)". */
size_t mapping_name_path_length(const char *name);
