#include "capture/listeners.h"

#include "base/macros.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static bool kept_apart;

static size_t ring_size(void)
{
    return 2 * (size_t)getpagesize();
}

/* The ring keeps the event open. */
static struct perf_event_mmap_page *listen_to_this_thread(bool build_ids)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_DUMMY,
        .mmap = 1,
        .mmap2 = 1,
        .build_id = build_ids,
    };
    CLEANUP(close_p) int fd =
        (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

    return mmap(NULL, ring_size(), PROT_READ, MAP_SHARED, fd, 0);
}

static bool heard_as_asked(const struct perf_event_mmap_page *ring, bool build_ids)
{
    if (ring == MAP_FAILED || !ring->data_head)
        return false;
    const struct perf_event_header *record = (const void *)((const char *)ring + ring->data_offset);

    return !!(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) == build_ids;
}

/* In whichever order the kernel tells them, one that hasn't asked comes after the one that has. */
static void try_listeners(void)
{
    static const bool asks[] = {false, true, false};
    struct perf_event_mmap_page *rings[COUNT_OF(asks)];
    CLEANUP(close_p) int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

    for (size_t i = 0; i < COUNT_OF(asks); i++)
        rings[i] = listen_to_this_thread(asks[i]);
    munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, program, 0), 1);
    kept_apart = true;
    for (size_t i = 0; i < COUNT_OF(asks); i++) {
        kept_apart &= heard_as_asked(rings[i], asks[i]);
        munmap(rings[i], ring_size());
    }
}

bool listeners_are_kept_apart(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, try_listeners);
    return kept_apart;
}
