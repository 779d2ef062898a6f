/* fast_switches nap|stream: threads whose stretches on a CPU last only microseconds. */
#include "lives.h"

static int bytes[2];
static pthread_barrier_t placed;

static inline __attribute__((always_inline)) void spin_ns(uint64_t ns)
{
    for (uint64_t end = wall_ns() + ns; wall_ns() < end;)
        continue;
}

static FRAME void handle_event(void)
{
    spin_ns(10 * MICROSECOND);
}

static FRAME void compute(void)
{
    burn_ns(2 * MILLISECOND);
}

/* Timer slack lets each sleep end early, on another timer's interrupt: a profiler's, for one. */
static FRAME void nap(void)
{
    uint64_t computed = 0;

    require(setpriority(PRIO_PROCESS, gettid(), -20) == 0, "setpriority");
    for (int round = 0; round < 50; round++) {
        for (int i = 0; i < 250; i++) {
            sleep_ns(20 * MICROSECOND);
            handle_event();
        }
        uint64_t start = cpu_ns();
        compute();
        computed += cpu_ns() - start;
    }
    note_time("compute", computed);
}

/* At every sort of interval, so that many writes find the reader on its way to sleep. */
static FRAME void produce(void)
{
    take_cpu(0, 1);
    pthread_barrier_wait(&placed);
    for (uint64_t i = 0, end = wall_ns() + 250 * MILLISECOND; wall_ns() < end; i++) {
        require(write(bytes[1], "", 1) == 1, "write");
        spin_ns(i * 7919 % (i % 8 ? 2 * MICROSECOND : 50 * MICROSECOND));
    }
    close(bytes[1]);
}

static FRAME void consume(void)
{
    char some[4096];

    take_cpu(1, 1);
    pthread_barrier_wait(&placed);
    while (read(bytes[0], some, sizeof(some)) > 0)
        continue;
}

int main(int count, char **words)
{
    struct life first;
    struct life second;

    if (count == 2 && strcmp(words[1], "nap") == 0) {
        life_start(&first, "napper", nap);
    } else {
        require(pipe(bytes) == 0, "pipe");
        pthread_barrier_init(&placed, NULL, 2);
        life_start(&first, "producer", produce);
        life_start(&second, "consumer", consume);
        life_finish(&second);
    }
    life_finish(&first);
    return 0;
}
