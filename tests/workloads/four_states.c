/* Threads that spend their lives in each of the four states. */
#include "lives.h"

#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    SPINNERS = 4,
    WAKEUPS = 40,
};

static sem_t wakeup;
static sem_t awake;

static FRAME void spin(void)
{
    cpu_set_t cpu = allowed_cpu(0);

    require(sched_setaffinity(0, sizeof(cpu), &cpu) == 0, "sched_setaffinity");
    for (uint64_t end = wall_ns() + 1500 * MILLISECOND; wall_ns() < end;)
        for (int i = 0; i < 50000; i++)
            __asm__ volatile("");
}

static void share_one_cpu(void)
{
    static const char *const names[SPINNERS] = {"spinner0", "spinner1", "spinner2", "spinner3"};
    struct life lives[SPINNERS];

    for (int i = 0; i < SPINNERS; i++)
        life_start(&lives[i], names[i], spin);
    for (int i = 0; i < SPINNERS; i++)
        life_finish(&lives[i]);
}

static FRAME void wander(void)
{
    uint64_t start = off_cpu_start();

    for (int i = 0; i < WAKEUPS; i++) {
        sem_wait(&wakeup);
        cpu_set_t expected = allowed_cpu(i);
        require(CPU_ISSET(sched_getcpu(), &expected), "woke on the wrong CPU");
        sem_post(&awake);
    }
    note_time("wanderer.off_cpu", off_cpu_since(start));
}

static void wake_on_each_cpu(void)
{
    struct life life;

    sem_init(&wakeup, 0, 0);
    sem_init(&awake, 0, 0);
    life_start(&life, "wanderer", wander);
    for (int i = 0; i < WAKEUPS; i++) {
        cpu_set_t cpu = allowed_cpu(i);
        sleep_ns(20 * MILLISECOND);
        errno = pthread_setaffinity_np(life.thread, sizeof(cpu), &cpu);
        require(errno == 0, "pthread_setaffinity_np");
        sem_post(&wakeup);
        sem_wait(&awake);
    }
    life_finish(&life);
}

static FRAME void be_held(void)
{
    take_cpu(0, 1);
    sem_post(&awake);
    sem_wait(&wakeup);
    burn_ns(100 * MILLISECOND);
}

/* Wakes a thread whose only CPU it then keeps for itself. */
static FRAME void compete(void)
{
    take_cpu(0, 2);
    sem_wait(&awake);
    sleep_ns(200 * MILLISECOND);
    sem_post(&wakeup);
    burn_ns(300 * MILLISECOND);
}

static void hold_in_the_queue(void)
{
    struct life held;
    struct life competitor;

    life_start(&held, "held", be_held);
    life_start(&competitor, "competitor", compete);
    life_finish(&competitor);
    life_finish(&held);
}

/* The parent of a vfork waits uninterruptibly until its child ends. */
static FRAME void wait_for_vfork(void)
{
    uint64_t start = off_cpu_start();
    long child = syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0);

    require(child >= 0, "clone");
    if (child == 0) {
        prctl(PR_SET_NAME, "child");
        sleep_ns(600 * MILLISECOND);
        _exit(0);
    }
    note_time("parent.off_cpu", off_cpu_since(start));
}

static void block_uninterruptibly(void)
{
    struct life life;

    life_start(&life, "parent", wait_for_vfork);
    life_finish(&life);
    wait(NULL);
}

int main(void)
{
    wake_on_each_cpu();
    hold_in_the_queue();
    block_uninterruptibly();
    share_one_cpu();
    return 0;
}
