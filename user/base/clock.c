#include "base/clock.h"

#include "base/macros.h"

#include <pthread.h>
#include <string.h>

static int64_t namespace_offset_ns;

static void read_namespace_offset(void)
{
    static const char label[] = "monotonic";
    CLEANUP(fclose_p) FILE *offsets = fopen("/proc/self/timens_offsets", "re");
    char line[128], *at;

    while (offsets && fgets(line, sizeof(line), offsets)) {
        if (strncmp(line, label, strlen(label)) != 0)
            continue;
        int64_t seconds = strtoll(line + strlen(label), &at, 10);
        namespace_offset_ns = seconds * NS_PER_S + strtoll(at, NULL, 10);
    }
}

int64_t monotonic_ns(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_namespace_offset);
    return clock_ns(CLOCK_MONOTONIC) - namespace_offset_ns;
}
