/* The ABI's conventions: calls, signal frames, and the code that starts programs and threads. */
#include "unwind/machine.h"

#include "base/macros.h"
#include "unwind/x86_64_follow.h"
#include "unwind/x86_64_path.h"

#include <sys/ucontext.h>

#define MAX_STRAIGHT 32 /* instructions in the code that starts a program or a thread */

const struct rule machine_frame_pointer_rule = {
    .kind = RULE_OFFSETS,
    .source = FROM_GUESS,
    .cfa_register = DWREG_FP,
    .cfa_offset = 2 * WORD,
    .slots = {-2 * WORD, -WORD, SLOT_UNKNOWN, SLOT_UNKNOWN, SLOT_UNKNOWN, SLOT_UNKNOWN,
              SLOT_UNKNOWN},
};

bool machine_runs(const struct elf_file *file)
{
    return file->is_64bit && file->header.e_machine == MACHINE_ELF;
}

uint64_t machine_plain_address(uint64_t address)
{
    return address;
}

static bool clears_fp(struct code *code, uint64_t address)
{
    return CODE_IS(code, address, "\x31\xed") || CODE_IS(code, address, "\x48\x31\xed");
}

enum call_kind machine_call_before(const struct elf_file *file, uint64_t pc, uint64_t *target)
{
    static const uint8_t lengths[] = {5, 6, 2, 3, 7, 4}; /* without prefixes; commonest first */
    struct instruction instruction;
    struct code code;

    code_init(&code, file);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        if (!code_decode(&code, pc - lengths[i], &instruction) || instruction.next != pc ||
            instruction.is.mnemonic != ZYDIS_MNEMONIC_CALL)
            continue;
        *target = instruction.target;
        if (!*target || elf_file_segment_at(file, *target))
            return *target ? CALL_DIRECT : CALL_INDIRECT;
    }
    return CALL_NONE;
}

bool machine_syscall_before(const struct elf_file *file, uint64_t pc)
{
    struct code code;

    code_init(&code, file);
    return CODE_IS(&code, pc - 2, "\x0f\x05");
}

int machine_find_reach(const struct elf_file *file, uint64_t start, struct reach *out)
{
    struct code code;

    code_init(&code, file);
    return follow_reach(&code, start, out);
}

bool machine_is_sigreturn(const struct elf_file *file, uint64_t pc)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const char pattern[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";
    struct code code;

    code_init(&code, file);
    return CODE_IS(&code, pc - 9, pattern) || CODE_IS(&code, pc - 7, pattern) ||
           CODE_IS(&code, pc, pattern);
}

bool machine_leave_signal(const struct snapshot *snapshot, uint64_t sp, struct registers *out)
{
    static const uint8_t places[DWREG_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    gregset_t saved;

    if (!snapshot_read(snapshot, sp + offsetof(ucontext_t, uc_mcontext), saved, sizeof(saved)))
        return false;
    for (unsigned i = 0; i < DWREG_COUNT; i++)
        registers_set(out, i, (uint64_t)saved[places[i]]);
    return true;
}

/*
 * Whether `pc` is in the run of code at the ELF entry point. A program's begins by clearing %rbp
 * and ends with its first call; the dynamic linker's goes on. A library may name any code at all.
 */
static bool is_entry_code(struct code *code, uint64_t pc, enum position position)
{
    uint64_t address = code->file->header.e_entry, inside = pc - (position != AT_INSTRUCTION);
    bool found = false, is_start = code->file->header.e_type == ET_EXEC, ends_at_call = false;
    struct instruction instruction;

    if (address == 0 || inside - address > (uint64_t)MAX_STRAIGHT * ZYDIS_MAX_INSTRUCTION_LENGTH)
        return false;
    for (int i = 0; i < MAX_STRAIGHT && code_decode(code, address, &instruction); i++) {
        bool is_call = instruction.is.mnemonic == ZYDIS_MNEMONIC_CALL;

        ends_at_call |= i < 2 && clears_fp(code, address);
        found |= inside >= address && inside < instruction.next;
        is_start |= is_call;
        if (!instruction_is_straight(&instruction) || (is_call && ends_at_call))
            break;
        address = instruction.next;
    }
    return found && is_start;
}

/* Whether `pc` follows straight on from clearing %rbp, the ABI's mark of a first frame. */
static bool follows_cleared_fp(struct code *code, uint64_t pc)
{
    struct instruction instruction;

    for (uint64_t back = MAX_STRAIGHT; back > 0; back--) {
        uint64_t address = pc - back;

        if (!clears_fp(code, address))
            continue;
        while (address < pc && code_decode(code, address, &instruction) &&
               instruction_is_straight(&instruction))
            address = instruction.next;
        if (address == pc)
            return true;
    }
    return false;
}

/* Whether `pc` is on a new thread's way from clone's `syscall; test` to where it clears %rbp. */
static bool is_leaving_clone(struct code *code, uint64_t pc)
{
    enum {
        MAX_BACK = 12,
        MAX_JUMPS = 4
    };
    uint64_t address = pc - MAX_BACK;
    struct instruction instruction;
    bool found = false;

    for (; address <= pc; address++) {
        if (CODE_IS(code, address - 2, "\x0f\x05\x85\xc0") ||
            CODE_IS(code, address - 2, "\x0f\x05\x48\x85\xc0"))
            break;
    }
    for (int i = 0; i <= MAX_JUMPS && code_decode(code, address, &instruction); i++) {
        found |= address == pc;
        if (clears_fp(code, address))
            return found && i > 1;
        if (instruction.is.mnemonic != ZYDIS_MNEMONIC_TEST &&
            instruction.is.meta.category != ZYDIS_CATEGORY_COND_BR)
            break;
        address =
            instruction.is.mnemonic == ZYDIS_MNEMONIC_JZ ? instruction.target : instruction.next;
    }
    return false;
}

void machine_amend_rule(const struct elf_file *file, uint64_t pc, struct rule *rule)
{
    struct code code;

    code_init(&code, file);
    rule->last_in_child = is_leaving_clone(&code, pc);
}

int machine_read_rules(const struct elf_file *file, uint64_t pc, enum position position,
                       struct rule rules[CODE_RULES])
{
    struct code code;
    bool can_halt;

    code_init(&code, file);
    if (is_entry_code(&code, pc, position)) {
        rules->kind = RULE_LAST;
        return 0;
    }

    int result = follow_to_return(&code, pc, position, true, rules, &can_halt);
    if (result == 0 && rules->source != FROM_CODE) {
        if (can_halt && follows_cleared_fp(&code, pc))
            rules->kind = RULE_LAST;
        else
            result = follow_from_prologue(&code, pc, position, rules)
                         ?: follow_to_return(&code, pc, position, false, &rules[1], &can_halt);
    }
    /* A function that never returns, such as _Exit, may have put nothing on the stack. */
    if (position != AFTER_CALL)
        rules[2] = (struct rule){.kind = RULE_OFFSETS,
                                 .source = FROM_CALL,
                                 .cfa_register = DWREG_SP,
                                 .cfa_offset = WORD,
                                 .slots[SLOT_PC] = -WORD};
    return result;
}

int machine_read_generated_rules(struct memory *memory, uint64_t pc, enum position position,
                                 struct rule rules[CODE_RULES])
{
    struct code code;
    bool can_halt;

    code_init(&code, NULL);
    code.memory = memory;
    return follow_to_return(&code, pc, position, true, rules, &can_halt);
}
