#include "hotspot/pauses.h"

#include "base/text.h"

#include <errno.h>

enum pause_role {
    ROLE_NONE,
    ROLE_HEAP,
    ROLE_EXECUTE,
    ROLE_STALL
};

struct pause_function {
    uint64_t start;
    enum pause_role role;
};

/* What a heap has the VM's thread execute is a collection. The concurrent collectors stall. */
static const struct {
    const char *prefix;
    enum pause_role role;
} roles[] = {
    {"_ZN8VMThread7executeE", ROLE_EXECUTE},
    {"_ZN13CollectedHeap", ROLE_HEAP},
    {"_ZN15G1CollectedHeap", ROLE_HEAP},
    {"_ZN20ParallelScavengeHeap", ROLE_HEAP},
    {"_ZN16GenCollectedHeap", ROLE_HEAP},
    {"_ZN18GenCollectorPolicy", ROLE_HEAP},
    {"_ZN10SerialHeap", ROLE_HEAP},
    {"_ZN14ZPageAllocator16alloc_page_stall", ROLE_STALL},
    {"_ZN14XPageAllocator16alloc_page_stall", ROLE_STALL},
    {"_ZN14ZPageAllocator19alloc_page_blocking", ROLE_STALL},
    {"_ZN7ZDriver7collectE", ROLE_STALL},
    {"_ZN7XDriver7collectE", ROLE_STALL},
    {"_ZN11ZDriverPort9send_sync", ROLE_STALL},
    {"JVM_GC", ROLE_STALL},
};

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct pause_function *)a)->start,
                   ((const struct pause_function *)b)->start);
}

int hotspot_pauses_find(struct hotspot_pauses *pauses, const struct candidate *candidate)
{
    CLEANUP(elf_symbols_free) struct elf_symbols symbols = {0};

    pauses->binary_id = candidate->binary->id;
    if (elf_symbols_load(&symbols, &candidate->elf, SHT_SYMTAB, NULL, ELF_SYMBOLS_MAX_SIZE) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < symbols.len; i++) {
        const Elf64_Sym *symbol = &symbols.items[i];
        const char *name = elf_symbols_name(&symbols, symbol);

        for (size_t j = 0; j < COUNT_OF(roles) && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC; j++)
            if (text_starts_with(name, roles[j].prefix) &&
                array_add(&pauses->functions,
                          (struct pause_function){symbol->st_value, roles[j].role}) < 0)
                return -ENOMEM;
    }
    array_sort(&pauses->functions, by_start);
    return 0;
}

static enum pause_role role_of(const struct hotspot_pauses *pauses,
                               const struct native_frame *frame)
{
    const struct pause_function *functions = pauses->functions.items;

    if (!frame->binary || frame->binary->id != pauses->binary_id)
        return ROLE_NONE;

    size_t at = COUNT_BEFORE(i, pauses->functions.len, functions[i].start < frame->function_start);
    return at < pauses->functions.len && functions[at].start == frame->function_start
               ? functions[at].role
               : ROLE_NONE;
}

size_t hotspot_pause_in(const struct hotspot_pauses *pauses, const struct native_stack *stack,
                        size_t count)
{
    enum pause_role callee = ROLE_NONE;

    for (size_t i = 0; i < count; i++) {
        enum pause_role role = role_of(pauses, &stack->frames.items[i]);

        if (role == ROLE_STALL || (role == ROLE_HEAP && callee == ROLE_EXECUTE))
            return i;
        callee = role;
    }
    return SIZE_MAX;
}
