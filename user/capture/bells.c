#include "capture/bells.h"

#include "capture/broker.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

struct bells {
    int map_fd, cpu_count;
    size_t size;
    void *rings[]; /* each keeps its event open */
};

struct bells *bells_new(int map_fd, int cpu_count)
{
    struct bells *bells = calloc(1, sizeof(*bells) + (size_t)cpu_count * sizeof(void *));

    if (bells)
        *bells = (struct bells){map_fd, cpu_count, 2 * (size_t)getpagesize()};
    return bells;
}

static void close_ring(struct bells *bells, int cpu)
{
    if (bells->rings[cpu])
        munmap(TAKE(bells->rings[cpu]), bells->size);
}

void bells_free(struct bells *bells)
{
    for (int cpu = 0; bells && cpu < bells->cpu_count; cpu++)
        close_ring(bells, cpu);
    free(bells);
}

int bells_start(struct bells *bells, int cpu, struct error *error)
{
    CLEANUP(close_p) int fd = broker_open(&(struct event_request){.kind = EVENT_BELL, .cpu = cpu});

    close_ring(bells, cpu);
    if (fd == -ENODEV)
        return fd;
    /* The kernel overwrites a ring that is mapped read-only, so it never fills. */
    void *ring = fd < 0 ? MAP_FAILED : mmap(NULL, bells->size, PROT_READ, MAP_SHARED, fd, 0);
    bells->rings[cpu] = ring == MAP_FAILED ? NULL : ring;
    if (!bells->rings[cpu] || bpf_map_update_elem(bells->map_fd, &cpu, &fd, BPF_ANY) < 0)
        return error_system(error, fd < 0 ? fd : errno, "can't open a perf event on CPU %d", cpu);
    return 0;
}
