/*
 * A binary is something that holds code: a file, the vDSO, or one image's anonymous memory. A
 * file with a build-id is one binary however many processes, paths and containers map it.
 *
 * Binaries are counted references, and only the atomics in one change once it has been handed out,
 * so any thread may hold and read one. Its descriptors are shared: read them with pread or mmap.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BUILD_ID_MAX 32
#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_MAX + 1)

enum binary_kind {
    BINARY_FILE,
    BINARY_VDSO,
    BINARY_ANONYMOUS, /* JIT code; its addresses are the process's own */
};

struct binary {
    atomic_uint references;
    uint32_t id; /* from 1, never used again in this run */
    enum binary_kind kind;
    char *path; /* as the process sees it, without " (deleted)" */
    uint8_t build_id[BUILD_ID_MAX];
    size_t build_id_size;

    int fd;        /* the very file that was mapped, checked; or -1 */
    uint64_t base; /* where it starts in that file, which may be an archive */
    bool is_elf;
    int open_error; /* why there is no descriptor: an errno, or ESTALE for a different file */
    int root_fd;    /* the root directory of a process that mapped the file (O_PATH), or -1 */

    /* BINARY_ANONYMOUS: whose memory it is, for finding its perf map and jitdump. */
    uint32_t pid;       /* in dwell's PID namespace */
    uint32_t inner_pid; /* in the process's own */
    uint32_t uid;
    int64_t started_unix_ns; /* a map file last written before this is another process's */
    char *jitdump_path;      /* the jit-PID.dump that it mapped, or NULL */
    /* /tmp and the jitdump's folder (O_PATH), or -1: an ended container's root has lost its mounts.
     */
    int tmp_fd, jitdump_folder_fd;
    atomic_bool ended; /* its image has, so its files will say no more of it */
};

/* Spells a build-id of at most BUILD_ID_MAX bytes. Returns `out`. */
char *build_id_text(char out[BUILD_ID_TEXT_SIZE], const uint8_t *id, size_t size);

/* A binary with one reference, a new id and no descriptors; NULL without memory. */
struct binary *binary_new(enum binary_kind kind, const char *path);

/* Gives a new binary its file, and reads the build-id from it. The binary owns `fd`. */
void binary_set_file(struct binary *binary, int fd);

struct binary *binary_ref(struct binary *binary);
void binary_unref(struct binary *binary); /* accepts NULL */

/* A binary for a file in dwell's own root, or NULL with errno set. The caller owns it. */
struct binary *binary_from_path(const char *path);

/*
 * Opens a regular file for reading, resolving `path` and every link in it inside `root_fd`. Never
 * opens, or waits on, a FIFO or a device. Returns a descriptor or a negative errno.
 */
int open_in_root(int root_fd, const char *path);

/* As open_in_root, for a folder to look in later (O_PATH). */
int open_folder_in_root(int root_fd, const char *path);

/* As open_in_root, for a path that dwell trusts to lead where it should, such as /proc's links. */
int open_regular(const char *path);
int open_task_link(uint32_t task, const char *link); /* one of the task's, in /proc */
