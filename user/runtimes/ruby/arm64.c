/* No build for this processor has been tested, so Ruby is refused on it and none of these is
 * called. */
#include "ruby/arch.h"

const bool ruby_arch_is_known = false;

void ruby_arch_find_collecting(const struct elf_file *file, uint64_t function,
                               struct ruby_layout *layout)
{
    (void)file, (void)function, (void)layout;
}

uint32_t ruby_arch_find_blocking(const struct elf_file *file, uint64_t function)
{
    (void)file, (void)function;
    return 0;
}

uint64_t ruby_arch_awaited_futex(const struct snapshot *snapshot)
{
    (void)snapshot;
    return 0;
}

void ruby_arch_leave_jit(struct step *step, uint64_t slot)
{
    (void)step, (void)slot;
}
