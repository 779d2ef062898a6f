#include "go/arch.h"

#include "unwind/machine.h"
#include "unwind/x86_64_code.h"

#define WORD 8
#define MOST_INSTRUCTIONS 24
/* Before Go 1.21, asmcgocall has no frame pointer. */
#define KEPT_SP_OFFSET 40

void go_arch_frame(int32_t size, struct rule *rule)
{
    rule->cfa_register = DWREG_SP;
    rule->cfa_offset = size + WORD;
    for (int i = 0; i < RULE_SLOTS; i++)
        rule->slots[i] = SLOT_UNKNOWN;
    rule->slots[SLOT_PC] = -WORD;
    rule->slots[SLOT_FP] = size ? -2 * WORD : SLOT_SAME;
}

bool go_arch_step_by_fp(struct step *step)
{
    return step_by_rule(step, &machine_frame_pointer_rule, 0);
}

void go_arch_resume(const struct go_goroutine *goroutine, struct registers *out)
{
    (void)goroutine, (void)out;
}

uint64_t go_arch_callback_link(uint64_t sp)
{
    return sp;
}

uint64_t go_arch_kept_sp(const struct step *step)
{
    return snapshot_word(step->snapshot, step->frame->sp + KEPT_SP_OFFSET);
}

/* It loads the goroutine from %fs, and compares it with its thread's gsignal, g0 and curg. */
bool go_arch_find_goroutine(const struct go_table *table, uint64_t systemstack,
                            struct go_process *out, uint64_t *slot)
{
    struct instruction at = {.next = systemstack};
    struct code code;

    code_init(&code, table->file);
    for (int i = 0; i < MOST_INSTRUCTIONS && code_decode(&code, at.next, &at); i++) {
        const ZydisDecodedOperand *source = &at.operands[1];
        bool is_move = at.is.mnemonic == ZYDIS_MNEMONIC_MOV, is_first = !out->current && !*slot;
        bool from_memory = source->type == ZYDIS_OPERAND_TYPE_MEMORY;

        if (is_first && is_move && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            out->current = source->imm.value.s;
        else if (is_first && is_move && from_memory && source->mem.segment == ZYDIS_REGISTER_FS)
            out->current = source->mem.disp.value;
        else if (is_first && is_move && from_memory && source->mem.base == ZYDIS_REGISTER_RIP)
            *slot = at.next + source->mem.disp.value;
        else if (at.is.mnemonic == ZYDIS_MNEMONIC_CMP && from_memory)
            out->thread_program = MAX(out->thread_program, (uint64_t)source->mem.disp.value);
    }
    return (out->current || *slot) && out->thread_program;
}
