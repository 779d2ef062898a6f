/* Spends its CPU time in one of io_uring's workers, a thread that the kernel makes without a fork.
 */
#include "workload.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static char bytes[1 << 20];

static void *map_ring(int ring, off_t part)
{
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);

    require(page != MAP_FAILED, "mmap");
    return page;
}

int main(void)
{
    struct io_uring_params params = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &params), fd = open("/dev/urandom", O_RDONLY);

    require(ring >= 0 && fd >= 0, "io_uring_setup");
    char *counters = map_ring(ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry = map_ring(ring, IORING_OFF_SQES);
    *entry = (struct io_uring_sqe){.opcode = IORING_OP_READ,
                                   .flags = IOSQE_ASYNC,
                                   .fd = fd,
                                   .addr = (uintptr_t)bytes,
                                   .len = sizeof(bytes)};
    for (unsigned done = 0; read_clock(CLOCK_PROCESS_CPUTIME_ID) < 300 * MILLISECOND; done++) {
        *(unsigned *)(counters + params.cq_off.head) = done;
        *(unsigned *)(counters + params.sq_off.tail) = done + 1;
        require(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1,
                "io_uring_enter");
    }
    print_time("workers", read_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns());
    return 0;
}
