/* The maps and globals that all the programs share. */
#include "dwell.h"
#include "runtimes/walker.h"

/* The kernel offers its tracing helpers only to programs that say this. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct settings settings = {};
struct shared shared = {};

struct ledger_map ledgers SEC(".maps");
struct cpu_map cpus SEC(".maps");
struct ring_map ring SEC(".maps");
struct walked_processes_map walked_processes SEC(".maps");
struct walker_notes_map walker_notes SEC(".maps");

__noinline int opaque(int value)
{
    barrier_var(value);
    return value;
}
