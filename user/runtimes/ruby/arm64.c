#include "ruby/arch.h"
#include "unwind/arm64_code.h"

#include <linux/futex.h>

#define MAX_INSTRUCTIONS 24

/* The offset of the field that an `ldr` of any width loads, or 0. */
static uint32_t field_of(uint32_t word)
{
    return (word & 0x3fc00000) == 0x39400000 && instruction_bits(word, 5, 5) != DWREG_SP
               ? instruction_bits(word, 10, 12) << (word >> 30)
               : 0;
}

/* It loads the VM's heap, then that one's flags, and takes one bit. The VM comes from a page. */
void ruby_arch_find_collecting(const struct elf_file *file, uint64_t function,
                               struct ruby_layout *layout)
{
    struct instruction_reader code = {.file = file};
    uint32_t heap = 0, flags = 0;
    bool has_page = false;

    for (uint64_t at = function; at < function + MAX_INSTRUCTIONS * INSTRUCTION_SIZE;
         at += INSTRUCTION_SIZE) {
        uint32_t word = instruction_at(&code, at), bit = instruction_bits(word, 16, 6);

        if (instruction_flow(word, at, &(uint64_t){0}) != FLOW_ON)
            return;
        if (instruction_page(word, at)) {
            has_page = true;
        } else if (has_page && instruction_loads_word(word)) {
            has_page = false;
        } else if (field_of(word)) {
            if (flags)
                return;
            *(heap ? &flags : &heap) = field_of(word);
        } else if ((word & 0x7f800000) == 0x53000000 && flags && bit < 32 &&
                   bit == instruction_bits(word, 10, 6)) { /* ubfx */
            layout->vm_heap = heap;
            layout->heap_flags = flags;
            layout->collecting_mask = 1U << bit;
            return;
        }
    }
}

/* It isn't read here, so every frame is read in full each time. */
uint32_t ruby_arch_find_count(const struct elf_file *file, uint64_t function, uint32_t vm_heap)
{
    (void)file, (void)function, (void)vm_heap;
    return 0;
}

/* The field is the last that it loads before `cmp xN, #0`. */
uint32_t ruby_arch_find_blocking(const struct elf_file *file, uint64_t function)
{
    struct instruction_reader code = {.file = file};
    uint32_t field = 0;

    for (uint64_t at = function; at < function + MAX_INSTRUCTIONS * INSTRUCTION_SIZE;
         at += INSTRUCTION_SIZE) {
        uint32_t word = instruction_at(&code, at);

        if ((word & 0xfffffc1f) == 0xf100001f)
            return field;
        if (instruction_flow(word, at, &(uint64_t){0}) == FLOW_RETURN)
            break;
        field = field_of(word) ?: field;
    }
    return 0;
}

uint64_t ruby_arch_awaited_futex(const struct snapshot *snapshot)
{
    int operation = (int)snapshot->regs[DWREG_X0 + 1] & FUTEX_CMD_MASK;

    return snapshot->in_syscall && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET)
               ? snapshot->regs[DWREG_X0]
               : 0;
}

/* The shape of YJIT's frames here isn't known, so they have no caller that could be believed. */
void ruby_arch_leave_jit(struct step *step, uint64_t slot)
{
    step->caller.known = 0;
    registers_set(&step->caller, DWREG_PC, 0);
    registers_set(&step->caller, DWREG_SP, slot);
}
