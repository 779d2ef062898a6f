#include "v8/arch.h"

#include "base/macros.h"

#include <criterion/criterion.h>
#include <unistd.h>

/* In this suite, since it reads a process's memory, which takes a real kernel. */
Test(unwind, a_v8_frame_is_unfilled_only_between_the_halves_of_its_push)
{
    static const uint32_t code[] = {
        0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
        0x910003fd, /* mov x29, sp */
        0xa9be03ff, /* stp xzr, x0, [sp, #-32]! */
        0xa9016fe1, /* stp x1, x27, [sp, #16] */
        0xa9be03ff, /* the same two, */
        0xa9016fe1, /* now for a call's arguments */
        0x910003bf, /* mov sp, x29 */
        0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
        0xd65f03c0, /* ret */
    };
    struct memory *memory = memory_new();

    cr_assert(memory);
    memory_begin(memory, (uint32_t)getpid());
    for (size_t i = 0; i < COUNT_OF(code); i++) {
        struct v8_frame_state state =
            v8_arch_frame_state(NULL, memory, (uintptr_t)&code[i], V8_CALL_NEEDS_FRAME);

        cr_expect_eq(state.is_unfilled, i == 3, "instruction %zu", i);
        cr_expect_eq(state.stage == V8_FRAME_WHOLE, i >= 2 && i < 8, "instruction %zu", i);
    }
    memory_free(memory);
}
