#include "symbols/supply.h"

#include "base/clock.h"
#include "base/guarded.h"
#include "symbols/dwarf_image.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

/* File times are coarse, and so is a process's start. */
#define START_SLACK_NS NS_PER_S

/* Takes `fd`, which may be a negative errno. A core file is ELF, but holds a process's secrets. */
static int only_elf(int fd)
{
    Elf64_Ehdr header;

    if (fd < 0 || (guarded_pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
                   memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type != ET_CORE))
        return fd;
    guarded_close_p(&fd);
    return -ENOEXEC;
}

static int open_debug_file(const struct binary *binary, uint64_t root, const char *path)
{
    CLEANUP(close_p) int own = root == DEBUG_ROOT_OWN ? open("/", O_PATH | O_CLOEXEC) : -1;

    return open_in_root(root == DEBUG_ROOT_OWN ? own : binary->root_fd, path);
}

static int open_scratch(uint64_t size)
{
    struct statvfs space;

    if (size > DWARF_IMAGE_MAX_SIZE || statvfs(scratch_folder(), &space) < 0 ||
        space.f_bavail * space.f_frsize < 4 * size)
        return -ENOSPC;

    int fd = open(scratch_folder(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : fd;
}

/* Anyone can leave a file in /tmp under another process's number. */
static int open_jit_file(const struct binary *binary, int folder_fd, const char *name)
{
    CLEANUP(guarded_close_p) int fd = open_in_root(folder_fd, name);
    struct stat status;

    if (fd < 0)
        return fd == -EPERM ? -EACCES : fd;
    if (guarded_fstat(fd, &status) < 0 || status.st_mtim.tv_sec < 0 ||
        status.st_mtim.tv_sec >= INT64_MAX / NS_PER_S ||
        timespec_ns(status.st_mtim) + START_SLACK_NS < binary->started_unix_ns)
        return -ENOENT;
    return status.st_uid == 0 || status.st_uid == binary->uid ? take_fd(&fd) : -EPERM;
}

int supply_file(const struct binary *binary, const struct parser_request *request,
                struct debuginfod *servers, const struct warner *warner)
{
    char name[32];
    int fd;

    switch (request->kind) {
    case REQUEST_BINARY:
        fd = fcntl(binary->fd, F_DUPFD_CLOEXEC, 0);
        return fd < 0 ? -errno : fd;
    case REQUEST_DEBUG_FILE:
        return only_elf(open_debug_file(binary, request->number, request->text));
    case REQUEST_DOWNLOAD:
        return request->id.size > BUILD_ID_MAX
                   ? -ENOENT
                   : only_elf(debuginfod_fetch(servers, &request->id, warner));
    case REQUEST_SCRATCH:
        return open_scratch(request->number);
    case REQUEST_JITDUMP:
        return open_jit_file(binary, binary->jitdump_folder_fd,
                             text_basename(binary->jitdump_path ?: ""));
    case REQUEST_PERF_MAP:
        (void)snprintf(name, sizeof(name), "perf-%u.map", binary->inner_pid);
        return open_jit_file(binary, binary->tmp_fd, name);
    default:
        return -ENOENT;
    }
}
