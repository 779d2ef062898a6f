/*
 * Python stacks: finds the interpreter in each recorded process, tells BPF how to read it, and
 * merges the frames that come back with the native ones. One thread uses it.
 */
#pragma once

#include "python/merge.h"
#include "runtimes/runtime.h"

struct python;

extern const struct language python_language;

struct python_options {
    int processes_fd, codes_fd; /* the BPF maps python_processes and python_codes; borrowed */
    struct warner warner;
};

int python_new(const struct python_options *options, struct python **out);
void python_free(struct python *python);

/*
 * Has BPF read Python frames in a process from now on, if its present image holds an interpreter.
 * Call as soon as a recorded process is found, starts or maps something. Returns 0 or -ENOMEM.
 */
int python_watch(struct python *python, const struct image *image);

/* The process has left its image by an exec. */
void python_forget(struct python *python, uint32_t pid);

/*
 * Returns 1 after refilling `out`, which then borrows from `native`, and from `python` until
 * python_expire(); 0 if the image, which may be NULL, holds no interpreter; or -ENOMEM.
 */
int python_stack(struct python *python, const struct image *image, const struct snapshot *snapshot,
                 const struct native_stack *native, struct merged_stack *out);

/* Writes the thread's `threading` name, or "" if this snapshot doesn't have it. */
void python_thread_title(const struct snapshot *snapshot, char *out, size_t size);

/* Drops what no snapshot taken after `time_ns` can need. Call about once a second. */
void python_expire(struct python *python, int64_t time_ns);
