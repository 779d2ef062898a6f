#include "symbols/debuginfod.h"

#include "base/child.h"
#include "base/clock.h"
#include "base/linkage.h"
#include "capture/privileges.h"

#include <dlfcn.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>

/* Samples queue up unnamed while a fetch lasts. */
#define FILE_LIMIT_NS (5 * NS_PER_S)
#define TOTAL_LIMIT_NS (30 * NS_PER_S)

/* The library brings curl and some thirty others with it, so it is loaded only when wanted. */
#define LIBRARY "libdebuginfod.so.1"
#define CACHE_VARIABLE "DEBUGINFOD_CACHE_PATH"

static struct child fetcher;

/* In the fetcher. */
static struct {
    void *handle;
    int (*find)(void *handle, const unsigned char *id, int size, char **path);
    int64_t deadline_ns;
} client;

/* Called at least once a second, whether or not data arrives. True ends the fetch. */
static int is_overdue(void *handle, long done, long total)
{
    (void)handle, (void)done, (void)total;
    return monotonic_ns() >= client.deadline_ns;
}

static bool start_client(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);

    if (!library)
        return false;

    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    void (*set_progress)(void *, typeof(is_overdue) *) =
        dlsym(library, "debuginfod_set_progressfn");
    client.find = dlsym(library, "debuginfod_find_debuginfo");
    if (begin && set_progress && client.find && (client.handle = begin()))
        set_progress(client.handle, is_overdue);
    return client.handle != NULL;
}

static int find(const struct build_id *id)
{
    int fd = client.find(client.handle, id->bytes, (int)id->size, NULL);

    return fd < 0 && monotonic_ns() >= client.deadline_ns ? -ETIME : fd;
}

/* If it can't make its cache the library says ENOMEM, or ENOENT as if no server had the file. */
static bool is_cache_failure(int result)
{
    const char *place = getenv(CACHE_VARIABLE) ?: getenv("XDG_CACHE_HOME") ?: getenv("HOME") ?: "/";

    if (result == -ENOENT || result == -ENOMEM)
        return access(place, F_OK) < 0;
    return result == -EACCES || result == -EPERM || result == -EROFS || result == -ENOSPC ||
           result == -EDQUOT || result == -EIO || result == -ENOTDIR || result == -EEXIST;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* The library can't do without a cache, so it gets one that lasts for this fetch. */
static int find_uncached(const struct build_id *id)
{
    CLEANUP(free_p) char *usual = strdup(getenv(CACHE_VARIABLE) ?: "");
    char folder[PATH_MAX];

    (void)snprintf(folder, sizeof(folder), "%s/dwell-XXXXXX", scratch_folder());
    if (!usual || !mkdtemp(folder))
        return -EROFS;
    setenv(CACHE_VARIABLE, folder, true);

    int fd = find(id);
    bool failed = is_cache_failure(fd);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    if (usual[0])
        setenv(CACHE_VARIABLE, usual, true);
    else
        unsetenv(CACHE_VARIABLE);
    return failed ? -EROFS : fd;
}

/* -ELIBACC without the library, -EROFS with nowhere to write, -ETIME, or the library's error. */
static int fetch(const struct build_id *id)
{
    if (!client.handle && !start_client())
        return -ELIBACC;
    client.deadline_ns = monotonic_ns() + FILE_LIMIT_NS;

    int fd = find(id);
    return is_cache_failure(fd) ? find_uncached(id) : fd;
}

static void serve(void)
{
    struct error ignored;
    struct build_id id;

    if (privileges_keep_only(0, &ignored) < 0)
        return;
    while (read(CHILD_SOCKET, &id, sizeof(id)) == sizeof(id) &&
           child_send_fd(CHILD_SOCKET, fetch(&id)))
        continue;
}

int debuginfod_start(int nice)
{
    const char *urls = secure_getenv("DEBUGINFOD_URLS");

    if (fetcher.pid || !urls || !urls[strspn(urls, " ")])
        return 0;

    int result = child_start(&fetcher, "dwell-fetcher", nice, serve);
    if (result == 0)
        child_set_patience(fetcher.fd, TOTAL_LIMIT_NS / NS_PER_S);
    return result;
}

void debuginfod_stop(void)
{
    child_stop(&fetcher);
}

static const char *cause_of(int error)
{
    switch (-error) {
    case ELIBACC:
        return linkage_is_static()
                   ? "a static dwell has no client for them; fetch the files with debuginfod-find"
                   : LIBRARY " can't be loaded; install libdebuginfod1";
    case EROFS:
        return "neither their cache nor TMPDIR can be written; set " CACHE_VARIABLE
               " to a folder that has room";
    case EPIPE:
        return "the process that fetches them has failed";
    default:
        return strerror(-error);
    }
}

int debuginfod_fetch(struct debuginfod *servers, const struct build_id *id,
                     const struct warner *warner)
{
    int64_t start_ns = monotonic_ns();

    if (!fetcher.pid || servers->off || id->size == 0)
        return -ENOENT;

    int fd = child_ask_for_fd(fetcher.fd, id, sizeof(*id));
    servers->spent_ns += monotonic_ns() - start_ns;
    /* A late answer would be taken for the next one. */
    if (fd == -EPIPE)
        shutdown(fetcher.fd, SHUT_RDWR);
    if (fd == -ETIME || servers->spent_ns >= TOTAL_LIMIT_NS) {
        warn_user(warner,
                  "the debuginfod servers take too long, so dwell asks them no more; fetch large "
                  "files first with `debuginfod-find debuginfo FILE`, or unset DEBUGINFOD_URLS");
        servers->off = true;
    } else if (fd < 0 && fd != -ENOENT && !servers->warned) {
        warn_user(warner, "can't fetch debug files from the servers in DEBUGINFOD_URLS: %s",
                  cause_of(fd));
        servers->warned = true;
    }
    return fd < 0 ? -ENOENT : fd;
}
