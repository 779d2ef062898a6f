/*
 * A function that has a frame keeps its return address at the stack pointer, and its caller's frame
 * pointer just under that, where its own points. One without a frame leaves both in registers.
 */
#include "go/arch.h"

#include "unwind/arm64_code.h"

#define MOST_INSTRUCTIONS 40
#define THREAD_REGISTER 4              /* where systemstack keeps its runtime.m */
#define READ_THREAD_POINTER 0xd53bd040 /* mrs x0, tpidr_el0 */

void go_arch_frame(int32_t size, struct rule *rule)
{
    rule->cfa_register = DWREG_SP;
    rule->cfa_offset = size;
    rule->pc_register = DWREG_LR;
    rule->slot_base = WORD - size;
    for (int i = 0; i < RULE_SLOTS; i++)
        rule->slots[i] = SLOT_UNKNOWN;
    rule->slots[SLOT_PC] = size ? -WORD : SLOT_SAME;
    rule->slots[SLOT_FP] = size ? -2 * WORD : SLOT_SAME;
}

bool go_arch_step_by_fp(struct step *step)
{
    return registers_know(step->registers, DWREG_FP) &&
           step_by_rule(step, step->rule, step->registers->values[DWREG_FP] + WORD);
}

/*
 * A function that asks for more stack has yet to save its link register. Before Go 1.25, a word
 * that is zero lies where that is kept now.
 */
void go_arch_resume(const struct go_goroutine *goroutine, struct registers *out)
{
    registers_set(out, DWREG_LR, goroutine->rest[2] ?: goroutine->rest[3]);
}

uint64_t go_arch_callback_link(uint64_t sp)
{
    return sp + 2 * (uint64_t)WORD;
}

uint64_t go_arch_kept_sp(const struct step *step)
{
    return snapshot_word(step->snapshot, step->frame->sp + WORD);
}

/* In runtime.save_g, the offset follows the thread pointer: as a number, or loaded from a slot. */
static void find_storage(struct instruction_reader *code, uint64_t at, struct go_process *out,
                         uint64_t *slot)
{
    uint64_t end = at + 8 * INSTRUCTION_SIZE;

    while (at < end && instruction_at(code, at) != READ_THREAD_POINTER)
        at += INSTRUCTION_SIZE;
    if (at == end)
        return;

    uint32_t first = instruction_at(code, at + INSTRUCTION_SIZE);
    uint32_t second = instruction_at(code, at + 2 * INSTRUCTION_SIZE);
    uint64_t page = instruction_page(first, at + INSTRUCTION_SIZE);
    if (page && instruction_loads_word(second))
        *slot = page + (uint64_t)instruction_bits(second, 10, 12) * WORD;
    else if ((first & 0xffe00000) == 0xd2800000) /* movz */
        out->current = instruction_bits(first, 5, 16);
    else if ((second & 0xffe00000) == 0xf2800000) /* movz of the upper half, and movk */
        out->current =
            (int64_t)instruction_bits(first, 5, 16) << 16 | instruction_bits(second, 5, 16);
}

/* It compares the goroutine with its thread's gsignal, g0 and curg, and later calls save_g. */
bool go_arch_find_goroutine(const struct go_table *table, uint64_t systemstack,
                            struct go_process *out, uint64_t *slot)
{
    struct instruction_reader code = {.file = table->file};

    for (uint64_t i = 0, target; i < MOST_INSTRUCTIONS && !out->current && !*slot; i++) {
        uint64_t at = systemstack + i * INSTRUCTION_SIZE;
        uint32_t word = instruction_at(&code, at);

        if (instruction_loads_word(word) && instruction_bits(word, 5, 5) == THREAD_REGISTER)
            out->thread_program =
                MAX(out->thread_program, (uint64_t)instruction_bits(word, 10, 12) * WORD);
        else if (instruction_flow(word, at, &target) == FLOW_CALL)
            find_storage(&code, target, out, slot);
    }
    return (out->current || *slot) && out->thread_program;
}
