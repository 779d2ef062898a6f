/*
 * Computes and sleeps in several functions. The one that the argument names takes twice as long,
 * which stands out even if a hypervisor has added to some.
 */
#include "workload.h"

#include <string.h>

enum {
    ROUNDS = 10
};

static const char *slower = "";

static uint64_t length_of(const char *function, uint64_t ms)
{
    return ms * MILLISECOND * (strcmp(function, slower) == 0 ? 2 : 1);
}

/* It reads the clock far more seldom than burn_ns(), since what that costs differs between runs. */
static FRAME void compute(uint64_t ns)
{
    for (uint64_t end = cpu_ns() + ns; cpu_ns() < end;)
        for (int i = 0; i < 1000000; i++)
            __asm__ volatile("");
}

static FRAME void parse(void)
{
    compute(length_of(__func__, 50));
    __asm__ volatile(""); /* no tail call */
}

static FRAME void render(void)
{
    compute(length_of(__func__, 70));
    __asm__ volatile("");
}

static FRAME void poll_backend(void)
{
    sleep_ns(length_of(__func__, 60));
}

int main(int argc, char **argv)
{
    if (argc > 1)
        slower = argv[1];
    for (int i = 0; i < ROUNDS; i++) {
        parse();
        render();
        poll_backend();
    }
    return 0;
}
