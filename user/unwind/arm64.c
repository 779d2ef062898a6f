/*
 * The ABI's conventions: calls, signal frames, and the code that starts programs and threads.
 *
 * A call leaves its return address in x30, where a leaf function keeps it. So x30 is known only in
 * a frame that was interrupted, and no rule restores it.
 */
#include "unwind/machine.h"

#include "unwind/arm64_follow.h"

#include <signal.h>
#include <sys/syscall.h>

#define CLEAR_LINK 0xd280001e                               /* mov x30, #0 */
#define IS_HINT(word) (((word) & 0xfffff01f) == 0xd503201f) /* nop, or a landing pad */
#define MAX_STRAIGHT 32 /* instructions in the code that starts a program */

/* JIT compilers put the pair at the top of a frame. */
const struct rule machine_frame_pointer_rule = {
    .kind = RULE_OFFSETS,
    .source = FROM_GUESS,
    .cfa_register = DWREG_FP,
    .cfa_offset = 2 * WORD,
    .slots = {-2 * WORD, -WORD, [2 ... RULE_SLOTS - 1] = SLOT_UNKNOWN},
};

bool machine_runs(const struct elf_file *file)
{
    return file->is_64bit && file->header.e_machine == MACHINE_ELF;
}

/* Only the processor knows how many bits a signature has. Older ones ignore the instruction. */
uint64_t machine_plain_address(uint64_t address)
{
    register uint64_t link __asm__("x30") = address;

    __asm__("hint #7" : "+r"(link)); /* xpaclri */
    return link;
}

enum call_kind machine_call_before(const struct elf_file *file, uint64_t pc, uint64_t *target)
{
    struct instruction_reader code = {.file = file};
    uint64_t at = pc - INSTRUCTION_SIZE;
    enum flow flow = instruction_flow(instruction_at(&code, at), at, target);

    if (flow == FLOW_CALL && elf_file_segment_at(file, *target))
        return CALL_DIRECT;
    return flow == FLOW_CALL_BY_POINTER ? CALL_INDIRECT : CALL_NONE;
}

bool machine_syscall_before(const struct elf_file *file, uint64_t pc)
{
    return instruction_at(&(struct instruction_reader){.file = file}, pc - INSTRUCTION_SIZE) ==
           INSTRUCTION_SVC;
}

int machine_find_reach(const struct elf_file *file, uint64_t start, struct reach *out)
{
    return follow_reach(&(struct instruction_reader){.file = file}, start, out);
}

static bool makes_call(struct instruction_reader *code, uint64_t address, uint32_t number)
{
    return instruction_at(code, address) == INSTRUCTION_CHOOSE_CALL(number) &&
           instruction_at(code, address + INSTRUCTION_SIZE) == INSTRUCTION_SVC;
}

bool machine_is_sigreturn(const struct elf_file *file, uint64_t pc)
{
    struct instruction_reader code = {.file = file};

    for (uint64_t back = 0; back <= 2; back++)
        if (makes_call(&code, pc - back * INSTRUCTION_SIZE, SYS_rt_sigreturn))
            return true;
    return false;
}

bool machine_leave_signal(const struct snapshot *snapshot, uint64_t sp, struct registers *out)
{
    uint64_t saved[DWREG_COUNT]; /* the kernel has them in DWARF's order */

    if (!snapshot_read(snapshot, sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs),
                       saved, sizeof(saved)))
        return false;
    for (unsigned i = 0; i < DWREG_COUNT; i++)
        registers_set(out, i, saved[i]);
    return true;
}

/* cmp x0, #0; cmp x0, xzr; or cbz x0. The code after a fork tests for an error instead. */
static bool tests_for_child(uint32_t word)
{
    return word == 0xf100001f || word == 0xeb1f001f || (word & 0xff00001f) == 0xb4000000;
}

/* The tables describe the parent alone. */
static bool is_leaving_clone(struct instruction_reader *code, uint64_t pc)
{
    for (uint64_t at = pc - 3 * INSTRUCTION_SIZE; at != pc - INSTRUCTION_SIZE;
         at += INSTRUCTION_SIZE)
        if ((makes_call(code, at, SYS_clone) || makes_call(code, at, SYS_clone3)) &&
            tests_for_child(instruction_at(code, at + 2 * INSTRUCTION_SIZE)))
            return true;
    return false;
}

/* glibc's tables count a stub that jumps to main() as part of _start. */
static bool is_stub_for_main(struct instruction_reader *code, uint64_t pc)
{
    uint64_t jump = pc + (IS_HINT(instruction_at(code, pc)) ? INSTRUCTION_SIZE : 0);

    return pc - code->file->header.e_entry < MAX_STRAIGHT * INSTRUCTION_SIZE &&
           instruction_flow(instruction_at(code, jump), jump, &(uint64_t){0}) == FLOW_JUMP;
}

void machine_amend_rule(const struct elf_file *file, uint64_t pc, struct rule *rule)
{
    struct instruction_reader code = {.file = file};

    if (rule->kind == RULE_LAST && is_stub_for_main(&code, pc))
        *rule =
            (struct rule){.kind = RULE_OFFSETS, .cfa_register = DWREG_SP, .pc_register = DWREG_LR};
    rule->last_in_child = is_leaving_clone(&code, pc);
}

/* Whether `pc` is in the run of code at a program's entry point, which clears the link register. */
static bool is_entry_code(struct instruction_reader *code, uint64_t pc, enum position position)
{
    uint64_t address = code->file->header.e_entry, inside = pc - (position != AT_INSTRUCTION);
    bool found = false, is_start = false;
    enum flow flow = FLOW_ON;

    if (address == 0 || inside - address > MAX_STRAIGHT * INSTRUCTION_SIZE)
        return false;
    for (int i = 0; i < MAX_STRAIGHT && flow == FLOW_ON; i++, address += INSTRUCTION_SIZE) {
        uint32_t word = instruction_at(code, address);

        flow = instruction_flow(word, address, &(uint64_t){0});
        found |= inside - address < INSTRUCTION_SIZE;
        is_start |= word == CLEAR_LINK;
    }
    return found && is_start;
}

int machine_read_rules(const struct elf_file *file, uint64_t pc, enum position position,
                       struct rule rules[CODE_RULES])
{
    struct instruction_reader code = {.file = file};
    int result = 0;

    /* A thread that returns to where it began exits at once. */
    if (is_entry_code(&code, pc, position) || makes_call(&code, pc, SYS_exit))
        rules->kind = RULE_LAST;
    else
        result = follow_to_return(&code, pc, position, rules);
    if (result == 0 && rules->kind == RULE_UNKNOWN)
        result = follow_from_prologue(&code, pc, position, rules);
    return result;
}

int machine_read_generated_rules(struct memory *memory, uint64_t pc, enum position position,
                                 struct rule rules[CODE_RULES])
{
    return follow_to_return(&(struct instruction_reader){.memory = memory}, pc, position, rules);
}
