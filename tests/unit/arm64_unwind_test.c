#include "stepping.h"

#include <criterion/criterion.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

/* An exclusive store fails after any trap, so stepping would never get past one. */
static void make_exclusive_store(pid_t tid, struct user_regs_struct *raw)
{
    uint32_t word = (uint32_t)ptrace(PTRACE_PEEKTEXT, tid, raw->pc, NULL);

    if ((word & 0x3fe00000) != 0x08000000)
        return;

    uint64_t value = (word & 31) == 31 ? 0 : raw->regs[word & 31];
    size_t size = (size_t)1 << (word >> 30);
    process_vm_writev(tid, &(struct iovec){&value, size}, 1,
                      &(struct iovec){(void *)raw->regs[word >> 5 & 31], size}, 1, 0);
    raw->regs[word >> 16 & 31] = 0;
    raw->pc += sizeof(word);
    ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){raw, sizeof(*raw)});
}

struct stepped_state stepped_state(pid_t tid, struct user_regs_struct *raw)
{
    make_exclusive_store(tid, raw);

    struct stepped_state state = {.call = raw->regs[8]};

    memcpy(state.regs, raw, sizeof(state.regs));
    return state;
}

/* Not by dwell's own decoder, since this is the truth that it is held to. */
struct stepped_instruction stepped_decode(const uint8_t *bytes, size_t size)
{
    uint32_t word = 0;

    memcpy(&word, bytes, size < sizeof(word) ? size : sizeof(word));
    return (struct stepped_instruction){word >> 26 == 0x25 || word >> 16 == 0xd63f ? STEPPED_CALL
                                        : word >> 16 == 0xd65f                     ? STEPPED_RETURN
                                        : word == 0xd4000001                       ? STEPPED_SYSCALL
                                                                                   : STEPPED_OTHER,
                                        sizeof(word)};
}

Test(unwind, every_step_with_signed_return_addresses)
{
    cr_assert(getauxval(AT_HWCAP) & HWCAP_PACA, "this processor signs nothing");
    step_through("signed", 1);
}

Test(unwind, every_step_without_cfi)
{
    step_through("no-cfi", 1);
}

/* Too slow under emulation for CI, which chooses suites by name. */
Test(slow_unwind, every_step_with_shared_libraries)
{
    step_through("lld", 1);
}
