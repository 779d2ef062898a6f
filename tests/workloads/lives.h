/* Threads and stretches of code that measure themselves, by the kernel's clocks and counters. */
#pragma once

#include "workload.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static inline pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    errno = pthread_create(&thread, NULL, run, argument);
    require(errno == 0, "pthread_create");
    return thread;
}

/* How long the calling thread has waited for a CPU since its birth. */
static inline uint64_t runqueue_ns(void)
{
    char text[128] = "";
    uint64_t waited = 0;
    int fd = open("/proc/thread-self/schedstat", O_RDONLY);

    require(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0, "schedstat");
    close(fd);
    require(sscanf(text, "%*u %" SCNu64, &waited) == 1, "schedstat");
    return waited;
}

/* How long a hypervisor has had the CPUs, all added up. It moves in steps of 10 ms. */
static inline uint64_t stolen_ns(void)
{
    char text[256] = "";
    uint64_t steps = 0;
    int fd = open("/proc/stat", O_RDONLY);

    require(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0, "/proc/stat");
    close(fd);
    require(sscanf(text, "cpu %*u %*u %*u %*u %*u %*u %*u %" SCNu64, &steps) == 1, "/proc/stat");
    return steps * SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

/*
 * A clock that runs while the calling thread is off its CPU. Reading the CPU clock is a system
 * call, which may end in a preemption, so both readings lie inside those of the wall clock.
 */
static inline uint64_t off_cpu_start(void)
{
    uint64_t wall = wall_ns();

    return wall - cpu_ns();
}

static inline uint64_t off_cpu_since(uint64_t start)
{
    uint64_t cpu = cpu_ns();

    return wall_ns() - cpu - start;
}

/* The CPU that comes `index` places after the first of those allowed, wrapping around. */
static inline cpu_set_t allowed_cpu(int index)
{
    cpu_set_t allowed;
    cpu_set_t one;

    require(sched_getaffinity(getpid(), sizeof(allowed), &allowed) == 0, "sched_getaffinity");
    index %= CPU_COUNT(&allowed);
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && index-- == 0)
            CPU_SET(cpu, &one);
    return one;
}

/* Keeps the calling thread on that CPU, ahead of every ordinary thread. */
static inline void take_cpu(int index, int priority)
{
    cpu_set_t cpu = allowed_cpu(index);

    require(sched_setaffinity(0, sizeof(cpu), &cpu) == 0, "sched_setaffinity");
    require(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = priority}) ==
                0,
            "sched_setscheduler");
}

/*
 * No thread sees its own birth and death, so its lifetime is known to lie between two times: NAME.
 * least, from inside, and NAME.most, from its creator. They differ by little on a quiet machine.
 */
struct life {
    const char *name;
    void (*run)(void);
    pthread_t thread;
    pid_t tid;
    uint64_t created;
    uint64_t least;
    uint64_t runqueue;
    uint64_t cpu;
    uint64_t stolen_before;
    long sleeps;
};

static inline void *life_run(void *argument)
{
    struct life *life = argument;
    uint64_t before_start = runqueue_ns();
    uint64_t start = wall_ns();
    struct rusage usage;

    life->tid = gettid();
    pthread_setname_np(pthread_self(), life->name);
    life->run();
    /* Or it could wait for a CPU after its id has gone, when nothing can time it any more. */
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    require(getrusage(RUSAGE_THREAD, &usage) == 0, "getrusage");
    life->sleeps = usage.ru_nvcsw;
    life->runqueue = runqueue_ns();
    life->cpu = cpu_ns();
    life->least = before_start + wall_ns() - start;
    return NULL;
}

static inline void life_start(struct life *life, const char *name, void (*run)(void))
{
    *life = (struct life){.name = name, .run = run, .stolen_before = stolen_ns()};
    life->created = wall_ns();
    life->thread = start_thread(life_run, life);
}

static inline void print_time_of(const char *name, const char *part, uint64_t ns)
{
    printf("time %s.%s %" PRIu64 "\n", name, part, ns);
}

/* For a time that is printed at exit, since printing could add a wait to the measured frame. */
static struct noted_time {
    const char *name;
    uint64_t ns;
} noted_times[16];
static int noted_count;

static inline void note_time(const char *name, uint64_t ns)
{
    noted_times[noted_count++] = (struct noted_time){name, ns};
}

__attribute__((destructor)) static void print_noted_times(void)
{
    for (int i = 0; i < noted_count; i++)
        print_time(noted_times[i].name, noted_times[i].ns);
}

static inline void life_finish(const struct life *life)
{
    pthread_join(life->thread, NULL);
    /* The join returns while the thread is still on its way out. */
    while (tgkill(getpid(), life->tid, 0) == 0)
        sleep_ns(100 * MICROSECOND);
    print_time_of(life->name, "most", wall_ns() - life->created);
    print_time_of(life->name, "least", life->least);
    print_time_of(life->name, "runqueue", life->runqueue);
    print_time_of(life->name, "cpu", life->cpu);
    print_time_of(life->name, "stolen", stolen_ns() - life->stolen_before);
    /* The longest that a scheduler's tick can be, for each time that it was woken. */
    print_time_of(life->name, "waking", (uint64_t)life->sleeps * 10 * MILLISECOND);
}

/* Says "ready", and waits for the test to write a line or to close standard input. */
static inline void meet_test(void)
{
    char line[16];

    print_ready();
    require(read(STDIN_FILENO, line, sizeof(line)) >= 0, "stdin");
}
