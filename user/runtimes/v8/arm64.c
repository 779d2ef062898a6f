/* V8's frames aren't read on arm64: its binaries are refused, so nothing here is called. */
#include "v8/arch.h"

const bool v8_arch_is_read = false;
const unsigned v8_arch_exit_size, v8_arch_closure, v8_arch_bytecode, v8_arch_bytecode_offset;

struct v8_frame_state v8_arch_frame_state(const struct elf_file *file, struct memory *memory,
                                          uint64_t pc, enum v8_call_meaning calls)
{
    (void)file, (void)memory, (void)pc, (void)calls;
    return (struct v8_frame_state){.stage = V8_FRAME_WHOLE};
}

void v8_arch_leave_entry(struct step *step, uint64_t fp)
{
    (void)step, (void)fp;
}
