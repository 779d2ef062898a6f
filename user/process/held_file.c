#include "process/held_file.h"

#include "base/guarded.h"
#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>

#define FRESH_S 600
#define MAX_COPY_SIZE (2 << 20)
#define MAX_COPIES_SIZE (8 << 20)

/*
 * A program that was written a moment ago may be overwritten in place as soon as it has exited,
 * before its samples have been named. Those just unpacked from a package or an image keep their
 * old times, and so don't use up the room. Returns a copy's descriptor, or -1.
 */
static int copy_if_fresh(int fd, const struct stat *status, off_t *copies_size)
{
    off_t size = status->st_size;

    if (time(NULL) - status->st_mtim.tv_sec > FRESH_S || size > MAX_COPY_SIZE ||
        *copies_size + size > MAX_COPIES_SIZE)
        return -1;

    CLEANUP(close_p) int copy = memfd_create("binary", MFD_CLOEXEC);
    CLEANUP(free_p) void *bytes = malloc((size_t)size);
    if (copy < 0 || !bytes || guarded_pread(fd, bytes, (size_t)size, 0) != size ||
        pwrite(copy, bytes, (size_t)size, 0) != size)
        return -1;
    *copies_size += size;
    return take_fd(&copy);
}

int held_file_open(struct held_file *held, enum binary_kind kind, const char *path, int fd,
                   uint64_t base, off_t *copies_size)
{
    CLEANUP(guarded_close_p) int original = fd;
    struct stat status;

    if (guarded_fstat(original, &status) < 0)
        return -errno;

    struct binary *binary = binary_new(kind, path);
    if (!binary)
        return -ENOMEM;

    int copy = kind == BINARY_VDSO ? -1 : copy_if_fresh(original, &status, copies_size);
    binary->base = base;
    binary_set_file(binary, copy >= 0 ? copy : take_fd(&original));
    held_file_release(held);
    *held = (struct held_file){binary, status, copy >= 0, take_fd(&original)};
    return 0;
}

void held_file_share(struct held_file *held, const struct held_file *other)
{
    int fd = other->is_copy ? fcntl(other->original_fd, F_DUPFD_CLOEXEC, 0) : -1;
    const struct held_file same = {binary_ref(other->binary), other->status, fd >= 0, fd};

    held_file_release(held);
    *held = same;
}

void held_file_release(struct held_file *held)
{
    binary_unref(held->binary);
    if (held->is_copy)
        guarded_close_p(&held->original_fd);
    *held = (struct held_file){0};
}

bool held_file_is_open(const struct held_file *held)
{
    return held->binary && held->binary->fd >= 0;
}

/* A file that took the place of another may have its build-id, which ignores symbols' names. */
static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_nlink == b->st_nlink && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

bool held_file_was_overwritten(const struct held_file *held)
{
    struct stat now;

    if (!held_file_is_open(held) || held->binary->kind == BINARY_VDSO)
        return false;
    if (guarded_fstat(held->is_copy ? held->original_fd : held->binary->fd, &now) < 0)
        return errno != ETIMEDOUT;
    return !is_unchanged(&now, &held->status);
}
