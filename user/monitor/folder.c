#include "monitor/folder.h"

#include "base/clock.h"
#include "base/strtab.h"
#include "base/text.h"
#include "base/user.h"
#include "record/seal.h"
#include "store/copy.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <zlib.h>

#define STAMP_LENGTH (sizeof("20260131T235959.999Z") - 1)
#define NAME_SIZE sizeof(((struct folder_file *)NULL)->name)
/* A killed monitor keeps its lock while the kernel takes its programs down. */
#define LOCK_PATIENCE_NS (2 * NS_PER_S)

static const char *const companions[] = PLACE_COMPANIONS;

struct folder {
    struct place place;
    int fd; /* holds the lock */
    char path[PATH_MAX - 2 * NAME_SIZE];
    ARRAY(struct folder_file) files;
    size_t strangers;
    struct folder_deletions deletions;
};

static int look_up(int dir_fd, const char *name, struct statx *status)
{
    return statx(dir_fd, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME,
                 status);
}

/* Only the start of `stamp` is read. */
static void make_name(const char *stamp, const struct statx *status, char name[NAME_SIZE])
{
    bool born = status->stx_mask & STATX_BTIME;
    uint64_t identity[] = {status->stx_ino, born ? (uint64_t)status->stx_btime.tv_sec : 0,
                           born ? status->stx_btime.tv_nsec : 0};
    uLong sum = crc32(0, (const Bytef *)stamp, STAMP_LENGTH);

    sum = crc32(sum, (const Bytef *)identity, sizeof(identity));
    (void)snprintf(name, NAME_SIZE, "%.*s-%08" PRIx32 STORE_ENDING, (int)STAMP_LENGTH, stamp,
                   (uint32_t)sum);
}

static void note_write(struct folder_file *file, int64_t unix_ns)
{
    if (file->written_boot_ns && unix_ns == file->written_unix_ns)
        return;
    file->written_unix_ns = unix_ns;
    file->written_boot_ns = clock_ns(CLOCK_BOOTTIME) - MAX(clock_ns(CLOCK_REALTIME) - unix_ns, 0);
}

/* Returns whether the name still belongs to the file that a monitor gave it to. */
static bool measure(const struct folder *folder, struct folder_file *file)
{
    char name[2 * NAME_SIZE];
    struct statx status;

    file->bytes = 0;
    if (look_up(folder->fd, file->name, &status) < 0 || !S_ISREG(status.stx_mode))
        return false;
    make_name(file->name, &status, name);
    if (strcmp(name, file->name) != 0)
        return false;
    file->bytes = (int64_t)status.stx_size;
    note_write(file, status.stx_mtime.tv_sec * NS_PER_S + status.stx_mtime.tv_nsec);
    for (size_t i = 0; i < COUNT_OF(companions); i++) {
        (void)snprintf(name, sizeof(name), "%s%s", file->name, companions[i]);
        if (look_up(folder->fd, name, &status) == 0)
            file->bytes += (int64_t)status.stx_size;
    }
    return true;
}

/* The log goes first, so that a crash leaves nothing that the next run can't recognise. */
static int delete_file(const struct folder *folder, struct folder_file *file)
{
    if (!measure(folder, file))
        return 0;
    place_remove_companions(&folder->place, file->name);
    return unlinkat(folder->fd, file->name, 0) < 0 && errno != ENOENT ? -errno : 0;
}

/* Makes what is missing of the path. What goes wrong here shows when the folder is opened. */
static void make_folders(const char *path)
{
    char part[PATH_MAX];
    struct error ignored;
    struct place place;
    uid_t uid;
    gid_t gid;

    for (size_t end = 1; path[end - 1] && end < sizeof(part); end++) {
        if (path[end] && path[end] != '/')
            continue;
        (void)snprintf(part, sizeof(part), "%.*s", (int)end, path);
        if (place_find(part, &place, &ignored) < 0)
            continue;
        CLEANUP(close_p) int parent = place.dir_fd;
        if (mkdirat(parent, place.name, 0700) < 0 || !user_behind_sudo(&uid, &gid))
            continue;
        CLEANUP(close_p) int made =
            openat(parent, place.name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (made < 0 || fchown(made, uid, gid) < 0)
            continue; /* some filesystems have no owners */
    }
}

static int find(struct folder *folder, const char *path, struct error *error)
{
    CLEANUP(free_p) char *inside = NULL;
    char link[32];

    if (asprintf(&inside, "%s/*" STORE_ENDING, path) < 0) {
        inside = NULL;
        return -ENOMEM;
    }
    make_folders(path);
    int result = place_find(inside, &folder->place, error);
    if (result < 0)
        return result;
    folder->fd = openat(folder->place.dir_fd, ".", O_DIRECTORY | O_CLOEXEC);
    if (folder->fd < 0)
        return error_system(error, errno, "can't open %s", path);

    (void)snprintf(link, sizeof(link), "/proc/self/fd/%d", folder->fd);
    ssize_t length = readlink(link, folder->path, sizeof(folder->path));
    if (length < 0 || (size_t)length == sizeof(folder->path))
        return error_system(error, length < 0 ? errno : ENAMETOOLONG, "can't open %s", path);
    return 0;
}

static int lock(const struct folder *folder, struct error *error)
{
    int64_t deadline_ns = monotonic_ns() + LOCK_PATIENCE_NS;

    while (flock(folder->fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return error_system(error, errno, "can't lock %s", folder->path);
        if (monotonic_ns() > deadline_ns)
            return error_set(error, EBUSY,
                             "another dwell monitor is writing to %s; stop it, or choose another "
                             "folder",
                             folder->path);
        usleep(20000);
    }
    return 0;
}

/* A thinned file has a dot before its name until it is whole. A run that was killed may leave one.
 */
static void delete_if_unfinished(const struct folder *folder, const char *hidden)
{
    char name[NAME_SIZE];
    struct statx status;

    if (strlen(hidden) <= STAMP_LENGTH || look_up(folder->fd, hidden, &status) < 0)
        return;
    make_name(hidden + 1, &status, name);
    if (strcmp(name, hidden + 1) != 0)
        return;
    place_remove_companions(&folder->place, hidden);
    unlinkat(folder->fd, hidden, 0);
}

static int take_entry(struct folder *folder, const char *name)
{
    struct folder_file file = {.start_ns = -1};
    size_t length = strlen(name);

    if (*name == '.')
        delete_if_unfinished(folder, name);
    if (*name == '.' || !text_ends_with(name, STORE_ENDING))
        return 0;
    if (length > STAMP_LENGTH && length < NAME_SIZE) {
        memcpy(file.name, name, length + 1);
        if (measure(folder, &file))
            return array_add(&folder->files, file);
    }
    folder->strangers++;
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct folder_file *)a)->name, ((const struct folder_file *)b)->name);
}

static int list(struct folder *folder, struct error *error)
{
    DIR *entries = opendir(folder->path);
    int result = 0;

    if (!entries)
        return error_system(error, errno, "can't read %s", folder->path);
    for (const struct dirent *entry; result == 0 && (entry = readdir(entries));)
        result = take_entry(folder, entry->d_name);
    closedir(entries);
    array_sort(&folder->files, compare_names);
    return result;
}

int folder_open(const char *path, struct folder **out, struct error *error)
{
    CLEANUP(folder_free_p) struct folder *folder = calloc(1, sizeof(*folder));

    if (!folder)
        return -ENOMEM;
    folder->fd = folder->place.dir_fd = -1;

    int result = find(folder, path, error);
    if (result == 0)
        result = lock(folder, error);
    if (result == 0)
        result = list(folder, error);
    if (result == 0)
        *out = TAKE(folder);
    return result;
}

void folder_free(struct folder *folder)
{
    if (!folder)
        return;
    close_p(&folder->fd);
    close_p(&folder->place.dir_fd);
    array_free(&folder->files);
    free(folder);
}

const char *folder_location(const struct folder *folder)
{
    return folder->path;
}

size_t folder_count(const struct folder *folder)
{
    return folder->files.len;
}

const struct folder_file *folder_file(const struct folder *folder, size_t index)
{
    return &folder->files.items[index];
}

void folder_path(const struct folder *folder, const struct folder_file *file, char out[PATH_MAX])
{
    (void)snprintf(out, PATH_MAX, "%s/%s", folder->path, file->name);
}

size_t folder_strangers(const struct folder *folder)
{
    return folder->strangers;
}

int64_t folder_bytes(const struct folder *folder)
{
    int64_t bytes = 0;

    array_each (file, &folder->files)
        bytes += file->bytes;
    return bytes;
}

int64_t folder_room(const struct folder *folder)
{
    struct statvfs status;

    if (fstatvfs(folder->fd, &status) < 0 || !status.f_blocks)
        return INT64_MAX;
    return (int64_t)(status.f_bavail * status.f_frsize);
}

/* Gives the file called `from` the name that its stamp and its identity make. */
static int give_name(const struct folder *folder, int fd, const char *from, const char *stamp,
                     char name[NAME_SIZE])
{
    struct statx status;

    if (look_up(fd, "", &status) < 0)
        return -errno;
    make_name(stamp, &status, name);
    return strcmp(from, name) == 0 ? 0 : place_rename_new(&folder->place, from, name);
}

static void make_stamp(int64_t unix_ns, char stamp[NAME_SIZE])
{
    time_t seconds = unix_ns / NS_PER_S;
    struct tm utc = {0};

    gmtime_r(&seconds, &utc);
    size_t used = strftime(stamp, NAME_SIZE, "%Y%m%dT%H%M%S", &utc);
    (void)snprintf(stamp + used, NAME_SIZE - used, ".%03dZ", (int)(unix_ns % NS_PER_S / NS_PER_MS));
}

int folder_add(struct folder *folder, int64_t unix_ns, struct error *error)
{
    struct folder_file file = {.written_boot_ns = clock_ns(CLOCK_BOOTTIME), .start_ns = -1};
    char temporary[NAME_MAX + 1], stamp[NAME_SIZE];

    make_stamp(unix_ns, stamp);
    if (array_reserve(&folder->files, folder->files.len + 1) < 0)
        return -ENOMEM;
    CLEANUP(close_p) int fd = place_create_temporary(&folder->place, 0600, temporary);
    int result = fd < 0 ? fd : give_name(folder, fd, temporary, stamp, file.name);
    if (result == 0)
        return array_add(&folder->files, file);
    if (fd >= 0)
        unlinkat(folder->fd, temporary, 0);
    return error_system(error, result, "can't write in %s", folder->path);
}

/* Forgets the files that someone has deleted or moved away, but for the newest. */
static void measure_all(struct folder *folder)
{
    size_t kept = 0, count = folder->files.len;

    for (size_t i = 0; i < count; i++)
        if (measure(folder, &folder->files.items[i]) || i + 1 == count)
            folder->files.items[kept++] = folder->files.items[i];
    folder->files.len = kept;
}

void folder_begin_newest(struct folder *folder, int64_t start_ns)
{
    folder->files.items[folder->files.len - 1].start_ns = start_ns;
    measure_all(folder);
}

bool folder_measure_newest(struct folder *folder)
{
    return folder->files.len && measure(folder, &folder->files.items[folder->files.len - 1]);
}

int folder_seal(struct folder *folder, const char *path, struct store_writer *store,
                struct error *error)
{
    struct place place = folder->place;
    struct folder_file *file = NULL;

    (void)snprintf(place.name, sizeof(place.name), "%s", text_basename(path));
    array_each (each, &folder->files)
        if (strcmp(each->name, place.name) == 0 && measure(folder, each))
            file = each;
    CLEANUP(close_p) int fd =
        file ? openat(folder->fd, place.name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0) {
        int result = file ? error_system(error, errno, "can't finish %s", path) : 0;
        store_writer_free(store);
        return result;
    }

    int result = seal_recording(store, &place, &fd, path, error);
    int named = give_name(folder, fd, place.name, place.name, file->name);
    if (named < 0)
        return error_system(error, named, "can't rename %s, so it will never be deleted", path);
    if (strcmp(place.name, file->name) != 0)
        place_sync_folder(&place);
    return result;
}

void folder_delete_newest(struct folder *folder)
{
    if (folder->files.len && delete_file(folder, &folder->files.items[folder->files.len - 1]) == 0)
        folder->files.len--;
}

const struct folder_file *folder_describe(struct folder *folder, size_t index)
{
    CLEANUP(store_reader_free_p) struct store_reader *reader = NULL;
    struct folder_file *file = &folder->files.items[index];
    char path[PATH_MAX];
    struct error ignored;

    if (file->is_described)
        return file;
    file->is_described = true;
    file->thinned = FOLDER_NOT_TO_THIN;
    folder_path(folder, file, path);
    if (store_reader_open(path, &reader, &ignored) == 0) {
        file->started_unix_ns = store_reader_info(reader)->started_unix_ns;
        file->duration_ns = store_reader_info(reader)->duration_ns;
        file->thinned = store_reader_info(reader)->thinned;
    }
    return file;
}

static int write_thinned(const struct folder *folder, const struct folder_file *files, size_t count,
                         const char *name, struct error *error)
{
    CLEANUP(free_p) const char **paths = (const char **)calloc(count, sizeof(*paths));
    CLEANUP(strtab_free) struct strtab texts = {0};
    CLEANUP(store_writer_free_p) struct store_writer *store = NULL;
    char path[PATH_MAX];

    for (size_t i = 0; i < count; i++) {
        folder_path(folder, &files[i], path);
        if (!paths || !(paths[i] = strtab_intern(&texts, path)))
            return -ENOMEM;
    }
    (void)snprintf(path, sizeof(path), "%s/%s", folder->path, name);

    int result = store_writer_new(path, path, &store, error)
                     ?: store_copy_thinned(paths, count, store, error);
    return result ?: store_stage(store) == STORE_WHOLE ? 0 : -EBUSY;
}

/* It keeps the time of the last of them, by which it will age. */
static int make_thinned(struct folder *folder, const struct folder_file *files, size_t count,
                        struct folder_file *made, struct error *error)
{
    int64_t written_ns = files[count - 1].written_unix_ns;
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                               {written_ns / NS_PER_S, written_ns % NS_PER_S}};
    char temporary[NAME_MAX + 1], hidden[NAME_SIZE + 1] = ".";
    CLEANUP(close_p) int fd = place_create_temporary(&folder->place, 0600, temporary);
    struct statx status;

    if (fd < 0)
        return fd;
    int result = look_up(fd, "", &status) < 0 ? -errno : 0;
    if (result == 0) {
        make_name(files[0].name, &status, made->name);
        memcpy(hidden + 1, made->name, NAME_SIZE);
        result = place_rename_new(&folder->place, temporary, hidden);
    }
    if (result < 0) {
        unlinkat(folder->fd, temporary, 0);
        return result;
    }
    result = write_thinned(folder, files, count, hidden, error);
    if (result == 0 && (futimens(fd, times) < 0 || (fsync(fd) < 0 && errno != EINVAL)))
        result = -errno;
    result = result ?: place_rename_new(&folder->place, hidden, made->name);
    delete_if_unfinished(folder, hidden);
    return result;
}

int folder_thin(struct folder *folder, size_t first, size_t count, struct error *error)
{
    struct folder_file *files = &folder->files.items[first];
    struct folder_file made = {.start_ns = files[0].start_ns,
                               .written_unix_ns = files[count - 1].written_unix_ns,
                               .written_boot_ns = files[count - 1].written_boot_ns};
    int result = make_thinned(folder, files, count, &made, error);

    for (size_t i = 0; i < count; i++) {
        files[i].thinned = FOLDER_NOT_TO_THIN;
        result = result ?: delete_file(folder, &files[i]);
    }
    if (result < 0)
        return result;
    (void)measure(folder, &made);
    files[0] = made;
    memmove(files + 1, files + count, (folder->files.len - first - count) * sizeof(*files));
    folder->files.len -= count - 1;
    return 0;
}

int folder_prune(struct folder *folder, const struct folder_bounds *bounds, struct error *error)
{
    /* The user may have made room. */
    if (folder_bytes(folder) > bounds->bytes)
        measure_all(folder);

    size_t kept = 0, count = folder->files.len;
    int64_t bytes = folder_bytes(folder), now_ns = clock_ns(CLOCK_BOOTTIME);
    int result = 0;
    for (size_t i = 0; i < count; i++) {
        struct folder_file file = folder->files.items[i];
        bool too_old = now_ns - file.written_boot_ns > bounds->age_ns;
        bool doomed = too_old || bytes > bounds->bytes;

        if (!doomed || result < 0 || (bounds->spare_newest && i + 1 == count)) {
            folder->files.items[kept++] = file;
            continue;
        }
        bytes -= file.bytes;
        result = delete_file(folder, &file);
        if (result < 0)
            error_system(error, result, "can't delete %s/%s", folder->path, file.name);
        else if (too_old)
            folder->deletions.too_old++;
        else
            folder->deletions.for_room++;
    }
    folder->files.len = kept;
    return result;
}

struct folder_deletions folder_deletions(const struct folder *folder)
{
    return folder->deletions;
}
