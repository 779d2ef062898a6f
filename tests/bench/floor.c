/* floor OBJECT hooks|HZ: attaches the empty scheduler hooks, or the empty sampler, until killed. */
#include "../workloads/workload.h"

#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void start_timers(const struct bpf_program *program, uint64_t hz)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = SECOND / hz,
    };

    for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
        int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, 0);
        if (fd >= 0 || errno != ENODEV)
            require(fd >= 0 && bpf_program__attach_perf_event(program, fd), "perf event");
    }
}

int main(int argc, char **argv)
{
    struct bpf_object *object = argc == 3 ? bpf_object__open(argv[1]) : NULL;
    struct bpf_program *program;

    require(object != NULL, "open");
    require(bpf_object__load(object) == 0, "load");

    uint64_t hz = strtoull(argv[2], NULL, 10);
    bpf_object__for_each_program(program, object)
    {
        bool is_sampler = bpf_program__type(program) == BPF_PROG_TYPE_PERF_EVENT;
        if (hz && is_sampler)
            start_timers(program, hz);
        else if (!hz && !is_sampler)
            require(bpf_program__attach(program) != NULL, "attach");
    }
    print_ready();
    pause();
    return 0;
}
