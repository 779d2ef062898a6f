#include "base/child.h"

#include "base/guarded.h"
#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define EXIT_WAIT_MS 2000

__attribute__((noreturn)) static void run(int socket_fd, const char *name, int nice,
                                          void (*serve)(void))
{
    if (dup2(socket_fd, CHILD_SOCKET) < 0)
        _exit(EXIT_FAILURE);
    closefrom(CHILD_SOCKET + 1);
    /* Or whatever a library prints would go into the next two files that are opened. */
    int null_fd = open("/dev/null", O_WRONLY);
    if (null_fd >= 0)
        (void)!dup(null_fd);
    prctl(PR_SET_NAME, name);
    /* Someone who has lowered dwell's priority meant it. */
    if (getpriority(PRIO_PROCESS, 0) == 0)
        (void)setpriority(PRIO_PROCESS, 0, nice);
    serve();
    _exit(EXIT_SUCCESS);
}

int child_start(struct child *child, const char *name, int nice, void (*serve)(void))
{
    sigset_t all, before;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;

    /* Signals for the process group, or for everything named dwell, aren't meant for it. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    int cause = errno;
    if (pid == 0)
        run(ends[1], name, nice, serve);
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return -cause;
    }
    *child = (struct child){pid, ends[0]};
    child_count(pid, true);
    return 0;
}

void child_stop(struct child *child)
{
    if (!child->pid)
        return;
    close(child->fd);

    /* One that waits for a filesystem's server may outlive even SIGKILL. */
    CLEANUP(close_p) int pid_fd = (int)syscall(SYS_pidfd_open, child->pid, 0);
    struct pollfd ended = {.fd = pid_fd, .events = POLLIN};
    if (poll(&ended, 1, EXIT_WAIT_MS) == 0 && kill(child->pid, SIGKILL) == 0)
        poll(&ended, 1, EXIT_WAIT_MS);
    child_count(child->pid, false);
    waitpid(child->pid, NULL, WNOHANG);
    child->pid = 0;
}

/* 0 with a descriptor, or a negative errno. */
struct parcel {
    int result;
    struct iovec data;
    struct msghdr message;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void parcel_init(struct parcel *parcel)
{
    *parcel = (struct parcel){
        .data = {&parcel->result, sizeof(parcel->result)},
        .message = {.msg_iov = &parcel->data,
                    .msg_iovlen = 1,
                    .msg_control = parcel->control,
                    .msg_controllen = sizeof(parcel->control)},
    };
}

bool child_send_fd(int socket_fd, int fd_or_error)
{
    CLEANUP(guarded_close_p) int fd = fd_or_error;
    struct parcel parcel;

    parcel_init(&parcel);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&parcel.message);
    *rights = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
    if (fd < 0) {
        parcel.result = fd;
        parcel.message.msg_controllen = 0;
    }
    return sendmsg(socket_fd, &parcel.message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

int child_receive_fd(int socket_fd)
{
    struct parcel parcel;
    int fd = -EMFILE; /* the kernel drops a descriptor that there is no room for */

    parcel_init(&parcel);
    if (TEMP_FAILURE_RETRY(recvmsg(socket_fd, &parcel.message, MSG_CMSG_CLOEXEC)) !=
        sizeof(parcel.result))
        return -EPIPE;
    if (CMSG_FIRSTHDR(&parcel.message))
        memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&parcel.message)), sizeof(fd));
    return parcel.result < 0 ? parcel.result : fd;
}

int child_ask_for_fd(int socket_fd, const void *request, size_t size)
{
    return send(socket_fd, request, size, MSG_NOSIGNAL) < 0 ? -EPIPE : child_receive_fd(socket_fd);
}

void child_set_patience(int socket_fd, int seconds)
{
    const struct timeval limit = {.tv_sec = seconds};

    setsockopt(socket_fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
}
