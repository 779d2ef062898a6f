/*
 * Keeps others from reading its memory. At a line of input it touches a page of the file that it is
 * given. Its "writer" thread then maps that file again, and holds the memory's lock while it waits
 * for the page, for as long as the file's server takes.
 */
#include "lives.h"

#include <fcntl.h>
#include <sys/mman.h>

static pthread_barrier_t asked;
static int file;

FRAME static char *map_file(void)
{
    char *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, file, 0);

    require(page != MAP_FAILED, "mmap");
    return page;
}

FRAME static void *change_memory(void *unused)
{
    pthread_barrier_wait(&asked);
    for (;;) {
        munmap(map_file(), 4096);
        sleep_ns(10 * MILLISECOND);
    }
    return unused;
}

int main(int argc, char **argv)
{
    char byte;

    file = open(argv[argc - 1], O_RDONLY);
    volatile char *page = map_file();
    pthread_barrier_init(&asked, NULL, 2);
    pthread_setname_np(start_thread(change_memory, NULL), "writer");
    print_ready();
    require(read(STDIN_FILENO, &byte, 1) == 1, "read");
    pthread_barrier_wait(&asked);
    return *page;
}
