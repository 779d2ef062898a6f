#include "process/file_search.h"

#include "base/clock.h"
#include "base/guarded.h"
#include "base/macros.h"
#include "process/binary.h"
#include "process/elf_file.h"

#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* Every 64-bit process has the vDSO that dwell has. */
int file_search_vdso(const struct file_key *key)
{
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    if (!vdso || !key->inode)
        return -ENOEXEC;

    size_t size = vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize;
    CLEANUP(close_p) int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    return pwrite(fd, vdso, size, 0) == (ssize_t)size ? take_fd(&fd) : -EIO;
}

static bool has_build_id(int fd, const struct file_key *key)
{
    uint8_t id[KERNEL_BUILD_ID_MAX];
    struct elf_file elf;

    return elf_file_init(&elf, fd) == 0 &&
           elf_file_build_id(&elf, id, sizeof(id)) == key->build_id_size &&
           memcmp(id, key->build_id, key->build_id_size) == 0;
}

/*
 * For a file without a build-id. stat() and the mapping disagree about the device on overlayfs and
 * btrfs, and overlayfs may put its layer's number in the inode's top bits. A freed inode's number
 * is soon used again, so a file that was found by name must not have changed since it was mapped.
 */
static bool has_inode(int fd, const struct file_key *key, int64_t mapped_ns, bool by_name)
{
    struct statfs filesystem;
    struct stat status;

    if (guarded_fstat(fd, &status) < 0 || guarded_fstatfs(fd, &filesystem) < 0)
        return false;

    bool renumbers =
        filesystem.f_type == OVERLAYFS_SUPER_MAGIC || filesystem.f_type == BTRFS_SUPER_MAGIC;
    int64_t changed_ns = timespec_ns(status.st_ctim);
    int64_t mapped_unix_ns = mapped_ns + clock_ns(CLOCK_REALTIME) - monotonic_ns();

    if (by_name && changed_ns > mapped_unix_ns)
        return false;
    if (renumbers)
        return (uint32_t)status.st_ino == (uint32_t)key->inode;
    return status.st_ino == key->inode && status.st_dev == key->device;
}

/* Passes on a descriptor if it is the file's, and a failure as it is. */
static int checked(int fd, const struct file_key *key, const struct file_hints *hints, bool by_name)
{
    if (fd < 0 || (key->build_id_size ? has_build_id(fd, key)
                                      : has_inode(fd, key, hints->mapped_ns, by_name)))
        return fd;
    guarded_close_p(&fd);
    return -ESTALE;
}

/* Each of these ways may lead to another file by now, so whatever it opens is checked. */
int file_search(const struct roots *roots, const char *path, const struct file_key *key,
                const struct file_hints *hints)
{
    int root_fd = roots_fd(roots, hints->root), own_root_fd = roots_fd(roots, NULL);
    char link[96];

    (void)snprintf(link, sizeof(link), "/proc/%u/map_files/%llx-%llx", hints->task,
                   (unsigned long long)hints->start, (unsigned long long)hints->end);
    int fd = checked(open_task_link(hints->task, link), key, hints, false);
    if (fd >= 0)
        return fd;

    int by_name = checked(open_in_root(root_fd, path), key, hints, true);
    if (by_name >= 0)
        return by_name;

    /* map_files needs CAP_SYS_ADMIN; this reaches a deleted executable without it. */
    (void)snprintf(link, sizeof(link), "/proc/%u/exe", hints->task);
    fd = checked(open_task_link(hints->task, link), key, hints, false);
    if (fd < 0 && root_fd != own_root_fd)
        fd = checked(open_in_root(own_root_fd, path), key, hints, true);
    return fd >= 0 ? fd : by_name;
}
