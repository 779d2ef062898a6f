#include "process/file_key.h"

#include "base/map.h"
#include "base/text.h"

#include <sys/sysmacros.h>

#define DELETED_SUFFIX " (deleted)"

struct file_key file_key_of(const struct sideband_event *event)
{
    struct file_key key = {.path_hash =
                               hash_bytes(event->path, mapping_name_path_length(event->path))};

    if (mapping_name_is_vdso(event->path)) {
        key.inode = event->start > UINT32_MAX;
    } else if (event->build_id_size) {
        key.build_id_size = event->build_id_size;
        memcpy(key.build_id, event->build_id, event->build_id_size);
    } else {
        key.device = makedev(event->major, event->minor);
        key.inode = event->inode;
    }
    return key;
}

bool mapping_name_is_file(const char *name)
{
    if (name[0] != '/')
        return mapping_name_is_vdso(name);
    return !text_starts_with(name, "//anon") && !text_starts_with(name, "/dev/zero") &&
           !text_starts_with(name, "/anon_hugepage") && !text_starts_with(name, "/SYSV");
}

bool mapping_name_is_vdso(const char *name)
{
    return strcmp(name, "[vdso]") == 0;
}

size_t mapping_name_path_length(const char *name)
{
    return strlen(name) - (text_ends_with(name, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0);
}
