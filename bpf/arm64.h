/* All that the BPF programs know of arm64. */
#pragma once

#include "dwell.h"
#include "snapshot_record.h"

#include <asm/unistd.h>

_Static_assert(__NR_read == 63, "these are another architecture's headers; set SYSROOT");

/* The ABI has none, but Go keeps a frame pointer just under the stack pointer. */
#define RED_ZONE_SIZE 16
#define PSTATE_32BIT 0x10
#define NO_SYSCALL (-1)
#define CALL_OPCODE 0x25 /* the top 6 bits of `bl` */
#define INSTRUCTION_SIZE 4

#define GLIBC_ROBUST_LIST 224 /* its offset in a struct pthread */
#define MUSL_PTHREAD_SIZE 200

/* The start of the kernel's pt_regs. */
struct saved_registers {
    __u64 words[DWREG_COUNT]; /* x0 to x30, sp and pc */
    __u64 pstate;
    __u64 orig_x0;
    __s32 syscallno;
};

static __always_inline const struct saved_registers *saved_registers(struct task_struct *task)
{
    return (const struct saved_registers *)bpf_task_pt_regs(task);
}

static __always_inline __u64 stack_pointer(const struct saved_registers *saved)
{
    return saved->words[DWREG_SP];
}

/* io_uring's workers belong to a process, but have never been in it. */
static __always_inline enum user_mode user_mode(const struct saved_registers *saved)
{
    if (saved->pstate & PSTATE_32BIT)
        return MODE_32BIT;
    return stack_pointer(saved) ? MODE_64BIT : MODE_NONE;
}

static __always_inline bool in_system_call(const struct saved_registers *saved)
{
    return saved->syscallno != NO_SYSCALL;
}

static __always_inline void copy_registers(const struct saved_registers *saved, __u64 *out)
{
#pragma unroll
    for (int i = 0; i < DWREG_COUNT; i++)
        out[i] = saved->words[i];
}

/* These two mean something only in a system call. */
static __always_inline __s64 system_call_number(const struct saved_registers *saved)
{
    return saved->syscallno;
}

static __always_inline void system_call_arguments(const struct saved_registers *saved, __u64 out[3])
{
    out[0] = saved->orig_x0;
    out[1] = saved->words[1];
    out[2] = saved->words[2];
}

/* An address just inside the function that was called from before this one; 0 if indirectly. */
static __always_inline __u64 inside_kernel_callee(__u64 return_address)
{
    __u64 call = return_address - INSTRUCTION_SIZE;
    __u32 code;

    if (bpf_probe_read_kernel(&code, sizeof(code), (void *)call) || code >> 26 != CALL_OPCODE)
        return 0;
    return call + ((__s64)(__s32)(code << 6) >> 4) + 1;
}

/*
 * Where the C library keeps the thread's own data. A program sets the register itself, so after an
 * exec the kernel's copy is stale until the thread first leaves its CPU.
 */
static __always_inline __u64 thread_pointer(struct task_struct *task)
{
    return task->thread.uw.tp_value;
}

/* Where a program's first word of thread-local storage is, from there. */
#define FIRST_THREAD_WORD 16

/*
 * The thread's pthread_t, which lies under the thread pointer, at a distance that changes with
 * glibc's version. So it is found from the list that glibc registers for each thread.
 */
static __always_inline __u64 posix_thread(struct task_struct *task)
{
    __u64 list = (__u64)BPF_CORE_READ(task, robust_list), pointer = thread_pointer(task);

    return list && pointer - list > MUSL_PTHREAD_SIZE ? list - GLIBC_ROBUST_LIST
                                                      : pointer - MUSL_PTHREAD_SIZE;
}

/*
 * A signal's frame is at least 4,688 bytes long, and more in steps of this with wider vectors.
 * These are its ucontext's fields, from the end of a frame of that least size.
 */
#define SIGNAL_FRAME_STEP 16
#define SIGNAL_FRAME_STEPS 1024
#define SIGNAL_FRAME_STACK (144 - 4688)
#define SIGNAL_FRAME_SP (560 - 4688)
