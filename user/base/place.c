#include "base/place.h"

#include "base/user.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/random.h>
#include <sys/vfs.h>

#define MAX_LINKS 40
/* In the page that SQLite keeps for locks and never reads, past the bytes that it locks itself. */
#define LOCKED_BYTE (0x40000000 + 1024)

bool place_trusts(uid_t owner)
{
    uid_t uid;
    gid_t gid;

    return owner == 0 || owner == geteuid() || (user_behind_sudo(&uid, &gid) && owner == uid);
}

static atomic_bool any_is_foreign;

bool place_any_is_foreign(void)
{
    return any_is_foreign;
}

static bool is_foreign(const struct place *place)
{
    struct stat folder;
    uid_t uid;
    gid_t gid;

    if (place_is_special(place))
        return false;
    return user_behind_sudo(&uid, &gid) || fstat(place->dir_fd, &folder) < 0 ||
           folder.st_uid != geteuid() || (folder.st_mode & S_IRWXU) != S_IRWXU;
}

bool place_is_special(const struct place *place)
{
    return place->is_descriptor || (place->found.st_mode && !S_ISREG(place->found.st_mode));
}

struct path_walk {
    struct place place;
    char rest[PATH_MAX]; /* the part of the path still to follow */
    int links;
};

static int enter(struct path_walk *walk, int dir_fd)
{
    if (dir_fd < 0)
        return -errno;
    close_p(&walk->place.dir_fd);
    walk->place.dir_fd = dir_fd;
    return 0;
}

static int splice_link(struct path_walk *walk, int link_fd)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(link_fd, "", target, sizeof(target));
    size_t rest = strlen(walk->rest) + 1;

    if (length < 0)
        return -errno;
    if (++walk->links > MAX_LINKS)
        return -ELOOP;
    if ((size_t)length + rest > sizeof(walk->rest))
        return -ENAMETOOLONG;
    memmove(walk->rest + length, walk->rest, rest);
    memcpy(walk->rest, target, (size_t)length);
    return target[0] == '/' ? enter(walk, open("/", O_PATH | O_CLOEXEC)) : 0;
}

static bool is_in_proc(int fd)
{
    struct statfs filesystem;

    return fstatfs(fd, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
}

/* Follows one component. Returns 1 after the last, and -EXDEV at somebody else's link. */
static int step(struct path_walk *walk)
{
    struct place *place = &walk->place;
    const char *start = walk->rest + strspn(walk->rest, "/");
    size_t length = strcspn(start, "/");

    if (!length)
        return -EISDIR;
    if (length > NAME_MAX)
        return -ENAMETOOLONG;
    memcpy(place->name, start, length);
    place->name[length] = '\0';
    memmove(walk->rest, start + length, strlen(start + length) + 1);

    bool last = !walk->rest[0];
    CLEANUP(close_p) int fd = openat(place->dir_fd, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    place->found = (struct stat){0};
    if (fd < 0)
        return last && errno == ENOENT ? 1 : -errno;
    if (fstat(fd, &place->found) < 0)
        return -errno;
    if (!S_ISLNK(place->found.st_mode))
        return last ? 1 : enter(walk, take_fd(&fd));
    if (!place_trusts(place->found.st_uid))
        return -EXDEV;
    if (!is_in_proc(fd))
        return splice_link(walk, fd);
    if (!last)
        return enter(walk, openat(place->dir_fd, place->name, O_PATH | O_CLOEXEC));
    place->is_descriptor = true;
    return fstatat(place->dir_fd, place->name, &place->found, 0) < 0 ? -errno : 1;
}

int place_refuse(const char *path, int code, struct error *error)
{
    if (code == -EBUSY)
        return error_set(error, code,
                         "won't replace %s: another dwell is recording into it; choose another "
                         "name with -o",
                         path);
    return error_set(error, code, "can't write %s: %s%s", path, strerror(-code),
                     error_remedy(code, "; choose another path"));
}

int place_find(const char *path, struct place *out, struct error *error)
{
    struct path_walk walk = {.place.dir_fd = -1};
    int result = *path ? enter(&walk, open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC)) : -ENOENT;

    if (snprintf(walk.rest, sizeof(walk.rest), "%s", path) >= (int)sizeof(walk.rest))
        result = -ENAMETOOLONG;
    while (result == 0)
        result = step(&walk);
    if (result > 0 && S_ISDIR(walk.place.found.st_mode))
        result = -EISDIR;
    if (result > 0) {
        if (is_foreign(&walk.place))
            any_is_foreign = true;
        *out = walk.place;
        return 0;
    }
    close_p(&walk.place.dir_fd);
    if (result == -EXDEV)
        return error_set(error, EPERM,
                         "won't write %s: '%s' is a link that another user made; remove it, or "
                         "choose another path",
                         path, walk.place.name);
    return place_refuse(path, result, error);
}

static int open_for_user(const struct place *place, const char *name, int flags, mode_t mode)
{
    CLEANUP(close_p) int fd = openat(place->dir_fd, name, flags | O_RDWR | O_CLOEXEC, mode);
    uid_t uid;
    gid_t gid;

    if (fd < 0)
        return -errno;
    /* Some filesystems have no owners, which is no reason to lose the data. */
    if (user_behind_sudo(&uid, &gid) && fchown(fd, uid, gid) < 0 && errno == EDQUOT) {
        if (flags & O_CREAT)
            unlinkat(place->dir_fd, name, 0);
        return -EDQUOT;
    }
    return take_fd(&fd);
}

int place_create(const struct place *place, const char *name, mode_t mode)
{
    return open_for_user(place, name, O_CREAT | O_EXCL, mode);
}

static int choose_temporary_name(char name[NAME_MAX + 1])
{
    unsigned long long random;

    if (getrandom(&random, sizeof(random), GRND_INSECURE) != sizeof(random))
        return -errno;
    (void)snprintf(name, NAME_MAX + 1, ".dwell-%016llx", random);
    return 0;
}

int place_create_temporary(const struct place *place, mode_t mode, char name[NAME_MAX + 1])
{
    int result = choose_temporary_name(name);

    return result < 0 ? result : place_create(place, name, mode);
}

int place_create_nameless(const struct place *place, mode_t mode)
{
    /* Only /proc can give it a name later. */
    return access("/proc/self/fd", F_OK) < 0 ? -ENOTSUP
                                             : open_for_user(place, ".", O_TMPFILE, mode);
}

int place_name_temporary(const struct place *place, int fd, char name[NAME_MAX + 1])
{
    char link[32];
    int result = choose_temporary_name(name);

    (void)snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    if (result == 0 && linkat(AT_FDCWD, link, place->dir_fd, name, AT_SYMLINK_FOLLOW) < 0)
        result = -errno;
    return result;
}

int place_rename_new(const struct place *place, const char *from, const char *to)
{
    int dir = place->dir_fd;

    if (renameat2(dir, from, dir, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL)
        return -errno;
    /* NFS takes no flags. */
    if (faccessat(dir, to, F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0)
        return -EEXIST;
    return renameat(dir, from, dir, to) < 0 ? -errno : 0;
}

void place_remove_companions(const struct place *place, const char *name)
{
    static const char *const endings[] = PLACE_COMPANIONS;
    char companion[NAME_MAX + 16];

    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        (void)snprintf(companion, sizeof(companion), "%s%s", name, endings[i]);
        unlinkat(place->dir_fd, companion, 0);
    }
}

void place_sync_folder(const struct place *place)
{
    CLEANUP(close_p) int fd = openat(place->dir_fd, ".", O_DIRECTORY | O_CLOEXEC);

    if (fd >= 0)
        (void)fsync(fd);
}

int place_lock(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = LOCKED_BYTE, .l_len = 1};

    /* A filesystem without locks is no reason not to record. */
    return fcntl(fd, F_OFD_SETLK, &lock) < 0 && errno == EAGAIN ? -EBUSY : 0;
}

bool place_is_locked(const struct place *place)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = LOCKED_BYTE, .l_len = 1};
    CLEANUP(close_p) int fd =
        openat(place->dir_fd, place->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool place_holds(const struct place *place, int fd)
{
    struct stat named, opened;

    return fstatat(place->dir_fd, place->name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           fstat(fd, &opened) == 0 && named.st_dev == opened.st_dev &&
           named.st_ino == opened.st_ino;
}
