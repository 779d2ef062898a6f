/*
 * dwell's own child processes, each of which does one job with other privileges than dwell's. They
 * are forked and never exec, so they must be started before any thread, and before anything is in
 * memory that they shouldn't see.
 */
#pragma once

#include "base/family.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* In a child, its end of the socket to its parent. Messages keep their boundaries. */
#define CHILD_SOCKET 0

/* A zeroed one isn't running. */
struct child {
    pid_t pid;
    int fd;
};

/*
 * Runs `serve`, which should return when the socket closes, in a process called `name`. That holds
 * nothing else open and takes no signals. It gets the priority `nice` if dwell's is the usual one.
 */
int child_start(struct child *child, const char *name, int nice, void (*serve)(void));

/* Closes the socket and waits for the child, but not for long. */
void child_stop(struct child *child);

/* Both pass a descriptor or a negative errno. Sending never waits, and closes the descriptor. */
bool child_send_fd(int socket_fd, int fd_or_error);
int child_receive_fd(int socket_fd); /* -EPIPE if the other side has gone */

/* Sends a request, and returns as child_receive_fd(). */
int child_ask_for_fd(int socket_fd, const void *request, size_t size);

/* Limits how long receiving on the socket waits. */
void child_set_patience(int socket_fd, int seconds);
