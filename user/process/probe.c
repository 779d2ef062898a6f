#include "process/probe.h"

#include "base/clock.h"
#include "base/errand.h"
#include "base/macros.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

_Static_assert(PROBE_MAX_SIZE <= ERRAND_BUFFER_SIZE, "reads land there");

static void run(void *context)
{
    struct probe *probe = context;
    int64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    probe->walk(probe, probe->context);
    probe->spent_ns += errands_have_begun() ? clock_ns(CLOCK_THREAD_CPUTIME_ID) - before : 0;
}

bool probe_run(struct probe *probe, void (*walk)(struct probe *probe, void *context), void *context)
{
    probe->walk = walk;
    probe->context = context;
    probe->buffer = errand_buffer();
    probe->reads = 0;
    return probe->buffer && errand_call(SUBJECT_TASK(probe->task), run, probe) == 0 &&
           probe->reads < PROBE_MAX_READS;
}

size_t probe_read_some(struct probe *probe, uint64_t address, void *out, size_t size)
{
    struct iovec ours = {probe->buffer, MIN(size, PROBE_MAX_SIZE)};
    struct iovec theirs = {(void *)address, ours.iov_len};
    long result = address && probe->reads++ < PROBE_MAX_READS
                      ? syscall(SYS_process_vm_readv, probe->task, &ours, 1L, &theirs, 1L, 0L)
                      : 0;
    size_t done = (size_t)MAX(result, 0);

    memcpy(out, probe->buffer, done);
    memset((uint8_t *)out + done, 0, size - done);
    return done;
}
