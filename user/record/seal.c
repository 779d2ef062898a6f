#include "record/seal.h"

#include <errno.h>
#include <fcntl.h>

/* The copy has the same pages, so whoever opens it beside the old log still reads it right. */
static int replace_with_copy(struct store_writer *store, const struct place *place, int *fd)
{
    char name[NAME_MAX + 1], path[NAME_MAX + 32];
    CLEANUP(close_p) int copy = place_create_temporary(place, 0600, name);

    if (copy < 0)
        return copy;
    (void)snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", place->dir_fd, name);
    int result = place_lock(copy);
    if (result == 0)
        result = store_clone(store, path);
    if (result == 0 &&
        (fsync(copy) < 0 || renameat(place->dir_fd, name, place->dir_fd, place->name) < 0))
        result = -errno;
    place_remove_companions(place, result == 0 ? place->name : name);
    if (result < 0) {
        unlinkat(place->dir_fd, name, 0);
        return result;
    }
    close_p(fd);
    *fd = take_fd(&copy);
    return 0;
}

int seal_recording(struct store_writer *store, const struct place *place, int *fd,
                   const char *label, struct error *error)
{
    enum store_stage stage = store_stage(store);
    int result = stage == STORE_ENDS_IN_LOG ? replace_with_copy(store, place, fd) : 0;

    store_writer_free(store);
    if (result < 0)
        return error_system(error, result,
                            "%s is whole only with its -wal and -shm files: another program is "
                            "reading it, and a copy can't be written",
                            label);
    if (fsync(*fd) < 0 && errno != EINVAL)
        return error_system(error, errno, "%s may not be whole: can't write it to the disk", label);
    /* SQLite leaves them while anyone has the file open. */
    if (stage == STORE_WHOLE)
        place_remove_companions(place, place->name);
    place_sync_folder(place);
    return 0;
}
