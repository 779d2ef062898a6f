#include "process/binary.h"

#include "base/errand.h"
#include "base/guarded.h"
#include "base/macros.h"
#include "base/map.h"
#include "base/text.h"
#include "process/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

/* RESOLVE_IN_ROOT gives up on ".." whenever anything on the machine is renamed or mounted. */
#define RESOLVE_ATTEMPTS 8

char *build_id_text(char out[BUILD_ID_TEXT_SIZE], const uint8_t *id, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        out[2 * i] = "0123456789abcdef"[id[i] >> 4];
        out[2 * i + 1] = "0123456789abcdef"[id[i] & 15];
    }
    out[2 * size] = '\0';
    return out;
}

struct binary *binary_new(enum binary_kind kind, const char *path)
{
    static atomic_uint last_id;
    struct binary *binary = calloc(1, sizeof(*binary));

    if (!binary)
        return NULL;
    binary->path = strdup(path);
    if (!binary->path) {
        free(binary);
        return NULL;
    }
    atomic_init(&binary->references, 1);
    binary->id = atomic_fetch_add(&last_id, 1) + 1;
    binary->kind = kind;
    binary->fd = binary->root_fd = binary->tmp_fd = binary->jitdump_folder_fd = -1;
    return binary;
}

void binary_set_file(struct binary *binary, int fd)
{
    struct elf_file file;

    binary->fd = fd;
    binary->open_error = 0;
    binary->is_elf = elf_file_init_at(&file, fd, binary->base) == 0;
    if (binary->is_elf)
        binary->build_id_size = elf_file_build_id(&file, binary->build_id, BUILD_ID_MAX);
}

struct binary *binary_ref(struct binary *binary)
{
    if (binary)
        atomic_fetch_add_explicit(&binary->references, 1, memory_order_relaxed);
    return binary;
}

void binary_unref(struct binary *binary)
{
    if (!binary || atomic_fetch_sub_explicit(&binary->references, 1, memory_order_acq_rel) != 1)
        return;
    guarded_close_p(&binary->fd);
    close_p(&binary->root_fd);
    close_p(&binary->tmp_fd);
    close_p(&binary->jitdump_folder_fd);
    free(binary->path);
    free(binary->jitdump_path);
    free(binary);
}

struct binary *binary_from_path(const char *path)
{
    CLEANUP(free_p) char *absolute = realpath(path, NULL);

    if (!absolute)
        return NULL;

    CLEANUP(close_p) int fd = open_regular(absolute);
    if (fd < 0) {
        errno = -fd;
        return NULL;
    }

    struct binary *binary = binary_new(BINARY_FILE, absolute);
    if (!binary)
        return NULL;
    binary_set_file(binary, take_fd(&fd));
    binary->root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return binary;
}

/* These hold "regular" files whose reads wait, or take data away from their real readers. */
static bool is_kernel_interface(const struct statfs *filesystem)
{
    return filesystem->f_type == PROC_SUPER_MAGIC || filesystem->f_type == SYSFS_MAGIC ||
           filesystem->f_type == DEBUGFS_MAGIC || filesystem->f_type == TRACEFS_MAGIC;
}

/* Opening a device can act on it, so a file is first held by O_PATH and looked at. */
static int reopen_if_regular(int path_fd)
{
    struct statfs filesystem;
    struct stat status;
    char link[64];

    if (guarded_fstat(path_fd, &status) < 0 || guarded_fstatfs(path_fd, &filesystem) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode) || is_kernel_interface(&filesystem))
        return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
    (void)snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);

    /* Without O_NONBLOCK, the file's owner could hold this up with a lease. */
    return (int)ERRAND(SUBJECT_FILE(path_fd), SYS_openat, AT_FDCWD, (long)link,
                       O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int open_regular(const char *path)
{
    CLEANUP(close_p) int path_fd = open(path, O_PATH | O_CLOEXEC);

    return path_fd < 0 ? -errno : reopen_if_regular(path_fd);
}

int open_task_link(uint32_t task, const char *link)
{
    CLEANUP(close_p) int path_fd =
        (int)ERRAND(SUBJECT_TASK(task), SYS_openat, AT_FDCWD, (long)link, O_PATH | O_CLOEXEC);

    return path_fd < 0 ? path_fd : reopen_if_regular(path_fd);
}

/* The path may lead through any mount, so its folder is what counts as stuck. */
static int resolve_in_root(int root_fd, const char *path, int flags)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC | flags,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    struct subject folder =
        SUBJECT_BELOW(root_fd, hash_bytes(path, (size_t)(text_basename(path) - path)));
    int fd = -EAGAIN;

    for (int attempt = 0; attempt < RESOLVE_ATTEMPTS && fd == -EAGAIN; attempt++)
        fd = (int)ERRAND(folder, SYS_openat2, root_fd, (long)path, (long)&how, sizeof(how));
    return fd;
}

int open_in_root(int root_fd, const char *path)
{
    CLEANUP(close_p) int path_fd = resolve_in_root(root_fd, path, 0);

    return path_fd < 0 ? path_fd : reopen_if_regular(path_fd);
}

int open_folder_in_root(int root_fd, const char *path)
{
    return resolve_in_root(root_fd, path, O_DIRECTORY);
}
