/*
 * Threads that wait for the kernel's own locks until standard input ends. A write from a page that
 * never comes holds its file's inode; one thread then wants that inode, and another the position
 * of the same open file. Two more take turns at the address space's lock.
 *
 * Usage: kernel_locks FOLDER. Prints "ready" once all have started.
 */
#include "workload.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096
#define LARGE (64 << 20)

static int file;
static void *missing_page;
static atomic_bool over;

static void hold(void)
{
    require(write(file, missing_page, PAGE) == PAGE, "write");
}

static void on_inode(void)
{
    require(fchmod(file, 0600) == 0, "fchmod");
}

static void on_position(void)
{
    require(lseek(file, 0, SEEK_CUR) >= 0, "lseek");
}

static void populate(void)
{
    while (!over) {
        void *area = mmap(NULL, LARGE, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        require(area != MAP_FAILED && munmap(area, LARGE) == 0, "mmap");
    }
}

static void on_mmap(void)
{
    while (!over)
        munmap(mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
}

static const struct job {
    const char *name;
    void (*run)(void);
} jobs[] = {
    {"holder", hold},       {"inode", on_inode}, {"position", on_position},
    {"populate", populate}, {"mmap", on_mmap},
};

static void *run_job(void *argument)
{
    const struct job *job = argument;

    pthread_setname_np(pthread_self(), job->name);
    job->run();
    return NULL;
}

int main(int argc, char **argv)
{
    struct uffdio_api api = {.api = UFFD_API};
    int faults = (int)syscall(SYS_userfaultfd, 0);
    pthread_t threads[sizeof(jobs) / sizeof(jobs[0])];
    struct uffd_msg fault;

    require(argc == 2, "usage: kernel_locks FOLDER");
    file = open(argv[1], O_TMPFILE | O_WRONLY, 0600);
    missing_page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    struct uffdio_register range = {
        {(uintptr_t)missing_page, PAGE}, UFFDIO_REGISTER_MODE_MISSING, 0};
    require(file >= 0 && faults >= 0 && ioctl(faults, UFFDIO_API, &api) == 0 &&
                ioctl(faults, UFFDIO_REGISTER, &range) == 0,
            "userfaultfd");
    for (size_t i = 0; i < sizeof(jobs) / sizeof(jobs[0]); i++) {
        require(pthread_create(&threads[i], NULL, run_job, (void *)&jobs[i]) == 0, "thread");
        require(i > 0 || read(faults, &fault, sizeof(fault)) > 0, "fault");
    }
    print_ready();
    while (getchar() != EOF)
        continue;
    over = 1;
    close(faults);
    for (size_t i = 0; i < sizeof(jobs) / sizeof(jobs[0]); i++)
        pthread_join(threads[i], NULL);
    return 0;
}
