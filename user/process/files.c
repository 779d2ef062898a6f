#include "process/files.h"

#include "base/array.h"
#include "base/guarded.h"
#include "base/map.h"
#include "base/text.h"
#include "process/elf_file.h"
#include "process/held_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

struct file {
    struct file_key key;
    struct held_file held;
    struct root *home; /* where the binary was opened; NULL for dwell's own root */
    struct file *twin; /* the same file by build-id, which lasts as long as this one */
    enum binary_kind kind;
    bool not_elf;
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
    held_file_release(&file->held);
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

static struct file *get_file(struct files *files, struct file_key key, const char *path)
{
    size_t length = mapping_name_path_length(path);
    struct file **slot = map_get(&files->by_key, &key);
    if (slot && !held_file_was_overwritten(&(*slot)->held)) {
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
    file->kind = mapping_name_is_vdso(path) ? BINARY_VDSO : BINARY_FILE;
    file->marked = true;
    memcpy(file->path, path, length);
    return files->all.items[files->all.len++] = *slot = file;
}

struct file *files_get(struct files *files, const struct sideband_event *event)
{
    return get_file(files, file_key_of(event), event->path);
}

struct file *files_get_member(struct files *files, const struct file *archive, uint64_t base)
{
    struct file_key key = archive->key;

    key.base = base;

    struct file *member = get_file(files, key, archive->path);
    int fd =
        member && !member->held.binary ? fcntl(archive->held.binary->fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (fd >= 0 && held_file_open(&member->held, BINARY_FILE, archive->path, fd, base,
                                  &files->copies_size) == 0)
        member->held.binary->root_fd = fcntl(archive->held.binary->root_fd, F_DUPFD_CLOEXEC, 0);
    return member;
}

/* /proc names by inode the files that the side-band names by build-id. Both get one binary. */
static int share_by_build_id(struct files *files, struct file *file)
{
    const struct binary *binary = file->held.binary;
    struct sideband_event event = {.path = file->path};

    if (file->key.build_id_size || file->key.base || file->kind == BINARY_VDSO ||
        !binary->build_id_size || binary->build_id_size > KERNEL_BUILD_ID_MAX)
        return 0;
    event.build_id_size = (uint8_t)binary->build_id_size;
    memcpy(event.build_id, binary->build_id, event.build_id_size);

    struct file *twin = files_get(files, &event);
    if (!twin)
        return -ENOMEM;

    file->twin = twin;

    struct file *from = file_needs_opening(twin) ? file : twin;
    struct file *to = from == file ? twin : file;
    /* One of them may have been stripped. */
    if (from == twin && twin->held.status.st_size != file->held.status.st_size)
        return 0;
    held_file_share(&to->held, &from->held);
    to->home = from->home;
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
    if (file->held.binary)
        return 0;

    struct binary *binary = file->held.binary = binary_new(file->kind, file->path);
    if (!binary)
        return -ENOMEM;
    binary->open_error = -code;
    binary->build_id_size = file->key.build_id_size;
    memcpy(binary->build_id, file->key.build_id, file->key.build_id_size);
    return 0;
}

int files_open(struct files *files, struct file *file, const struct file_hints *hints)
{
    struct root *root = file->kind == BINARY_VDSO ? NULL : hints->root;
    CLEANUP(guarded_close_p) int fd =
        file->kind == BINARY_VDSO ? file_search_vdso(&file->key)
                                  : file_search(&files->roots, file->path, &file->key, hints);
    struct elf_file elf;

    if (fd < 0)
        return note_failure(files, file, fd);
    /* JIT compilers that never map a page both writable and executable keep code in a memfd. */
    if (text_starts_with(file->path, "/memfd:") && elf_file_init(&elf, fd) < 0) {
        file->not_elf = true;
        return 0;
    }

    int code = held_file_open(&file->held, file->kind, file->path, take_fd(&fd), file->key.base,
                              &files->copies_size);
    if (code < 0)
        return code == -ENOMEM ? code : note_failure(files, file, code);
    file->held.binary->root_fd = files_root_fd(files, root);
    file->home = root == files->roots.own ? NULL : root;
    file->homeless = false;
    return share_by_build_id(files, file);
}

bool file_needs_opening(const struct file *file)
{
    return !file->not_elf && (!held_file_is_open(&file->held) || file->homeless);
}

struct binary *file_binary(const struct file *file)
{
    return file->not_elf ? NULL : file->held.binary;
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
        if (file->homeless && !file->used)
            held_file_release(&file->held);
        if (file->held.is_copy)
            files->copies_size += file->held.status.st_size;
        file->marked = file->marked_at_home = file->used = false;
        files->all.items[kept++] = file;
    }
    files->all.len = kept;
    roots_sweep(&files->roots);
    return reopen;
}
