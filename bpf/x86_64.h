/* All that the BPF programs know of x86-64. */
#pragma once

#include "dwell.h"
#include "snapshot_record.h"

/* An epilogue's saved registers are still described as being here, under the stack pointer. */
#define RED_ZONE_SIZE 128
#define USER32_CS 0x23
#define CALL_OPCODE 0xe8

/* The kernel's pt_regs, whose layout ptrace makes an ABI. */
struct saved_registers {
    __u64 r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
    __s64 orig_rax;
    __u64 rip;
    __u16 cs, unused[3];
    __u64 flags, rsp;
};

static __always_inline const struct saved_registers *saved_registers(struct task_struct *task)
{
    return (const struct saved_registers *)bpf_task_pt_regs(task);
}

/* io_uring's workers belong to a process, but have never been in it. */
static __always_inline enum user_mode user_mode(const struct saved_registers *saved)
{
    if (!saved->rsp)
        return MODE_NONE;
    return saved->cs == USER32_CS ? MODE_32BIT : MODE_64BIT;
}

static __always_inline bool in_system_call(const struct saved_registers *saved)
{
    return saved->orig_rax >= 0;
}

/* These two mean something only in a system call. */
static __always_inline __s64 system_call_number(const struct saved_registers *saved)
{
    return saved->orig_rax;
}

static __always_inline void system_call_arguments(const struct saved_registers *saved, __u64 out[3])
{
    out[0] = saved->rdi;
    out[1] = saved->rsi;
    out[2] = saved->rdx;
}

static __always_inline __u64 stack_pointer(const struct saved_registers *saved)
{
    return saved->rsp;
}

static __always_inline void copy_registers(const struct saved_registers *saved, __u64 *out)
{
    out[DWREG_RAX] = saved->rax;
    out[DWREG_RDX] = saved->rdx;
    out[DWREG_RCX] = saved->rcx;
    out[DWREG_RBX] = saved->rbx;
    out[DWREG_RSI] = saved->rsi;
    out[DWREG_RDI] = saved->rdi;
    out[DWREG_RBP] = saved->rbp;
    out[DWREG_RSP] = saved->rsp;
    out[DWREG_R8] = saved->r8;
    out[DWREG_R9] = saved->r9;
    out[DWREG_R10] = saved->r10;
    out[DWREG_R11] = saved->r11;
    out[DWREG_R12] = saved->r12;
    out[DWREG_R13] = saved->r13;
    out[DWREG_R14] = saved->r14;
    out[DWREG_R15] = saved->r15;
    out[DWREG_RIP] = saved->rip;
}

/* An address just inside the function that was called from before this one; 0 if indirectly. */
static __always_inline __u64 inside_kernel_callee(__u64 return_address)
{
    __s64 code;

    if (bpf_probe_read_kernel(&code, sizeof(code), (void *)(return_address - sizeof(code))) ||
        (__u8)(code >> 24) != CALL_OPCODE)
        return 0;
    return return_address + (code >> 32) + 1;
}

/* Where the C library keeps the thread's own data. */
static __always_inline __u64 thread_pointer(struct task_struct *task)
{
    return task->thread.fsbase;
}

/* Where a program's first word of thread-local storage is, from there. */
#define FIRST_THREAD_WORD (-8)

/* The thread's pthread_t. */
static __always_inline __u64 posix_thread(struct task_struct *task)
{
    return thread_pointer(task);
}

/*
 * A signal's frame lies under the vector registers, whose size varies in steps of this. These are
 * its ucontext's fields, from the start of such a step.
 */
#define SIGNAL_FRAME_STEP 64
#define SIGNAL_FRAME_STEPS 256
#define SIGNAL_FRAME_STACK 16
#define SIGNAL_FRAME_SP 160
