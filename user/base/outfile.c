#include "base/outfile.h"

#include "base/place.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define BUFFER_SIZE (64 * 1024)

struct outfile {
    char *path;
    struct place place;
    int fd;
    bool in_place;
    char temporary[NAME_MAX + 1]; /* "" while the file has no name of its own */
    FILE *stream;
    int write_error; /* the first, which stdio would forget */
    char buffer[BUFFER_SIZE];
};

static ssize_t write_all(void *cookie, const char *bytes, size_t size)
{
    struct outfile *file = cookie;

    for (size_t done = 0; done < size && !file->write_error;) {
        ssize_t written = write(file->fd, bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            file->write_error = errno;
    }
    return file->write_error ? 0 : (ssize_t)size;
}

static int open_in_place(struct outfile *file)
{
    const struct place *place = &file->place;
    /* A descriptor's file may be a shell's ">>", or already hold the command's own output. */
    int flags = O_WRONLY | O_NOCTTY | O_CLOEXEC | (place->is_descriptor ? O_APPEND : O_NOFOLLOW);
    struct stat opened;

    if (!place->is_descriptor && !place_trusts(place->found.st_uid))
        return -EPERM;
    file->in_place = true;
    file->fd = openat(place->dir_fd, place->name, flags);
    if (file->fd < 0 || fstat(file->fd, &opened) < 0)
        return -errno;
    /* Whoever can write to the folder may have put something else there since. */
    return opened.st_dev == place->found.st_dev && opened.st_ino == place->found.st_ino ? 0
                                                                                        : -EPERM;
}

static int open_temporary(struct outfile *file, mode_t mode)
{
    const struct place *place = &file->place;

    if (place->found.st_mode) {
        if (faccessat(place->dir_fd, place->name, W_OK, AT_EACCESS) < 0)
            return -errno;
        if (place_is_locked(place))
            return -EBUSY;
        mode &= place->found.st_mode;
    }
    /* A file with no name leaves nothing behind, however dwell ends. */
    file->fd = place_create_nameless(place, mode);
    if (file->fd < 0)
        file->fd = place_create_temporary(place, mode, file->temporary);
    if (file->fd >= 0)
        return 0;
    file->temporary[0] = '\0';
    return file->fd;
}

static int open_target(struct outfile *file, mode_t mode, struct error *error)
{
    if (strcmp(file->path, "-") == 0) {
        file->in_place = true;
        file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
        return file->fd < 0 ? error_system(error, errno, "can't write to standard output") : 0;
    }

    int result = place_find(file->path, &file->place, error);
    if (result < 0)
        return result;
    result = place_is_special(&file->place) ? open_in_place(file) : open_temporary(file, mode);
    return result < 0 ? place_refuse(file->path, result, error) : 0;
}

int outfile_open(const char *path, mode_t mode, struct outfile **out, struct error *error)
{
    CLEANUP(outfile_free_p) struct outfile *file = calloc(1, sizeof(*file));

    if (!file)
        return error_system(error, ENOMEM, "can't write %s", path);
    file->fd = file->place.dir_fd = -1;
    file->path = strdup(path);
    file->stream = fopencookie(file, "w", (cookie_io_functions_t){.write = write_all});
    if (!file->path || !file->stream)
        return error_system(error, ENOMEM, "can't write %s", path);
    (void)setvbuf(file->stream, file->buffer, _IOFBF, sizeof(file->buffer));

    int result = open_target(file, mode, error);
    if (result < 0)
        return result;
    *out = TAKE(file);
    return 0;
}

void outfile_free(struct outfile *file)
{
    if (!file)
        return;
    file->write_error = ECANCELED;
    fclose_p(&file->stream);
    close_p(&file->fd);
    if (file->temporary[0])
        unlinkat(file->place.dir_fd, file->temporary, 0);
    close_p(&file->place.dir_fd);
    free(file->path);
    free(file);
}

const char *outfile_path(const struct outfile *file)
{
    return file->path;
}

FILE *outfile_stream(const struct outfile *file)
{
    return file->stream;
}

int outfile_commit(struct outfile *file, struct error *error)
{
    const struct place *place = &file->place;

    (void)fflush(file->stream);
    int cause = file->write_error;
    if (!file->in_place && place_is_locked(place))
        return place_refuse(file->path, -EBUSY, error);
    if (!cause && !file->in_place && !file->temporary[0])
        cause = -place_name_temporary(place, file->fd, file->temporary);
    if (!cause && close(take_fd(&file->fd)) < 0)
        cause = errno;
    if (!cause && !file->in_place &&
        renameat(place->dir_fd, file->temporary, place->dir_fd, place->name) < 0)
        cause = errno;
    if (cause)
        return error_system(error, cause, "can't write %s",
                            strcmp(file->path, "-") == 0 ? "to standard output" : file->path);
    file->temporary[0] = '\0';
    return 0;
}

int outfile_copy(struct outfile *file, const char *source, struct error *error)
{
    CLEANUP(close_p) int fd = open(source, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    char bytes[BUFFER_SIZE];
    ssize_t got = -1;

    while (fd >= 0 && !file->write_error && (got = read(fd, bytes, sizeof(bytes))) > 0)
        (void)fwrite(bytes, 1, (size_t)got, file->stream);
    if (got < 0)
        return error_system(error, errno, "can't read %s", source);
    if (!file->in_place && fflush(file->stream) == 0 && fsync(file->fd) < 0 && errno != EINVAL)
        file->write_error = errno;
    int result = outfile_commit(file, error);
    if (result == 0 && !file->in_place) {
        place_remove_companions(&file->place, file->place.name);
        place_sync_folder(&file->place);
    }
    return result;
}
