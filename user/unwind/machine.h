/* What the unwinder needs to know of the processor: above all, how to read code that has no CFI. */
#pragma once

#include "capture/snapshot.h"
#include "process/elf_file.h"
#include "process/memory.h"
#include "unwind/rule.h"

#define CODE_RULES 3

#ifdef __aarch64__
#define MACHINE_ELF EM_AARCH64
#else
#define MACHINE_ELF EM_X86_64
#endif

enum call_kind {
    CALL_NONE,
    CALL_DIRECT,
    CALL_INDIRECT,
};

/* Assumes that the frame pointer points at the caller's, with the return address above it. */
extern const struct rule machine_frame_pointer_rule;

bool machine_runs(const struct elf_file *file);

/* A return address without the signature that a processor may have added. */
uint64_t machine_plain_address(uint64_t address);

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

/* Corrects what the tables say, if anything, of an instruction at which a thread was stopped. */
void machine_amend_rule(const struct elf_file *file, uint64_t pc, struct rule *rule);

/* Whether `pc` is in the code that a signal handler returns to. */
bool machine_is_sigreturn(const struct elf_file *file, uint64_t pc);

/* Reads the interrupted registers from the kernel's signal frame. */
bool machine_leave_signal(const struct snapshot *snapshot, uint64_t sp, struct registers *out);
