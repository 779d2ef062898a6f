#include "runtimes/vm_landmarks.h"

#include "base/text.h"

#include <errno.h>

#define MAX_RANGES 128

static enum vm_role role_by_name(const struct vm_landmark *list, const char *name)
{
    for (; list->name; list++) {
        if (*name != *list->name || !text_starts_with(name, list->name))
            continue;

        char next = name[strlen(list->name)];
        if (list->is_prefix || !next || next == '.')
            return list->role;
    }
    return VM_ROLE_INNER;
}

static int add_ranges(struct vm_landmarks *landmarks, const struct elf_symbols *symbols,
                      const struct vm_landmark *list)
{
    for (size_t i = 0; i < symbols->len && landmarks->ranges.len < MAX_RANGES; i++) {
        const Elf64_Sym *symbol = &symbols->items[i];
        struct vm_range range = {symbol->st_value, symbol->st_value + symbol->st_size,
                                 role_by_name(list, elf_symbols_name(symbols, symbol))};

        if (range.role == VM_ROLE_INNER || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
            continue;
        if (array_add(&landmarks->ranges, range) < 0)
            return -ENOMEM;
    }
    return 0;
}

int vm_landmarks_find(struct vm_landmarks *landmarks, const struct candidate *candidate,
                      const struct vm_landmark *list)
{
    CLEANUP(elf_symbols_free) struct elf_symbols all = {0};

    landmarks->binary_id = candidate->binary->id;
    for (size_t i = 0; i < candidate->elf.segment_count; i++) {
        const Elf64_Phdr *segment = &candidate->elf.segments[i];

        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        landmarks->low = landmarks->high ? landmarks->low : segment->p_vaddr;
        landmarks->high = segment->p_vaddr + segment->p_memsz;
    }
    return elf_symbols_load(&all, &candidate->elf, SHT_SYMTAB, NULL, ELF_SYMBOLS_MAX_SIZE)
               ?: add_ranges(landmarks, all.len ? &all : &candidate->exports, list);
}

enum vm_role vm_role_of(const struct vm_landmarks *landmarks, const struct native_frame *frame)
{
    if (!frame->binary || frame->binary->id != landmarks->binary_id)
        return VM_ROLE_FOREIGN;
    array_each (range, &landmarks->ranges)
        if (frame->address >= range->start && frame->address < range->end)
            return range->role;
    return VM_ROLE_INNER;
}
