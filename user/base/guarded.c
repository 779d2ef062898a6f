#include "base/guarded.h"

#include "base/errand.h"
#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* Only files in memory have seals. */
static bool is_in_memory(int fd)
{
    return fcntl(fd, F_GET_SEALS) >= 0;
}

static ssize_t read_if_cached(int fd, void *out, size_t size, off_t offset)
{
    return preadv2(fd, &(struct iovec){out, size}, 1, offset, RWF_NOWAIT);
}

/* Only the file systems of local disks can tell whether a read would wait. */
static bool may_have_server(int fd)
{
    char byte;

    return errands_have_begun() && read_if_cached(fd, &byte, 1, 0) < 0 && errno != EAGAIN &&
           !is_in_memory(fd);
}

/* Returns an errand's result as the C library would, and copies `size` bytes of what it wrote. */
static long deliver(long result, void *out, size_t size)
{
    if (result < 0) {
        errno = (int)-result;
        return -1;
    }
    memcpy(out, errand_buffer(), size);
    return result;
}

static ssize_t read_some(int fd, void *out, size_t size, off_t offset)
{
    ssize_t got = read_if_cached(fd, out, size, offset);

    if (got > 0)
        return got;
    if (is_in_memory(fd))
        return pread(fd, out, size, offset);
    got = ERRAND(SUBJECT_FILE(fd), SYS_pread64, fd, (long)errand_buffer(),
                 (long)MIN(size, ERRAND_BUFFER_SIZE), offset);
    return deliver(got, out, (size_t)got);
}

ssize_t guarded_pread(int fd, void *out, size_t size, off_t offset)
{
    size_t done = 0;

    if (!errands_have_begun())
        return pread(fd, out, size, offset);
    while (done < size) {
        ssize_t got = read_some(fd, (char *)out + done, size - done, offset + (off_t)done);

        if (got <= 0)
            return got < 0 ? got : (ssize_t)done;
        done += (size_t)got;
    }
    return (ssize_t)done;
}

int guarded_fstat(int fd, struct stat *out)
{
    if (!may_have_server(fd))
        return fstat(fd, out);
    return (int)deliver(ERRAND(SUBJECT_FILE(fd), SYS_fstat, fd, (long)errand_buffer()), out,
                        sizeof(*out));
}

int guarded_fstatfs(int fd, struct statfs *out)
{
    if (!may_have_server(fd))
        return fstatfs(fd, out);
    return (int)deliver(ERRAND(SUBJECT_FILE(fd), SYS_fstatfs, fd, (long)errand_buffer()), out,
                        sizeof(*out));
}

void guarded_close_p(const int *fd)
{
    if (*fd >= 0 && may_have_server(*fd))
        errand_close(*fd);
    else
        close_p(fd);
}
