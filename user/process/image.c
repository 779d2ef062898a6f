#include "process/image.h"

#include "base/clock.h"
#include "base/text.h"
#include "process/procfs.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

struct image *image_new(uint64_t id, uint32_t pid, int64_t start_ns)
{
    struct image *image = malloc(sizeof(*image));

    if (image)
        *image = (struct image){
            .info = {.id = id,
                     .pid = pid,
                     .task = pid,
                     .is_newest = true,
                     .command = "",
                     .arguments = "",
                     .cgroup = ""},
            .start_ns = start_ns,
            .described_ns = INT64_MIN,
            .exact_ns = INT64_MIN,
            .read_ns = INT64_MIN,
        };
    return image;
}

void image_free(struct image *image)
{
    if (!image)
        return;
    regions_free(&image->regions);
    if (image->anonymous)
        image->anonymous->ended = true;
    binary_unref(image->anonymous);
    image_forget_command(image);
    free(image->cgroup);
    free(image->jitdump_path);
    free(image);
}

/* Takes `text`, unless it is NULL. */
static void set_text(char **owned, const char **shown, char *text)
{
    if (!text)
        return;
    free(*owned);
    *shown = *owned = text;
}

/* Takes `arguments`, unless it is NULL. */
static void set_command(struct image *image, char *arguments)
{
    char *command = arguments ? strdup(arguments) : NULL;

    for (char *at = command; at && (at = strchr(at, *ARGUMENT_SEPARATOR));)
        *at = ' ';
    set_text(&image->arguments, &image->info.arguments, arguments);
    set_text(&image->command, &image->info.command, command);
}

void image_describe(struct image *image)
{
    char *arguments = procfs_arguments(image->info.task);

    if (arguments)
        image->described_ns = monotonic_ns();
    set_command(image, arguments);
    set_text(&image->cgroup, &image->info.cgroup, procfs_cgroup(image->info.task));
}

void image_forget_command(struct image *image)
{
    free(TAKE(image->command));
    free(TAKE(image->arguments));
    image->info.command = image->info.arguments = "";
}

static int64_t started_unix_ns(const struct image *image)
{
    struct process_status status;

    if (procfs_status(image->info.pid, &status) == 0)
        return procfs_tick_to_unix_ns(status.started_tick);
    return image->forked_ns ? image->forked_ns + clock_ns(CLOCK_REALTIME) - monotonic_ns() : 0;
}

static void open_jit_folders(struct binary *binary, const struct image *image,
                             const struct files *files)
{
    CLEANUP(close_p) int root_fd = files_root_fd(files, image->root);
    const char *path = binary->jitdump_path;
    char folder[PATH_MAX];

    binary->tmp_fd = open_folder_in_root(root_fd, "/tmp");
    if (!path)
        return;
    (void)snprintf(folder, sizeof(folder), "%.*s", (int)(text_basename(path) - path), path);
    binary->jitdump_folder_fd = open_folder_in_root(root_fd, folder);
}

/* Binaries don't change, so news of a jitdump makes another one. */
static int renew_anonymous(struct image *image, const struct files *files)
{
    struct process_owner owner = {.inner_pid = image->info.pid};
    struct binary *binary = binary_new(BINARY_ANONYMOUS, "[anon]");

    if (!binary)
        return -ENOMEM;
    if (image->jitdump_path && !(binary->jitdump_path = strdup(image->jitdump_path))) {
        binary_unref(binary);
        return -ENOMEM;
    }
    if (procfs_owner(image->info.task, &owner) < 0 && image->anonymous)
        owner = (struct process_owner){.inner_pid = image->anonymous->inner_pid,
                                       .uid = image->anonymous->uid};
    binary->pid = image->info.pid;
    binary->inner_pid = owner.inner_pid;
    binary->uid = owner.uid;
    binary->started_unix_ns = started_unix_ns(image);
    open_jit_folders(binary, image, files);
    binary_unref(image->anonymous);
    image->anonymous = binary;
    image->info.has_jit = true;
    return 0;
}

static int open_region(struct image *image, struct files *files, const struct region *region,
                       int64_t mapped_ns)
{
    struct file *file = region->file;

    if (file ? file_needs_opening(file) : !image->anonymous) {
        /* Asked each time, as a process may change its root without an exec. */
        struct root *root = files_root(files, image->info.task);
        if (root)
            image->root = root;
    }
    if (file && file_needs_opening(file)) {
        struct file_hints hints = {
            .task = image->info.task,
            .start = region->mapping.start,
            .end = region->mapping.end,
            .mapped_ns = mapped_ns == INT64_MIN ? monotonic_ns() : mapped_ns,
            .root = image->root,
        };
        int code = files_open(files, file, &hints);
        if (code < 0)
            return code;
    }
    return image->anonymous || (file && file_binary(file)) ? 0 : renew_anonymous(image, files);
}

int image_open_files(struct image *image, struct files *files)
{
    int code = 0;

    array_each (region, &image->regions.present) {
        if (code == 0)
            code = open_region(image, files, region, region->mapped_ns);
    }
    array_each (region, &image->regions.past) {
        if (code == 0)
            code = open_region(image, files, region, region->mapped_ns);
    }
    return code;
}

int image_inherit(struct image *image, const struct image *parent, struct files *files)
{
    image->root = parent->root;
    image->vdso = parent->vdso;
    image->displaced_due_ns = parent->displaced_due_ns;
    image->exact_ns = parent->exact_ns;
    image->info.generation++;
    if (parent->arguments)
        set_command(image, strdup(parent->arguments));
    if (parent->cgroup)
        set_text(&image->cgroup, &image->info.cgroup, strdup(parent->cgroup));
    if (regions_copy(&image->regions, &parent->regions) < 0)
        return -ENOMEM;
    return image->watched && parent->anonymous ? renew_anonymous(image, files) : 0;
}

/* A runtime announces its jitdump by mapping the file's first page as executable. */
static int note_jitdump(struct image *image, const struct files *files, const char *path)
{
    if (image->jitdump_path && strcmp(image->jitdump_path, path) == 0)
        return 0;
    free(image->jitdump_path);
    image->jitdump_path = strdup(path);
    if (!image->jitdump_path)
        return -ENOMEM;
    return image->anonymous ? renew_anonymous(image, files) : 0;
}

int image_map(struct image *image, struct files *files, const struct sideband_event *event,
              int64_t since_ns)
{
    struct region region = {
        .mapping = {.start = event->start,
                    .end = event->start + event->size,
                    .offset = event->start},
        .mapped_ns = since_ns,
    };

    if (region.mapping.end <= region.mapping.start || strcmp(event->path, "[vsyscall]") == 0)
        return 0;
    if (fnmatch("jit-*.dump", text_basename(event->path), 0) == 0)
        return note_jitdump(image, files, event->path);
    if (strcmp(event->path, "[vdso]") == 0)
        image->vdso = event->start;
    if (mapping_name_is_file(event->path)) {
        region.mapping.offset = event->offset;
        region.file = files_get(files, event);
        if (!region.file)
            return -ENOMEM;
    }

    const struct region *before = regions_find(&image->regions, event->start, event->time_ns);
    region.may_be_displaced = region.file ? !event->build_id_size
                                          : since_ns != event->time_ns || (before && before->file);
    if (region.may_be_displaced)
        image->displaced_due_ns = 1;

    int added = regions_add(&image->regions, &region);
    if (added <= 0)
        return added;
    image->info.generation++;
    image->info.task = event->tid;
    return image->watched ? open_region(image, files, &region, event->time_ns) : 0;
}

static int collect_mapping(void *context, const struct sideband_event *event)
{
    struct region region = {.mapping = {.start = event->start, .end = event->start + event->size}};

    return regions_add(context, &region);
}

void image_find_unmapped(struct image *image)
{
    CLEANUP(regions_free) struct regions now = {0};
    struct sideband_event model = {.pid = image->info.pid, .tid = image->info.task};

    if (!image->watched || image->checked_generation == image->info.generation)
        return;
    /* A thread that has exited shows nothing, though its process may go on. */
    if (procfs_mappings(&model, false, collect_mapping, &now) < 0 || now.present.len == 0)
        return;
    regions_note_missing(&image->regions, &now, monotonic_ns());
    image->checked_generation = image->info.generation;
}

void image_mark_files(struct image *image)
{
    files_mark(NULL, image->root);
    array_each (region, &image->regions.present)
        files_mark(region->file, image->root);
    array_each (region, &image->regions.past)
        files_mark(region->file, image->root);
}

const struct image_info *image_info(const struct image *image)
{
    return &image->info;
}

/* A file's binary is replaced when it is found at last, or opened again in another root. */
static const struct mapping *with_binary(const struct image *image, struct region *region)
{
    struct binary *binary = region->file ? file_binary(region->file) : NULL;

    region->mapping.binary = binary ? binary : image->anonymous;
    return region->mapping.binary ? &region->mapping : NULL;
}

const struct mapping *image_find(const struct image *image, uint64_t address, int64_t time_ns)
{
    struct region *region = regions_find(&image->regions, address, time_ns);

    return region ? with_binary(image, region) : NULL;
}

const struct mapping *image_mapping(const struct image *image, size_t index)
{
    if (index >= image->regions.present.len)
        return NULL;
    return with_binary(image, &image->regions.present.items[index]);
}
