/* Runs from a copy of its own code in anonymous memory, as a program does to get huge pages. */
#include "workload.h"

#include <string.h>
#include <sys/mman.h>

#define PAGE 4096

__attribute__((noinline, aligned(PAGE), section("moved_text"))) static void spin(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        continue;
}

/* Keeps other code off that page. */
__asm__(".pushsection moved_text, 1, \"ax\"\n.balign 4096\n.popsection");

int main(void)
{
    void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    require(copy != MAP_FAILED, "mmap");
    memcpy(copy, (void *)spin, PAGE);
    require(mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)spin) != MAP_FAILED &&
                mprotect((void *)spin, PAGE, PROT_READ | PROT_EXEC) == 0,
            "mremap");
    while (cpu_ns() < 200 * MILLISECOND)
        spin();
    return 0;
}
