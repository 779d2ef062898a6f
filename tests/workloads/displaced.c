/*
 * Runs code that is not where its file says. It prints "ready", and waits for the end of its input.
 *
 *   displaced anonymous|memfd    moves all of its own code to such memory, at the same address
 *   displaced ARCHIVE OFFSET AT  maps the library at that offset, and calls its function at AT
 */
#include "workload.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE ((uintptr_t)4096)

extern char code_start[] __asm__("_init"), etext[];

__attribute__((noinline)) static void work(void)
{
    char byte;

    puts("ready");
    require(fflush(stdout) == 0 && read(0, &byte, 1) >= 0, "read");
    burn_ns(200 * MILLISECOND);
    __asm__ volatile("");
}

static void move_code(int fd)
{
    char *code = (char *)((uintptr_t)code_start & -PAGE);
    size_t size = (etext - code + PAGE - 1) & -PAGE;

    require(fd < 0 || ftruncate(fd, (off_t)size) == 0, "ftruncate");
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    require(copy != MAP_FAILED, "mmap");
    memcpy(copy, code, size);
    require(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code) != MAP_FAILED &&
                mprotect(code, size, PROT_READ | PROT_EXEC) == 0,
            "mremap");
}

/* Enough of a loader for a library whose code is at its offset in the file, and needs no data. */
static void call_member(const char *archive, off_t base, size_t function)
{
    int fd = open(archive, O_RDONLY);
    size_t page = function & -PAGE;
    char *code = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, base + (off_t)page);

    require(code != MAP_FAILED, "mmap");
    ((void (*)(void (*)(void)))(code + (function - page)))(work);
}

int main(int argc, char **argv)
{
    if (argc == 4) {
        call_member(argv[1], strtol(argv[2], NULL, 0), strtoul(argv[3], NULL, 0));
    } else {
        move_code(strcmp(argv[1], "memfd") == 0 ? memfd_create("text", 0) : -1);
        work();
    }
    return 0;
}
