#include "process/roots.h"

#include "base/errand.h"
#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The descriptor keeps both numbers from being used again. */
struct root_key {
    uint64_t mount, inode;
};

struct root {
    int fd;
    bool marked;
};

/* Takes `opened`, which may be negative. */
static struct root *root_at(struct roots *roots, int opened)
{
    CLEANUP(close_p) int fd = opened;
    const struct statx *status = errand_buffer();

    /* Some file systems ask their server whatever the flags say. */
    if (fd < 0 ||
        ERRAND(SUBJECT_FILE(fd), SYS_statx, fd, (long)"", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
               STATX_INO | STATX_MNT_ID, (long)status) < 0)
        return NULL;

    struct root_key key = {status->stx_mnt_id, status->stx_ino};
    struct root **slot = map_get(&roots->all, &key);
    if (slot)
        return *slot;

    CLEANUP(free_p) struct root *root = malloc(sizeof(*root));
    if (!root || !(slot = map_put(&roots->all, &key, NULL)))
        return NULL;
    *root = (struct root){.fd = take_fd(&fd)};
    return *slot = TAKE(root);
}

int roots_init(struct roots *roots)
{
    roots->all = MAP_OF(struct root_key, struct root *);
    roots->own = root_at(roots, open("/", O_PATH | O_CLOEXEC));
    return roots->own ? 0 : -errno;
}

static void root_free(struct root *root)
{
    close(root->fd);
    free(root);
}

void roots_free(struct roots *roots)
{
    map_each (struct root *, root, &roots->all)
        root_free(*root);
    map_free(&roots->all);
}

struct root *roots_of_task(struct roots *roots, uint32_t task)
{
    char path[64];

    (void)snprintf(path, sizeof(path), "/proc/%u/root", task);
    return root_at(roots, (int)ERRAND(SUBJECT_TASK(task), SYS_openat, AT_FDCWD, (long)path,
                                      O_PATH | O_CLOEXEC));
}

int roots_fd(const struct roots *roots, const struct root *root)
{
    return (root ?: roots->own)->fd;
}

void root_mark(struct root *root)
{
    if (root)
        root->marked = true;
}

static bool sweep_root(void *value, void *context)
{
    struct root *root = *(struct root **)value;
    bool doomed = !root->marked;

    (void)context;
    root->marked = false;
    if (doomed)
        root_free(root);
    return doomed;
}

void roots_sweep(struct roots *roots)
{
    root_mark(roots->own);
    map_remove_if(&roots->all, sweep_root, NULL);
}
