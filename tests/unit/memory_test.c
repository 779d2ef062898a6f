/* Reading a process's memory, which here is the test's own. */
#include "base/errand.h"
#include "process/memory.h"

#include <criterion/criterion.h>
#include <sys/mman.h>

#define PAGE ((size_t)4096)

static struct memory *memory;

static void set_up(void)
{
    errands_begin();
    memory = memory_new();
    memory_begin(memory, (uint32_t)getpid());
}

static void tear_down(void)
{
    memory_free(memory);
    errands_end();
}

TestSuite(memory, .init = set_up, .fini = tear_down);

static char *pages(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

Test(memory, reads_across_pages_but_not_into_a_hole)
{
    char *start = pages(3 * PAGE), out[6];

    memcpy(start + PAGE - 3, "hello", sizeof(out));
    start[2 * PAGE - 1] = 'x';
    mprotect(start + 2 * PAGE, PAGE, PROT_NONE);
    cr_assert(memory_read(memory, (uintptr_t)start + PAGE - 3, out, sizeof(out)));
    cr_assert_str_eq(out, "hello");
    cr_assert_not(memory_read(memory, (uintptr_t)start + 2 * PAGE - 1, out, sizeof(out)));
    cr_assert_eq(out[0], 0);
    cr_assert_not(memory_read(memory, UINT64_MAX - 2, out, sizeof(out)));
}

Test(memory, keeps_a_page_until_it_begins_again)
{
    char *start = pages(PAGE), out;

    cr_assert(memory_read(memory, (uintptr_t)start, &out, 1));
    *start = 'x';
    cr_assert(memory_read(memory, (uintptr_t)start, &out, 1) && out == 0);
    memory_begin(memory, (uint32_t)getpid());
    cr_assert(memory_read(memory, (uintptr_t)start, &out, 1) && out == 'x');
}

Test(memory, stops_at_its_allowance)
{
    char *start = pages(MEMORY_ALLOWANCE + PAGE), out;
    size_t done = 0;

    while (memory_read(memory, (uintptr_t)start + done, &out, 1))
        done += PAGE;
    cr_assert_eq(done, MEMORY_ALLOWANCE);
}

Test(memory, gathers_what_is_there_now_on_both_sides_of_a_hole)
{
    char *start = pages(3 * PAGE);
    struct memory_piece pieces[1500];

    memory_word(memory, (uintptr_t)start);
    memset(start, 7, 3 * PAGE);
    mprotect(start + PAGE, PAGE, PROT_NONE);
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        pieces[i] = (struct memory_piece){(uintptr_t)start + (i % 100 ? i % 2 * 2 * PAGE : PAGE),
                                          .size = 2, .value = 1};
    memory_gather(memory, pieces, COUNT_OF(pieces));
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        cr_assert_eq(pieces[i].was_read, i % 100 != 0);
        cr_assert_eq(pieces[i].value, i % 100 ? 0x0707 : 0);
    }
}
