/* Every kind of perf event that dwell opens. Each covers all the tasks of one CPU. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct perf_event_mmap_page;

enum event_kind {
    EVENT_TIMER,        /* a cpu-clock that starts disabled */
    EVENT_BELL,         /* what BPF writes to in order to interrupt its own CPU */
    EVENT_SIDEBAND,     /* notices of exec, mmap, fork and exit */
    EVENT_KERNEL_CODE,  /* notices of code that the kernel generates */
    EVENT_SWITCH_PROBE, /* a kprobe on finish_task_switch; a BPF program on it runs on every CPU */
};

struct event_request {
    enum event_kind kind;
    int cpu;
    int64_t tick_ns; /* EVENT_TIMER */
};

/*
 * Opens it in this process, which takes privileges: see broker.h. Returns a descriptor or a
 * negative errno, which is -ENODEV if the CPU is offline.
 */
int event_open(const struct event_request *request);

/* Copies from a mapped event's ring, in which a record may wrap around the end. */
void event_ring_copy(const struct perf_event_mmap_page *ring, uint64_t position, void *out,
                     size_t size);
