#include "symbols/arch.h"

#include "symbols/names.h"
#include "unwind/arm64_code.h"

#include <elf.h>
#include <string.h>

#define LANDING_PAD 0xd503245f /* bti c */

/* adrp x16, page; ldr x17, [x16, #offset]. A longer stub is known only in a block that it starts.
 */
uint64_t arch_plt_slot(uint16_t machine, const uint8_t block[ARCH_PLT_BLOCK], uint64_t address,
                       size_t offset)
{
    uint32_t words[ARCH_PLT_BLOCK / INSTRUCTION_SIZE];

    (void)offset;
    memcpy(words, block, sizeof(words));

    size_t at = words[0] == LANDING_PAD;
    uint64_t page = instruction_page(words[at], address + at * INSTRUCTION_SIZE);
    if (machine != EM_AARCH64 || !page || !instruction_loads_word(words[at + 1]))
        return 0;
    return page + (uint64_t)instruction_bits(words[at + 1], 10, 12) * WORD;
}

uint64_t arch_jump_target(uint16_t machine, const uint8_t *code, size_t size, uint64_t address)
{
    uint32_t words[2] = {0};
    uint64_t target;

    if (machine != EM_AARCH64 || size > sizeof(words))
        return 0;
    memcpy(words, code, size);

    size_t at = words[0] == LANDING_PAD;
    return size == (at + 1) * INSTRUCTION_SIZE &&
                   instruction_flow(words[at], address + at * INSTRUCTION_SIZE, &target) ==
                       FLOW_JUMP
               ? target
               : 0;
}

bool arch_is_interrupt_entry(const char *name)
{
    return strcmp(name, "el1h_64_irq") == 0 || strcmp(name, "el0t_64_irq") == 0 ||
           strcmp(name, "el0t_32_irq") == 0 || strcmp(name, "el1h_64_fiq") == 0 ||
           strcmp(name, "el0t_64_fiq") == 0;
}

bool arch_is_trap_entry(const char *name)
{
    return arch_is_interrupt_entry(name) || strcmp(name, "el1h_64_sync") == 0;
}

bool arch_is_breakpoint_handler(const char *name)
{
    static const char *const starts[] = {"call_break_hook", "brk_handler", "do_debug_exception",
                                         "do_el1_brk64",    "el1_brk64",   "el1_dbg",
                                         "el1h_64_sync"};

    for (size_t i = 0; i < sizeof(starts) / sizeof(*starts); i++)
        if (text_starts_with(name, starts[i]))
            return true;
    return false;
}

bool arch_is_native_syscall(const char *name)
{
    return text_starts_with(name, "__arm64_sys_");
}
