/*
 * Waits whose causes are known by construction.
 *
 *   causes convoy mutex|rwlock HOLD_MS     readers queue behind refresh_cache
 *   causes tiers tcp|unix sleep|burn US    a client, a server and a backend, each a process
 *   causes flock PATH                      a child holds the lock that its parent wants
 *   causes pool                            idle workers, and a thread that waits for a lock
 *   causes objects FOLDER                  a thread on each kind of object
 *   causes clients COUNT                   a server whose every connection is new
 *   causes files FOLDER COUNT              a wait on each of many named pipes
 *   causes uneven                          many quick waits, and one slow one
 *   causes bystander                       a timer wakes a sleeper on a spinner's CPU
 */
#include "workload.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define READERS 16
#define WORKERS 4
#define RUN_NS (1500 * MILLISECOND)
#define PAUSE_NS (300 * MILLISECOND)
#define MAPPED_SIZE (16 << 20)
#define PAGE 4096

static char **words;
static atomic_bool done;
static pthread_mutex_t cache_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t cache_rwlock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static pthread_mutex_t queue_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;

static int is(int index, const char *word)
{
    return strcmp(words[index], word) == 0;
}

static uint64_t number(int index)
{
    return strtoull(words[index], NULL, 10);
}

static pthread_t start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;

    require(pthread_create(&thread, NULL, run, argument) == 0, "pthread_create");
    pthread_setname_np(thread, name);
    return thread;
}

static int take_byte(int fd)
{
    char byte;

    return read(fd, &byte, 1) == 1;
}

static void give_byte(int fd)
{
    require(write(fd, "", 1) == 1, "write");
}

static FRAME void read_cache(int shared)
{
    shared ? pthread_rwlock_rdlock(&cache_rwlock) : pthread_mutex_lock(&cache_mutex);
    shared ? pthread_rwlock_unlock(&cache_rwlock) : pthread_mutex_unlock(&cache_mutex);
    __asm__ volatile("");
}

static FRAME void refresh_cache(int shared, uint64_t ns)
{
    shared ? pthread_rwlock_wrlock(&cache_rwlock) : pthread_mutex_lock(&cache_mutex);
    sleep_ns(ns);
    shared ? pthread_rwlock_unlock(&cache_rwlock) : pthread_mutex_unlock(&cache_mutex);
    __asm__ volatile("");
}

/* Each rests for a time of its own, so they come to the lock in no fixed order. */
static void *reader(void *index)
{
    while (!done) {
        read_cache(is(2, "rwlock"));
        sleep_ns((1 + (uintptr_t)index) * number(3) * MILLISECOND / 20);
    }
    return NULL;
}

static void convoy(void)
{
    pthread_t threads[READERS];

    for (uintptr_t i = 0; i < READERS; i++)
        threads[i] = start("reader", reader, (void *)i);
    for (uint64_t end = wall_ns() + RUN_NS; wall_ns() < end;) {
        refresh_cache(is(2, "rwlock"), number(3) * MILLISECOND);
        sleep_ns(number(3) * MILLISECOND / 2);
    }
    done = 1;
    for (int i = 0; i < READERS; i++)
        pthread_join(threads[i], NULL);
}

static int listen_on_loopback(struct sockaddr_in *address)
{
    socklen_t size = sizeof(*address);
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    *address =
        (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    require(fd >= 0 && bind(fd, (struct sockaddr *)address, size) == 0 && listen(fd, 8) == 0 &&
                getsockname(fd, (struct sockaddr *)address, &size) == 0,
            "listen");
    return fd;
}

static int dial(int family, const void *address, socklen_t size)
{
    int fd = socket(family, SOCK_STREAM, 0);

    require(fd >= 0 && connect(fd, address, size) == 0, "connect");
    return fd;
}

/* The client's end, then the server's. Returns the port. */
static int tcp_pair(int ends[2])
{
    struct sockaddr_in address;
    int listener = listen_on_loopback(&address);

    ends[0] = dial(AF_INET, &address, sizeof(address));
    ends[1] = accept(listener, NULL, NULL);
    close(listener);
    return ntohs(address.sin_port);
}

static FRAME void slow_query(void)
{
    if (is(3, "burn"))
        burn_ns(number(4) * MICROSECOND);
    else
        sleep_ns(number(4) * MICROSECOND);
    __asm__ volatile("");
}

static FRAME void call_backend(int fd)
{
    give_byte(fd);
    require(take_byte(fd), "backend");
}

static FRAME void call_server(int fd)
{
    give_byte(fd);
    require(take_byte(fd), "server");
}

static int fork_as(const char *name)
{
    pid_t child = fork();

    require(child >= 0, "fork");
    return !child && prctl(PR_SET_NAME, name) == 0;
}

static void tiers(void)
{
    int front[2], back[2];

    require(is(2, "tcp") ? tcp_pair(front) && tcp_pair(back)
                         : !socketpair(AF_UNIX, SOCK_STREAM, 0, front) &&
                               !socketpair(AF_UNIX, SOCK_STREAM, 0, back),
            "socket");
    if (fork_as("backend")) {
        for (; take_byte(back[1]); give_byte(back[1]))
            slow_query();
        _exit(0);
    }
    if (fork_as("server")) {
        for (; take_byte(front[1]); give_byte(front[1]))
            call_backend(back[0]);
        _exit(0);
    }
    for (uint64_t end = wall_ns() + RUN_NS; wall_ns() < end;)
        call_server(front[0]);
    shutdown(front[0], SHUT_WR);
    shutdown(back[0], SHUT_WR);
    while (wait(NULL) > 0)
        continue;
}

static FRAME void hold_file(int ready)
{
    require(flock(open(words[2], O_RDWR | O_CREAT, 0600), LOCK_EX) == 0, "flock");
    give_byte(ready);
    sleep_ns(PAUSE_NS);
    __asm__ volatile("");
}

static FRAME void want_file(void)
{
    require(flock(open(words[2], O_RDWR), LOCK_EX) == 0, "flock");
}

static void file_lock(void)
{
    int ends[2];

    require(pipe(ends) == 0, "pipe");
    if (fork_as("holder")) {
        hold_file(ends[1]);
        _exit(0);
    }
    take_byte(ends[0]);
    want_file();
    wait(NULL);
}

static FRAME void *await_work(void *unused)
{
    pthread_mutex_lock(&queue_mutex);
    while (!done)
        pthread_cond_wait(&queue_filled, &queue_mutex);
    pthread_mutex_unlock(&queue_mutex);
    return unused;
}

static void *read_once(void *unused)
{
    sleep_ns(PAUSE_NS / 6);
    read_cache(0);
    return unused;
}

static void pool(void)
{
    pthread_t threads[WORKERS];

    for (int i = 0; i < WORKERS; i++)
        threads[i] = start("worker", await_work, NULL);

    pthread_t wanting = start("reader", read_once, NULL);
    refresh_cache(0, PAUSE_NS);
    pthread_join(wanting, NULL);
    pthread_mutex_lock(&queue_mutex);
    done = 1;
    pthread_mutex_unlock(&queue_mutex);
    pthread_cond_broadcast(&queue_filled);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
}

static void *by_read(void *fd)
{
    take_byte((int)(intptr_t)fd);
    return NULL;
}

static void *by_poll(void *fd)
{
    poll(&(struct pollfd){.fd = (int)(intptr_t)fd, .events = POLLIN}, 1, -1);
    return NULL;
}

static void *by_select(void *fd)
{
    fd_set set;

    FD_ZERO(&set);
    FD_SET((int)(intptr_t)fd, &set);
    select((int)(intptr_t)fd + 1, &set, NULL, NULL, NULL);
    return NULL;
}

static void *by_accept(void *fd)
{
    close(accept((int)(intptr_t)fd, NULL, NULL));
    return NULL;
}

static void *by_open(void *path)
{
    close(open(path, O_RDONLY));
    return NULL;
}

static FRAME void write_through(int fd)
{
    static char block[MAPPED_SIZE] = {1};

    require(write(fd, block, sizeof(block)) == sizeof(block) && fsync(fd) == 0, "fsync");
}

static FRAME void fault_in(int fd)
{
    volatile char *bytes = mmap(NULL, MAPPED_SIZE, PROT_READ, MAP_SHARED, fd, 0);

    require(bytes != MAP_FAILED && madvise((void *)bytes, MAPPED_SIZE, MADV_RANDOM) == 0 &&
                posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0,
            "mmap");
    for (uint64_t at = 0, end = wall_ns() + PAUSE_NS; at < MAPPED_SIZE && wall_ns() < end;
         at += PAGE)
        (void)bytes[at];
}

static void watch(const char *name, void *(*how)(void *), int fd)
{
    start(name, how, (void *)(intptr_t)fd);
}

/* The threads are still waiting when the process ends. */
static void objects(void)
{
    struct sockaddr_un path = {.sun_family = AF_UNIX, .sun_path = "door"};
    struct sockaddr_in address;
    struct stat status;
    int tcp[2], ends[2], local = socket(AF_UNIX, SOCK_STREAM, 0);

    require(local >= 0 && chdir(words[2]) == 0 && pipe(ends) == 0 && fstat(ends[0], &status) == 0 &&
                bind(local, (struct sockaddr *)&path, sizeof(path)) == 0 && listen(local, 8) == 0 &&
                mkfifo("fifo", 0600) == 0,
            "objects");
    printf("port %d\npipe %ju\n", tcp_pair(tcp), (uintmax_t)status.st_ino);
    watch("tcp-read", by_read, tcp[0]);
    watch("tcp-poll", by_poll, tcp[0]);
    watch("tcp-select", by_select, tcp[0]);
    watch("tcp-served", by_read, tcp[1]);
    watch("tcp-accept", by_accept, listen_on_loopback(&address));
    printf("listener %d\n", ntohs(address.sin_port));
    watch("unix-client", by_read, dial(AF_UNIX, &path, sizeof(path)));
    watch("unix-served", by_read, accept(local, NULL, NULL));
    watch("unix-accept", by_accept, local);
    watch("pipe", by_read, ends[0]);
    start("open", by_open, "fifo");
    pthread_mutex_lock(&cache_mutex);
    start("mutex", read_once, NULL);

    int fd = open("data", O_RDWR | O_CREAT, 0600);
    require(fd >= 0, "open");
    write_through(fd);
    fault_in(fd);
    if (fork_as("child")) {
        sleep_ns(PAUSE_NS);
        _exit(0);
    }
    wait(NULL);
}

static void *serve_each(void *listener)
{
    for (uint64_t i = 0; i < number(2); i++) {
        int fd = accept((int)(intptr_t)listener, NULL, NULL);

        take_byte(fd);
        close(fd);
    }
    return NULL;
}

static void clients(void)
{
    struct sockaddr_in address;
    pthread_t server = start("server", serve_each, (void *)(intptr_t)listen_on_loopback(&address));

    for (uint64_t i = 0; i < number(2); i++) {
        int fd = dial(AF_INET, &address, sizeof(address));

        sleep_ns(2 * MILLISECOND);
        close(fd);
    }
    pthread_join(server, NULL);
}

static void files(void)
{
    char name[32];

    require(chdir(words[2]) == 0, "chdir");
    for (uint64_t i = 0; i < number(3); i++) {
        (void)snprintf(name, sizeof(name), "fifo%" PRIu64, i);
        require(mkfifo(name, 0600) == 0, "mkfifo");

        struct pollfd wanted = {.fd = open(name, O_RDWR), .events = POLLIN};
        ppoll(&wanted, 1, &(struct timespec){.tv_nsec = 400 * MICROSECOND}, NULL);
        close(wanted.fd);
    }
}

static FRAME void answer(uint64_t ns)
{
    uint64_t start_ns = wall_ns();

    sleep_ns(ns);
    print_time("answer", wall_ns() - start_ns);
}

static void uneven(void)
{
    for (int i = 0; i < 41; i++)
        answer(i == 20 ? PAUSE_NS : 15 * MILLISECOND);
}

static FRAME void *spin(void *unused)
{
    while (!done)
        burn_ns(MILLISECOND);
    return unused;
}

static FRAME void nap(void)
{
    poll(NULL, 0, 20);
    __asm__ volatile("");
}

static FRAME void compete(void)
{
    burn_ns(PAUSE_NS);
}

static void bystander(void)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    require(sched_setaffinity(0, sizeof(one), &one) == 0, "sched_setaffinity");

    pthread_t spinner = start("spinner", spin, NULL);
    for (int i = 0; i < 15; i++)
        nap();
    compete();
    done = 1;
    pthread_join(spinner, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int words;
        void (*run)(void);
    } cases[] = {{"convoy", 4, convoy}, {"tiers", 5, tiers},     {"flock", 3, file_lock},
                 {"pool", 2, pool},     {"objects", 3, objects}, {"clients", 3, clients},
                 {"files", 4, files},   {"uneven", 2, uneven},   {"bystander", 2, bystander}};

    words = argv;
    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
        if (argc == cases[i].words && is(1, cases[i].name)) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
