/* Built twice, with two names for spin(), to be loaded at one address in turn. */
#include "../workloads/workload.h"

void run(uint64_t ns);

static FRAME void spin(uint64_t ns)
{
    uint64_t start = cpu_ns();

    burn_ns(ns);
    /* In a guest this can be far longer: the clock runs on while the other CPU has its turn. */
    print_time(__func__, cpu_ns() - start);
}

void run(uint64_t ns)
{
    spin(ns);
}
