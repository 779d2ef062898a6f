/*
 * System calls that a target could hold up for ever, by its memory's lock or by a file server that
 * doesn't answer. A helper makes the call, and the caller kills one that stays blocked and goes on.
 *
 * A helper shares dwell's memory and descriptors, but is a process: a thread can't be killed, and
 * one in a wait that outlasts even SIGKILL would keep dwell from exiting.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ERRAND_BUFFER_SIZE ((size_t)128 << 10)

/* What an errand may wait for. Once it has blocked one, others fail at once for a few seconds. */
struct subject {
    enum {
        STUCK_TASK,  /* the memory of the task `id` */
        STUCK_MOUNT, /* the mount that `fd` is on; with an `id`, some one place below it */
    } kind;
    int fd;
    uint64_t id;
};

#define SUBJECT_TASK(task) ((struct subject){STUCK_TASK, -1, task})
#define SUBJECT_ANY_TASK SUBJECT_TASK(0) /* never refused */
#define SUBJECT_FILE(fd) ((struct subject){STUCK_MOUNT, fd, 0})
#define SUBJECT_BELOW(fd, place) ((struct subject){STUCK_MOUNT, fd, place})

/*
 * Between these, this thread's errands go to a helper, which has its privileges and its priority.
 * Otherwise the thread makes the calls itself.
 */
void errands_begin(void);
void errands_end(void);
bool errands_have_begun(void);

/*
 * The only memory that an errand may write to, since one that was given up can still finish. Ask
 * anew for each errand; what it wrote lasts until the next. NULL without memory, which fails it.
 */
void *errand_buffer(void);

/* Takes a system call's number and arguments. Returns its result, a negative errno or -ETIMEDOUT.
 */
#define ERRAND(subject, ...) errand_run(subject, (const long[7]){__VA_ARGS__})
long errand_run(struct subject subject, const long call[7]);

/*
 * Runs a function as one errand, to save a hand-over for each of its system calls. It may be killed
 * anywhere, so it takes no lock and allocates nothing; its stack has 32 KB. Returns 0 or as above.
 */
long errand_call(struct subject subject, void (*function)(void *context), void *context);

/* Closes a descriptor, now or when its mount answers again. */
void errand_close(int fd);

/* How many errands have been given up, by all threads. */
uint64_t errands_abandoned(void);
