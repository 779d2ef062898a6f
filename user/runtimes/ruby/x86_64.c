#include "ruby/arch.h"
#include "unwind/x86_64_code.h"

#include <linux/futex.h>

#define MAX_INSTRUCTIONS 16
#define MAX_OFFSET 65536

/* The offset of the field that an operand is, or 0. */
static uint32_t field_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base != ZYDIS_REGISTER_RIP &&
                   operand->mem.index == ZYDIS_REGISTER_NONE && operand->mem.disp.value > 0 &&
                   operand->mem.disp.value < MAX_OFFSET
               ? (uint32_t)operand->mem.disp.value
               : 0;
}

/* It loads the VM's heap, then that one's flags, and shifts. */
void ruby_arch_find_collecting(const struct elf_file *file, uint64_t function,
                               struct ruby_layout *layout)
{
    struct instruction at = {.next = function};
    uint32_t heap = 0, flags = 0;
    struct code code;

    code_init(&code, file);
    for (int i = 0; i < MAX_INSTRUCTIONS && code_decode(&code, at.next, &at); i++) {
        ZydisMnemonic is = at.is.mnemonic;
        const ZydisDecodedOperand *source = &at.operands[1];

        if (is == ZYDIS_MNEMONIC_RET || is == ZYDIS_MNEMONIC_CALL || is == ZYDIS_MNEMONIC_JMP)
            return;
        if ((is == ZYDIS_MNEMONIC_MOV || is == ZYDIS_MNEMONIC_MOVZX) && field_of(source)) {
            if (flags)
                return;
            *(heap ? &flags : &heap) = field_of(source);
        } else if (is == ZYDIS_MNEMONIC_SHR && flags &&
                   source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && source->imm.value.u < 32) {
            layout->vm_heap = heap;
            layout->heap_flags = flags;
            layout->collecting_mask = 1U << source->imm.value.u;
            return;
        }
    }
}

uint32_t ruby_arch_find_count(const struct elf_file *file, uint64_t function, uint32_t vm_heap)
{
    struct instruction at = {.next = function};
    uint32_t fields[2] = {0};
    struct code code;

    code_init(&code, file);
    for (int i = 0; i < MAX_INSTRUCTIONS && code_decode(&code, at.next, &at); i++) {
        if (at.is.mnemonic == ZYDIS_MNEMONIC_RET)
            return vm_heap && fields[0] == vm_heap ? fields[1] : 0;
        /* 3.4 gets the heap by a call. */
        if (at.is.mnemonic == ZYDIS_MNEMONIC_CALL)
            fields[1] = vm_heap;
        if (at.is.mnemonic == ZYDIS_MNEMONIC_MOV && field_of(&at.operands[1])) {
            fields[0] = fields[1];
            fields[1] = field_of(&at.operands[1]);
        }
    }
    return 0;
}

uint32_t ruby_arch_find_blocking(const struct elf_file *file, uint64_t function)
{
    struct instruction at = {.next = function};
    struct code code;

    code_init(&code, file);
    for (int i = 0; i < MAX_INSTRUCTIONS && code_decode(&code, at.next, &at); i++)
        if (at.is.mnemonic == ZYDIS_MNEMONIC_CMP || at.is.mnemonic == ZYDIS_MNEMONIC_RET)
            return at.is.mnemonic == ZYDIS_MNEMONIC_CMP ? field_of(&at.operands[0]) : 0;
    return 0;
}

uint64_t ruby_arch_awaited_futex(const struct snapshot *snapshot)
{
    int operation = (int)snapshot->regs[DWREG_RSI] & FUTEX_CMD_MASK;

    return snapshot->in_syscall && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET)
               ? snapshot->regs[DWREG_RDI]
               : 0;
}

/* YJIT leaves the frame pointer alone, unless it was asked to keep one. */
void ruby_arch_leave_jit(struct step *step, uint64_t slot)
{
    uint64_t fp = step->registers->values[DWREG_FP];

    step->caller.known = 0;
    registers_set(&step->caller, DWREG_PC, snapshot_word(step->snapshot, slot));
    registers_set(&step->caller, DWREG_SP, slot + sizeof(uint64_t));
    if (registers_know(step->registers, DWREG_FP))
        registers_set(&step->caller, DWREG_FP,
                      fp >= step->frame->sp && fp < slot
                          ? snapshot_word(step->snapshot, slot - sizeof(uint64_t))
                          : fp);
}
