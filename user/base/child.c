#include "base/child.h"

#include "base/clock.h"
#include "base/guarded.h"
#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define EXIT_WAIT_MS 2000

static struct {
    pthread_mutex_t lock;
    pid_t pids[12]; /* 0 for a free place */
    bool shares_memory[12];
    int64_t ended_cpu_ns;
} family = {.lock = PTHREAD_MUTEX_INITIALIZER};

__attribute__((noreturn)) static void run(int socket_fd, const char *name, int nice,
                                          void (*serve)(void))
{
    if (dup2(socket_fd, CHILD_SOCKET) < 0)
        _exit(EXIT_FAILURE);
    closefrom(CHILD_SOCKET + 1);
    /* Or whatever a library prints would go into the next two files that are opened. */
    (void)!dup(open("/dev/null", O_WRONLY));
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

int64_t process_cpu_ns(pid_t pid)
{
    clockid_t clock;

    return pid && clock_getcpuclockid(pid, &clock) == 0 ? clock_ns(clock) : 0;
}

static void count(pid_t pid, bool counted, bool shares_memory)
{
    pthread_mutex_lock(&family.lock);
    for (size_t i = 0; i < COUNT_OF(family.pids); i++) {
        if (family.pids[i] == (counted ? 0 : pid)) {
            family.ended_cpu_ns += process_cpu_ns(family.pids[i]);
            family.pids[i] = counted ? pid : 0;
            family.shares_memory[i] = shares_memory;
            break;
        }
    }
    pthread_mutex_unlock(&family.lock);
}

void child_count(pid_t pid, bool counted)
{
    count(pid, counted, false);
}

void child_count_sharer(pid_t pid, bool counted)
{
    count(pid, counted, true);
}

static int64_t add_up(int64_t (*measure)(pid_t), const int64_t *ended, bool with_sharers)
{
    int64_t total = measure(getpid());

    pthread_mutex_lock(&family.lock);
    total += *ended;
    for (size_t i = 0; i < COUNT_OF(family.pids); i++)
        if (family.pids[i] && (with_sharers || !family.shares_memory[i]))
            total += measure(family.pids[i]);
    pthread_mutex_unlock(&family.lock);
    return total;
}

int64_t own_cpu_ns(void)
{
    return add_up(process_cpu_ns, &family.ended_cpu_ns, true);
}

static int64_t resident_bytes(pid_t pid)
{
    char text[128];

    (void)snprintf(text, sizeof(text), "/proc/%d/statm", pid);

    CLEANUP(fclose_p) FILE *file = fopen(text, "re");
    const char *second = file && fgets(text, sizeof(text), file) ? strchr(text, ' ') : NULL;
    return second ? strtoll(second, NULL, 10) * getpagesize() : 0;
}

int64_t own_resident_bytes(void)
{
    return add_up(resident_bytes, &(int64_t){0}, false);
}
