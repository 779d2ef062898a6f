#include "unwind/cfi.h"

#include "base/macros.h"
#include "unwind/machine.h"
#include "unwind/program.h"

#include <dwarf.h>
#include <errno.h>

#define SECTION_NAMES "\0.eh_frame"

/*
 * libdw wants an ELF file. Given the real one, it would map it, which a truncation turns into
 * SIGBUS, or read whole sections, and it would keep every entry that it had seen.
 */
struct wrapper {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[16];
    uint8_t frames[];
};

static struct wrapper *wrap(const struct cfi_entry *entry, size_t *size)
{
    struct wrapper *wrapper = malloc(*size = sizeof(*wrapper) + entry->bytes.len);

    if (!wrapper)
        return NULL;
    *wrapper = (struct wrapper){.names = SECTION_NAMES};
    wrapper->header = elf_header_make(MACHINE_ELF, offsetof(struct wrapper, sections),
                                      COUNT_OF(wrapper->sections));
    wrapper->sections[1] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB,
        .sh_offset = offsetof(struct wrapper, names),
        .sh_size = sizeof(SECTION_NAMES),
    };
    wrapper->sections[2] = (Elf64_Shdr){
        .sh_name = 1,
        .sh_type = SHT_PROGBITS,
        .sh_addr = entry->address,
        .sh_offset = offsetof(struct wrapper, frames),
        .sh_size = entry->bytes.len,
    };
    memcpy(wrapper->frames, entry->bytes.items, entry->bytes.len);
    return wrapper;
}

/*
 * Returns whether a register's rule fits a slot. "Undefined" is read as "unchanged": libdw says
 * it of %rbx whenever a function doesn't mention that register.
 */
static bool read_slot(Dwarf_Frame *frame, int number, int16_t *slot)
{
    Dwarf_Op memory[3], *ops;
    size_t count;

    if (dwarf_frame_register(frame, number, memory, &ops, &count) != 0)
        return false;
    *slot = SLOT_SAME;
    if (count == 0)
        return true;
    if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
        return false;

    int64_t offset = (int64_t)ops[1].number;
    *slot = (int16_t)offset;
    return offset == *slot && *slot != SLOT_SAME && *slot != SLOT_UNKNOWN;
}

static bool read_offsets(Dwarf_Frame *frame, int column, struct rule *rule)
{
    static const uint8_t numbers[RULE_SLOTS] = SLOT_REGISTERS;
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 || ops[0].atom != DW_OP_bregx ||
        ops[0].number >= DWREG_COUNT || (int64_t)ops[0].number2 != (int32_t)ops[0].number2)
        return false;
    rule->cfa_register = (uint8_t)ops[0].number;
    rule->cfa_offset = (int32_t)ops[0].number2;
    for (int i = 0; i < RULE_SLOTS; i++) {
        if (!read_slot(frame, i == SLOT_PC ? column : numbers[i], &rule->slots[i]))
            return false;
    }
    rule->pc_register = (uint8_t)column;
    return HAS_LINK_REGISTER || rule->slots[SLOT_PC] != SLOT_SAME;
}

static int read_frame(Dwarf_Frame *frame, struct rule *rule)
{
    Dwarf_Op memory[3], *ops;
    bool is_signal_frame;
    size_t count;
    int column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);

    if (column < 0 || dwarf_frame_register(frame, column, memory, &ops, &count) != 0)
        return -ENOENT;

    /* Where calls push it, another register may stand for it only to say that there is none. */
    bool is_last = count == 0 && ops;
    if (!is_last && (HAS_LINK_REGISTER ? column >= DWREG_SP : count == 0 || column != DWREG_PC))
        return -ENOENT;
    rule->is_signal_frame = rule->interrupts = is_signal_frame;
    if (is_last) {
        rule->kind = RULE_LAST;
        return 0;
    }
    if (!is_signal_frame && read_offsets(frame, column, rule)) {
        rule->kind = RULE_OFFSETS;
        return 0;
    }

    int code = program_new(frame, &rule->program);
    if (code == 0)
        rule->kind = RULE_PROGRAM;
    return code == -EINVAL ? -ENOENT : code;
}

int cfi_rule(const struct cfi_entry *entry, uint64_t address, struct rule *rule)
{
    CLEANUP(free_p) Dwarf_Frame *frame = NULL;
    size_t size;
    CLEANUP(free_p) struct wrapper *wrapper = wrap(entry, &size);

    if (!wrapper)
        return -ENOMEM;
    elf_version(EV_CURRENT);

    Elf *elf = elf_memory((char *)wrapper, size);
    Dwarf_CFI *cfi = elf ? dwarf_getcfi_elf(elf) : NULL;
    int code =
        cfi && dwarf_cfi_addrframe(cfi, address, &frame) == 0 ? read_frame(frame, rule) : -ENOENT;
    dwarf_cfi_end(cfi);
    elf_end(elf);
    return code;
}
