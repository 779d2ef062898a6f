/* Time, which is integer nanoseconds everywhere. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

static inline int64_t timespec_ns(struct timespec time)
{
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return timespec_ns(now);
}

/*
 * The clock that BPF and the perf side-band stamp their records with: CLOCK_MONOTONIC as it is
 * outside any time namespace. So it is no deadline to give to a system call.
 */
int64_t monotonic_ns(void);
