#include "stepping.h"

#include <Zydis/Zydis.h>
#include <criterion/criterion.h>

struct stepped_state stepped_state(pid_t tid, struct user_regs_struct *raw)
{
    (void)tid;
    return (struct stepped_state){{raw->rax, raw->rdx, raw->rcx, raw->rbx, raw->rsi, raw->rdi,
                                   raw->rbp, raw->rsp, raw->r8, raw->r9, raw->r10, raw->r11,
                                   raw->r12, raw->r13, raw->r14, raw->r15, raw->rip},
                                  raw->rax};
}

struct stepped_instruction stepped_decode(const uint8_t *bytes, size_t size)
{
    ZydisDecodedInstruction is = {0};
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &is);
    return (struct stepped_instruction){is.mnemonic == ZYDIS_MNEMONIC_CALL      ? STEPPED_CALL
                                        : is.mnemonic == ZYDIS_MNEMONIC_RET     ? STEPPED_RETURN
                                        : is.mnemonic == ZYDIS_MNEMONIC_SYSCALL ? STEPPED_SYSCALL
                                                                                : STEPPED_OTHER,
                                        is.length};
}

Test(unwind, every_step_linked_by_bfd)
{
    step_through("bfd", 1);
}

Test(unwind, every_step_linked_by_lld)
{
    step_through("lld", 1);
}

Test(unwind, every_step_linked_by_mold)
{
    step_through("mold", 1);
}

Test(unwind, every_step_static)
{
    step_through("static", 1);
}

Test(unwind, every_step_with_only_debug_frame)
{
    step_through("debug", 1);
}

Test(unwind, every_step_without_cfi)
{
    step_through("no-cfi", 1);
}

/* musl has no CFI, and its _exit() has neither a prologue nor a return to go by. */
Test(unwind, every_step_with_musl)
{
    step_through("musl", 0.995);
}

Test(unwind, every_step_with_static_musl)
{
    step_through("musl-static", 0.995);
}
