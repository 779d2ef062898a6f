#include "capture/events.h"

#include "capture/kernel.h"
#include "capture/listeners.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

static const struct perf_event_attr kinds[] = {
    [EVENT_TIMER] = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .disabled = 1},
    [EVENT_BELL] = {.type = PERF_TYPE_SOFTWARE,
                    .config = PERF_COUNT_SW_BPF_OUTPUT,
                    .sample_period = 1,
                    .wakeup_events = 1},
    [EVENT_SIDEBAND] =
        {
            .type = PERF_TYPE_SOFTWARE,
            .config = PERF_COUNT_SW_DUMMY,
            .sample_type = PERF_SAMPLE_TIME,
            .sample_id_all = 1,
            .read_format = PERF_FORMAT_LOST,
            .mmap = 1,
            .mmap2 = 1,
            .comm = 1,
            .comm_exec = 1,
            .task = 1,
            .use_clockid = 1,
            .clockid = CLOCK_MONOTONIC,
            /* Wake at once: a short-lived process's files must be opened while it is there. */
            .watermark = 1,
            .wakeup_watermark = 1,
        },
    [EVENT_KERNEL_CODE] =
        {
            .type = PERF_TYPE_SOFTWARE,
            .config = PERF_COUNT_SW_DUMMY,
            .sample_type = PERF_SAMPLE_TIME,
            .sample_id_all = 1,
            .ksymbol = 1,
            .use_clockid = 1,
            .clockid = CLOCK_MONOTONIC,
        },
    [EVENT_SWITCH_PROBE] = {0},
};

int event_open(const struct event_request *request)
{
    char function[KERNEL_NAME_MAX];

    if ((size_t)request->kind >= COUNT_OF(kinds))
        return -EINVAL;

    struct perf_event_attr attributes = kinds[request->kind];
    attributes.size = sizeof(attributes);
    attributes.build_id = attributes.mmap2 && listeners_are_kept_apart();
    if (request->kind == EVENT_TIMER)
        attributes.sample_period = (uint64_t)request->tick_ns;
    if (request->kind == EVENT_SWITCH_PROBE) {
        if (!kernel_find_switch_function(function))
            return -ENOENT;
        attributes.type = (uint32_t)kernel_setting(KERNEL_KPROBES "/type", PERF_TYPE_MAX);
        attributes.kprobe_func = (uintptr_t)function;
    }

    int fd =
        (int)syscall(SYS_perf_event_open, &attributes, -1, request->cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

void event_ring_copy(const struct perf_event_mmap_page *ring, uint64_t position, void *out,
                     size_t size)
{
    const char *data = (const char *)ring + ring->data_offset;
    size_t offset = position % ring->data_size, first = MIN(size, ring->data_size - offset);

    memcpy(out, data + offset, first);
    memcpy((char *)out + first, data, size - first);
}
