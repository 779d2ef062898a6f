#include "process/procfs.h"

#include "base/clock.h"
#include "base/errand.h"
#include "base/text.h"
#include "process/image_info.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

#define PATH_SIZE 64

static const char *proc_path(char path[PATH_SIZE], uint32_t task, const char *name)
{
    (void)snprintf(path, PATH_SIZE, "/proc/%u/%s", task, name);
    return path;
}

struct task_file {
    uint32_t task;
    int fd;
};

/* It may take the lock of the task's memory, or the one that an exec holds. */
static ssize_t read_task_file(void *cookie, char *out, size_t size)
{
    const struct task_file *file = cookie;
    void *buffer = errand_buffer();
    long got = ERRAND(SUBJECT_TASK(file->task), SYS_read, file->fd, (long)buffer,
                      (long)MIN(size, ERRAND_BUFFER_SIZE));

    if (got < 0) {
        errno = (int)-got;
        return -1;
    }
    memcpy(out, buffer, (size_t)got);
    return got;
}

/* Returns the length of the text, which is terminated, or a negative errno. */
static ssize_t read_text(uint32_t task, const char *name, char *text, size_t size)
{
    char path[PATH_SIZE];
    CLEANUP(close_p) int fd = open(proc_path(path, task, name), O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read_task_file(&(struct task_file){task, fd}, text, size - 1);

    text[MAX(length, 0)] = '\0';
    return length < 0 ? -errno : length;
}

static const char *skip_fields(const char *text, int count)
{
    while (count-- > 0) {
        text += strcspn(text, " ");
        text += strspn(text, " ");
    }
    return text;
}

int procfs_status(uint32_t pid, struct process_status *out)
{
    enum {
        FIELD_NAME = 2,
        FIELD_STATE = 3,
        FIELD_THREADS = 20,
        FIELD_STARTED = 22,
    };
    char text[1024];
    ssize_t length = read_text(pid, "stat", text, sizeof(text));
    const char *name_end = strrchr(text, ')');

    if (!name_end)
        return length < 0 ? (int)length : -ESRCH;

    char state = *skip_fields(name_end, FIELD_STATE - FIELD_NAME);
    out->leader_exited = state == 'Z' || state == 'X';
    out->ended = out->leader_exited &&
                 strtoul(skip_fields(name_end, FIELD_THREADS - FIELD_NAME), NULL, 10) <= 1;
    out->started_tick = strtoull(skip_fields(name_end, FIELD_STARTED - FIELD_NAME), NULL, 10);
    return 0;
}

int procfs_owner(uint32_t task, struct process_owner *out)
{
    char path[PATH_SIZE];
    CLEANUP(fclose_p) FILE *file = fopen(proc_path(path, task, "status"), "re");
    CLEANUP(free_p) char *line = NULL;
    size_t capacity = 0;

    if (!file)
        return -errno;
    while (getline(&line, &capacity, file) > 0) {
        const char *last = strrchr(line, '\t');

        if (last && strncmp(line, "Uid:", 4) == 0)
            out->uid = (uint32_t)strtoul(last, NULL, 10);
        if (last && strncmp(line, "NStgid:", 7) == 0)
            out->inner_pid = (uint32_t)strtoul(last, NULL, 10);
        if (last && strncmp(line, "NSpid:", 6) == 0) {
            out->inner_tid = (uint32_t)strtoul(last, NULL, 10);
            break;
        }
    }
    return 0;
}

int64_t procfs_switches(uint32_t task)
{
    char path[PATH_SIZE], text[128];
    CLEANUP(fclose_p) FILE *file = fopen(proc_path(path, task, "schedstat"), "re");

    return file && fgets(text, sizeof(text), file) ? strtoll(skip_fields(text, 2), NULL, 10)
                                                   : -errno;
}

int64_t procfs_tick_to_unix_ns(uint64_t tick)
{
    int64_t booted_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);

    return booted_ns + (int64_t)tick * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

uint32_t procfs_living_task(uint32_t pid)
{
    char path[PATH_SIZE];
    DIR *tasks = opendir(proc_path(path, pid, "task"));
    uint32_t task = pid;

    if (!tasks)
        return pid;
    for (const struct dirent *entry; task == pid && (entry = readdir(tasks));) {
        if (entry->d_name[0] != '.')
            task = (uint32_t)strtoul(entry->d_name, NULL, 10);
    }
    closedir(tasks);
    return task;
}

char *procfs_arguments(uint32_t task)
{
    char text[TEXT_MAX];
    ssize_t length = read_text(task, "cmdline", text, sizeof(text));

    while (length > 0 && text[length - 1] == '\0')
        length--;
    for (ssize_t i = 0; i < length; i++) {
        if (text[i] == '\0')
            text[i] = *ARGUMENT_SEPARATOR;
    }
    return length > 0 ? strdup(text) : NULL;
}

char *procfs_cgroup(uint32_t task)
{
    static const char unified[] = "\n0::";
    char text[2 * PATH_MAX] = "\n";

    if (read_text(task, "cgroup", text + 1, sizeof(text) - 1) < 0)
        return NULL;

    const char *path = strstr(text, unified);
    if (!path)
        return NULL;
    path += strlen(unified);
    return strndup(path, strcspn(path, "\n"));
}

/* "start-end rwxp offset major:minor inode path". Returns whether it is wanted. */
static bool parse_mapping(char *line, bool data_too, struct sideband_event *event)
{
    char *at = line;

    event->start = strtoull(at, &at, 16);
    event->size = strtoull(at + 1, &at, 16) - event->start;
    if (strnlen(at, 6) < 6 || (at[3] != 'x' && !data_too))
        return false;
    event->offset = strtoull(at + 6, &at, 16);
    event->major = (uint32_t)strtoul(at, &at, 16);
    event->minor = (uint32_t)strtoul(at + 1, &at, 16);
    event->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    at[strcspn(at, "\n")] = '\0';
    event->path = at;
    return true;
}

int procfs_mappings(const struct sideband_event *model, bool data_too,
                    int (*handle)(void *context, const struct sideband_event *event), void *context)
{
    char path[PATH_SIZE], root[PATH_MAX];
    struct subject subject = SUBJECT_TASK(model->tid);
    CLEANUP(close_p) int fd =
        (int)ERRAND(subject, SYS_openat, AT_FDCWD, (long)proc_path(path, model->tid, "maps"),
                    O_RDONLY | O_CLOEXEC);
    struct task_file maps = {model->tid, fd};
    CLEANUP(fclose_p) FILE *file =
        fopencookie(&maps, "r", (cookie_io_functions_t){.read = read_task_file});
    CLEANUP(free_p) char *line = NULL;
    size_t capacity = 0;

    if (fd < 0 || !file)
        return fd < 0 ? fd : -ENOMEM;

    /* /proc gives paths from outside a chroot, and the side-band from inside. */
    long root_length =
        ERRAND(subject, SYS_readlinkat, AT_FDCWD, (long)proc_path(path, model->tid, "root"),
               (long)errand_buffer(), sizeof(root));
    if (root_length > 0)
        memcpy(root, errand_buffer(), (size_t)root_length);
    while (getline(&line, &capacity, file) > 0 && !ferror(file)) {
        struct sideband_event event = *model;

        if (!parse_mapping(line, data_too, &event))
            continue;
        if (root_length > 1 && strncmp(event.path, root, (size_t)root_length) == 0 &&
            event.path[root_length] == '/')
            event.path += root_length;
        event.kind = SIDEBAND_MMAP;

        int code = handle(context, &event);
        if (code < 0)
            return code;
    }
    return !ferror(file) ? 0 : errno == ETIMEDOUT ? -ETIMEDOUT : -ESRCH;
}
