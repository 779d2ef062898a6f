#include "process/files.h"

#include "base/array.h"
#include "base/guarded.h"
#include "base/map.h"
#include "base/text.h"
#include "process/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>

#define VDSO_NAME "[vdso]"
#define DELETED_SUFFIX " (deleted)"
#define FRESH_S 600
#define MAX_COPY_SIZE (2 << 20)
#define MAX_COPIES_SIZE (8 << 20)

struct file {
    struct file_key key;
    struct binary *binary;
    struct root *home;  /* where the binary was opened; NULL for dwell's own root */
    struct file *twin;  /* the same file by build-id, which lasts as long as this one */
    struct stat opened; /* to notice that it has been overwritten */
    int original_fd;    /* if the binary reads a copy; else -1 */
    bool is_vdso, not_elf;
    bool homeless; /* nothing in its home uses it any more */
    bool marked, marked_at_home;
    bool used; /* marked by an image, and not just asked for */
    char path[];
};

struct files {
    struct warner warner;
    struct map by_key;        /* struct file_key to struct file *, borrowed from `all` */
    ARRAY(struct file *) all; /* also those that have been overwritten since */
    struct roots roots;
    off_t copies_size; /* counted afresh at each sweep */
    bool warned_of_descriptors;
};

struct root *files_root(struct files *files, uint32_t task)
{
    return roots_of_task(&files->roots, task);
}

int files_root_fd(const struct files *files, const struct root *root)
{
    return fcntl(roots_fd(&files->roots, root), F_DUPFD_CLOEXEC, 0);
}

int files_new(const struct warner *warner, struct files **out)
{
    struct files *files = calloc(1, sizeof(*files));

    if (!files)
        return -ENOMEM;
    files->warner = *warner;
    files->by_key = MAP_OF(struct file_key, struct file *);

    int code = roots_init(&files->roots);
    if (code < 0) {
        files_free(files);
        return code;
    }
    *out = files;
    return 0;
}

static void file_free(struct file *file)
{
    binary_unref(file->binary);
    guarded_close_p(&file->original_fd);
    free(file);
}

void files_free(struct files *files)
{
    if (!files)
        return;
    array_each (file, &files->all)
        file_free(*file);
    array_free(&files->all);
    map_free(&files->by_key);
    roots_free(&files->roots);
    free(files);
}

bool files_is_file(const char *path)
{
    if (path[0] != '/')
        return strcmp(path, VDSO_NAME) == 0;
    return !text_starts_with(path, "//anon") && !text_starts_with(path, "/dev/zero") &&
           !text_starts_with(path, "/anon_hugepage") && !text_starts_with(path, "/SYSV");
}

/* A file that took the place of another may have its build-id, which ignores symbols' names. */
static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_nlink == b->st_nlink && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static bool is_open(const struct file *file)
{
    return file->binary && file->binary->fd >= 0;
}

static bool was_overwritten(const struct file *file)
{
    struct stat now;

    if (!is_open(file) || file->is_vdso)
        return false;
    if (guarded_fstat(file->original_fd >= 0 ? file->original_fd : file->binary->fd, &now) < 0)
        return errno != ETIMEDOUT;
    return !is_unchanged(&now, &file->opened);
}

static size_t length_without_deleted(const char *path)
{
    return strlen(path) - (text_ends_with(path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0);
}

struct file *files_get(struct files *files, const struct sideband_event *event)
{
    size_t length = length_without_deleted(event->path);
    bool is_vdso = strcmp(event->path, VDSO_NAME) == 0;
    struct file_key key = {.path_hash = hash_bytes(event->path, length)};

    if (is_vdso) {
        key.inode = event->start > UINT32_MAX;
    } else if (event->build_id_size) {
        key.build_id_size = event->build_id_size;
        memcpy(key.build_id, event->build_id, event->build_id_size);
    } else {
        key.device = makedev(event->major, event->minor);
        key.inode = event->inode;
    }

    struct file **slot = map_get(&files->by_key, &key);
    if (slot && !was_overwritten(*slot)) {
        /* A program that is run again and again keeps its binary, and so its tables. */
        (*slot)->marked = true;
        return *slot;
    }

    struct file *file = calloc(1, sizeof(*file) + length + 1);
    if (!file || array_reserve(&files->all, files->all.len + 1) < 0 ||
        !(slot = map_put(&files->by_key, &key, NULL))) {
        free(file);
        return NULL;
    }
    file->key = key;
    file->is_vdso = is_vdso;
    file->original_fd = -1;
    file->marked = true;
    memcpy(file->path, event->path, length);
    return files->all.items[files->all.len++] = *slot = file;
}

static void set_original(struct file *file, int fd)
{
    guarded_close_p(&file->original_fd);
    file->original_fd = fd;
}

/*
 * A program that was written a moment ago may be overwritten in place as soon as it has exited,
 * before its samples have been named. Those just unpacked from a package or an image keep their
 * old times, and so don't use up the room. Takes `fd`, and returns it or a copy's descriptor.
 */
static int copy_if_fresh(struct files *files, struct file *file, int fd)
{
    off_t size = file->opened.st_size;

    set_original(file, -1);
    if (file->is_vdso || time(NULL) - file->opened.st_mtim.tv_sec > FRESH_S ||
        size > MAX_COPY_SIZE || files->copies_size + size > MAX_COPIES_SIZE)
        return fd;

    CLEANUP(close_p) int copy = memfd_create("binary", MFD_CLOEXEC);
    CLEANUP(free_p) void *bytes = malloc((size_t)size);
    if (copy < 0 || !bytes || guarded_pread(fd, bytes, (size_t)size, 0) != size ||
        pwrite(copy, bytes, (size_t)size, 0) != size)
        return fd;
    files->copies_size += size;
    set_original(file, fd);
    return take_fd(&copy);
}

/* /proc names by inode the files that the side-band names by build-id. Both get one binary. */
static int share_by_build_id(struct files *files, struct file *file)
{
    struct sideband_event event = {.path = file->path};

    if (file->key.build_id_size || file->is_vdso || !file->binary->build_id_size ||
        file->binary->build_id_size > KERNEL_BUILD_ID_MAX)
        return 0;
    event.build_id_size = (uint8_t)file->binary->build_id_size;
    memcpy(event.build_id, file->binary->build_id, event.build_id_size);

    struct file *twin = files_get(files, &event);
    if (!twin)
        return -ENOMEM;

    file->twin = twin;

    struct file *from = file_needs_opening(twin) ? file : twin;
    struct file *to = from == file ? twin : file;
    /* One of them may have been stripped. */
    if (from == twin && twin->opened.st_size != file->opened.st_size)
        return 0;
    binary_unref(to->binary);
    to->binary = binary_ref(from->binary);
    set_original(to, from->original_fd < 0 ? -1 : fcntl(from->original_fd, F_DUPFD_CLOEXEC, 0));
    to->home = from->home;
    to->opened = from->opened;
    to->homeless = false;
    return 0;
}

static int note_failure(struct files *files, struct file *file, int code)
{
    if ((code == -EMFILE || code == -ENFILE) && !files->warned_of_descriptors) {
        files->warned_of_descriptors = true;
        warn_user(&files->warner, "too many open files: some programs' stacks will be truncated "
                                  "and unnamed; raise `ulimit -n`");
    }
    if (file->binary)
        return 0;
    file->binary = binary_new(file->is_vdso ? BINARY_VDSO : BINARY_FILE, file->path);
    if (!file->binary)
        return -ENOMEM;
    file->binary->open_error = -code;
    file->binary->build_id_size = file->key.build_id_size;
    memcpy(file->binary->build_id, file->key.build_id, file->key.build_id_size);
    return 0;
}

int files_open(struct files *files, struct file *file, const struct file_hints *hints)
{
    struct root *root = file->is_vdso ? NULL : hints->root;
    CLEANUP(guarded_close_p) int fd =
        file->is_vdso ? file_search_vdso(&file->key)
                      : file_search(&files->roots, file->path, &file->key, hints);
    struct elf_file elf;

    if (fd < 0)
        return note_failure(files, file, fd);
    /* JIT compilers that never map a page both writable and executable keep code in a memfd. */
    if (text_starts_with(file->path, "/memfd:") && elf_file_init(&elf, fd) < 0) {
        file->not_elf = true;
        return 0;
    }
    if (guarded_fstat(fd, &file->opened) < 0)
        return note_failure(files, file, -errno);

    struct binary *binary = binary_new(file->is_vdso ? BINARY_VDSO : BINARY_FILE, file->path);
    if (!binary)
        return -ENOMEM;
    binary_set_file(binary, copy_if_fresh(files, file, take_fd(&fd)));
    binary->root_fd = files_root_fd(files, root);
    binary_unref(file->binary);
    file->binary = binary;
    file->home = root == files->roots.own ? NULL : root;
    file->homeless = false;
    return share_by_build_id(files, file);
}

bool file_needs_opening(const struct file *file)
{
    return !file->not_elf && (!is_open(file) || file->homeless);
}

struct binary *file_binary(const struct file *file)
{
    return file->not_elf ? NULL : file->binary;
}

void files_mark(struct file *file, struct root *root)
{
    root_mark(root);
    if (file) {
        file->marked = file->used = true;
        file->marked_at_home |= file->home == root;
    }
}

bool files_sweep(struct files *files)
{
    bool reopen = false;
    size_t kept = 0;

    files->copies_size = 0;
    array_each (item, &files->all) {
        const struct file *file = *item;

        if (file->twin && file->marked) {
            file->twin->marked = true;
            file->twin->marked_at_home |= file->marked_at_home && file->home == file->twin->home;
        }
    }
    array_each (item, &files->all) {
        struct file *file = *item;

        if (!file->marked) {
            struct file **slot = map_get(&files->by_key, &file->key);
            if (slot && *slot == file)
                map_remove(&files->by_key, &file->key);
            file_free(file);
            continue;
        }
        if (file->home && !file->marked_at_home) {
            file->home = NULL;
            file->homeless = reopen = true;
        }
        if (file->homeless && !file->used) {
            binary_unref(TAKE(file->binary));
            set_original(file, -1);
        }
        if (file->original_fd >= 0)
            files->copies_size += file->opened.st_size;
        file->marked = file->marked_at_home = file->used = false;
        files->all.items[kept++] = file;
    }
    files->all.len = kept;
    roots_sweep(&files->roots);
    return reopen;
}
