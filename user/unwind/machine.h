/* What the unwinder needs to know of the processor: above all, how to read code that has no CFI. */
#pragma once

#include "capture/snapshot.h"
#include "process/elf_file.h"
#include "process/memory.h"
#include "unwind/rule.h"

#define CODE_RULES 3

#define MACHINE_ELF EM_X86_64
/* The register in which a system call returns its result. */
#define MACHINE_RESULT DWREG_RAX
/* Those that a callee need not preserve, a bit each. */
#define MACHINE_SCRATCH_REGISTERS                                                              \
    (1U << DWREG_RAX | 1U << DWREG_RDX | 1U << DWREG_RCX | 1U << DWREG_RSI | 1U << DWREG_RDI | \
     1U << DWREG_R8 | 1U << DWREG_R9 | 1U << DWREG_R10 | 1U << DWREG_R11)

enum call_kind {
    CALL_NONE,
    CALL_DIRECT,
    CALL_INDIRECT,
};

/* Assumes that the frame pointer points at the caller's, with the return address above it. */
extern const struct rule machine_frame_pointer_rule;

bool machine_runs(const struct elf_file *file);

/* The call that ends at `pc`, if any, and a direct one's target. */
enum call_kind machine_call_before(const struct elf_file *file, uint64_t pc, uint64_t *target);

bool machine_syscall_before(const struct elf_file *file, uint64_t pc);

/* Of the function at `start`. Returns 0 or -ENOMEM. */
int machine_find_reach(const struct elf_file *file, uint64_t start, struct reach *out);

/*
 * Works out zeroed rules from the code around `pc`, the likeliest first, or leaves them unknown.
 * Returns 0 or -ENOMEM. The second function is for code that is in no file.
 */
int machine_read_rules(const struct elf_file *file, uint64_t pc, enum position position,
                       struct rule rules[CODE_RULES]);
int machine_read_generated_rules(struct memory *memory, uint64_t pc, enum position position,
                                 struct rule rules[CODE_RULES]);

/* Whether `pc` is in the code that a signal handler returns to. */
bool machine_is_sigreturn(const struct elf_file *file, uint64_t pc);

/* Reads the interrupted registers from the kernel's signal frame. */
bool machine_leave_signal(const struct snapshot *snapshot, uint64_t sp, struct registers *out);
