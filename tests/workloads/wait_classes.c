/*
 * A thread for each class of wait, named after it, all blocked at once for a while. Each prints
 * its time off the CPU.
 *
 * Usage: wait_classes [FOLDER]. With a folder on a real disk, one more thread writes there.
 */
#include "workload.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAIT_MS 500
#define PAGE 4096

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;
static int pipe_ends[2], unix_ends[2], tcp_ends[2], child_ends[2], faults;
static volatile char *missing_page;
static pid_t child;
static const char *folder;
static atomic_bool over;

static void read_byte(int fd)
{
    char byte;

    require(read(fd, &byte, 1) == 1, "read");
}

static void on_mutex(void)
{
    pthread_mutex_lock(&mutex);
}

static void on_rwlock(void)
{
    pthread_rwlock_rdlock(&rwlock);
}

static void on_condition(void)
{
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    struct timespec end;

    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += (end.tv_nsec + WAIT_MS * MILLISECOND) / (1000 * MILLISECOND);
    end.tv_nsec = (end.tv_nsec + WAIT_MS * MILLISECOND) % (1000 * MILLISECOND);
    pthread_mutex_lock(&own);
    pthread_cond_timedwait(&condition, &own, &end);
}

static void on_barrier(void)
{
    pthread_barrier_wait(&barrier);
}

static void on_semaphore(void)
{
    sem_wait(&semaphore);
}

static void *rest(void *unused)
{
    pthread_setname_np(pthread_self(), "joined");
    sleep_ns(WAIT_MS * MILLISECOND);
    return unused;
}

static void on_join(void)
{
    pthread_t thread;

    require(pthread_create(&thread, NULL, rest, NULL) == 0 && pthread_join(thread, NULL) == 0,
            "join");
}

/* Nothing says what this futex stands for. */
static void on_futex(void)
{
    int word = 0;

    syscall(SYS_futex, &word, FUTEX_WAIT, 0, &(struct timespec){.tv_nsec = WAIT_MS * MILLISECOND});
}

static void on_aio(void)
{
    aio_context_t context = 0;
    struct io_event event;

    require(syscall(SYS_io_setup, 1, &context) == 0, "io_setup");
    syscall(SYS_io_getevents, context, 1, 1, &event,
            &(struct timespec){.tv_nsec = WAIT_MS * MILLISECOND});
}

static void on_pipe(void)
{
    read_byte(pipe_ends[0]);
}

static void on_unix(void)
{
    read_byte(unix_ends[0]);
}

static void on_tcp(void)
{
    read_byte(tcp_ends[0]);
}

static void on_poll(void)
{
    poll(NULL, 0, WAIT_MS);
}

static void on_select(void)
{
    select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = WAIT_MS * 1000});
}

static void on_epoll(void)
{
    struct epoll_event event;

    epoll_wait(epoll_create1(0), &event, 1, WAIT_MS);
}

static void on_timer(void)
{
    sleep_ns(WAIT_MS * MILLISECOND);
}

static void on_child(void)
{
    require(waitpid(child, NULL, 0) == child, "waitpid");
}

static void on_fault(void)
{
    (void)*missing_page;
}

static void on_signal(void)
{
    sigset_t none;

    sigemptyset(&none);
    sigtimedwait(&none, NULL, &(struct timespec){.tv_nsec = WAIT_MS * MILLISECOND});
}

static void on_disk(void)
{
    static char block[1 << 20];
    int fd = open(folder, O_TMPFILE | O_WRONLY, 0600);

    require(fd >= 0, folder);
    memset(block, 1, sizeof(block));
    for (int i = 0; i < 50 || !over; i++)
        require(pwrite(fd, block, sizeof(block), 0) > 0 && fsync(fd) == 0, "write");
}

static const struct waiter {
    const char *name;
    void (*wait)(void);
} waiters[] = {
    {"lock:rwlock", on_rwlock},
    {"condition", on_condition},
    {"condition:all", on_barrier},
    {"condition:sem", on_semaphore},
    {"join", on_join},
    {"other:futex", on_futex},
    {"disk:aio", on_aio},
    {"lock", on_mutex},
    {"pipe", on_pipe},
    {"network:unix", on_unix},
    {"network:tcp", on_tcp},
    {"poll:poll", on_poll},
    {"poll:select", on_select},
    {"poll:epoll", on_epoll},
    {"timer", on_timer},
    {"child", on_child},
    {"page-fault", on_fault},
    {"other", on_signal},
    {"disk", on_disk},
};

static atomic_size_t started;

static void *run_waiter(void *argument)
{
    const struct waiter *waiter = argument;

    pthread_setname_np(pthread_self(), waiter->name);
    started++;
    uint64_t start = wall_ns(), cpu = cpu_ns();
    waiter->wait();
    print_time(waiter->name, wall_ns() - start - (cpu_ns() - cpu));
    return NULL;
}

static void connect_on_loopback(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    tcp_ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    require(listener >= 0 && tcp_ends[0] >= 0, "socket");
    require(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0 &&
                getsockname(listener, (struct sockaddr *)&address, &size) == 0 &&
                connect(tcp_ends[0], (struct sockaddr *)&address, size) == 0,
            "connect");
    tcp_ends[1] = accept(listener, NULL, NULL);
}

/* A fault on this page waits until the descriptor is closed. */
static void withhold_page(void)
{
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct uffdio_api api = {.api = UFFD_API};
    struct uffdio_register range = {{(uintptr_t)page, PAGE}, UFFDIO_REGISTER_MODE_MISSING, 0};

    faults = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    require(page != MAP_FAILED && faults >= 0 && ioctl(faults, UFFDIO_API, &api) == 0 &&
                ioctl(faults, UFFDIO_REGISTER, &range) == 0,
            "userfaultfd");
    missing_page = page;
}

int main(int argc, char **argv)
{
    pthread_t threads[sizeof(waiters) / sizeof(waiters[0])];
    size_t count = sizeof(waiters) / sizeof(waiters[0]) - (argc < 2);

    folder = argv[1];
    require(pipe(pipe_ends) == 0 && pipe(child_ends) == 0 &&
                socketpair(AF_UNIX, SOCK_STREAM, 0, unix_ends) == 0,
            "pipe");
    child = fork();
    if (child == 0) {
        close(child_ends[1]);
        read_byte(child_ends[0]);
        return 0;
    }
    connect_on_loopback();
    withhold_page();
    pthread_mutex_lock(&mutex);
    pthread_rwlock_wrlock(&rwlock);
    pthread_barrier_init(&barrier, NULL, 2);
    sem_init(&semaphore, 0, 0);
    for (size_t i = 0; i < count; i++)
        require(pthread_create(&threads[i], NULL, run_waiter, (void *)&waiters[i]) == 0, "thread");
    while (started < count)
        sleep_ns(MILLISECOND);
    sleep_ns(WAIT_MS * MILLISECOND);

    over = 1;
    pthread_mutex_unlock(&mutex);
    pthread_rwlock_unlock(&rwlock);
    pthread_barrier_wait(&barrier);
    sem_post(&semaphore);
    close(faults);
    require(write(pipe_ends[1], "", 1) + write(unix_ends[1], "", 1) + write(tcp_ends[1], "", 1) +
                    write(child_ends[1], "", 1) ==
                4,
            "write");
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
