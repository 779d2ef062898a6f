#include "python/arch.h"

#include "unwind/arm64_code.h"

#include <errno.h>
#include <sys/param.h>

/* Functions that are near each other may share code. */
#define NEARBY 65536

/* Reads instructions in the order in which they lie. */
struct reference_scan {
    const struct machine_code *code;
    uint64_t at, end;
    /* An address is loaded in two steps, often far apart: its page, and then the rest. */
    uint64_t pages[DWREG_COUNT];
    bool is_conditional;
};

static struct reference_scan scan_all(const struct machine_code *code)
{
    return (struct reference_scan){.code = code, .at = code->address, .end = UINT64_MAX};
}

static bool next_reference(struct reference_scan *scan, struct code_reference *out)
{
    const struct machine_code *code = scan->code;

    while (scan->at < scan->end && scan->at >= code->address &&
           scan->at - code->address + INSTRUCTION_SIZE <= code->size) {
        uint64_t at = scan->at, page;
        uint32_t word;

        memcpy(&word, code->bytes + (at - code->address), sizeof(word));
        scan->at += INSTRUCTION_SIZE;
        *out = (struct code_reference){.kind = REFERENCE_LOAD, .source = scan->at - 1};
        if ((word & 0x1c000000) == 0x14000000) {
            enum flow flow = instruction_flow(word, at, &out->target);

            scan->is_conditional = flow == FLOW_BRANCH;
            out->kind = flow == FLOW_CALL ? REFERENCE_CALL : REFERENCE_JUMP;
        } else if ((page = instruction_page(word, at))) {
            scan->pages[instruction_bits(word, 0, 5)] = page;
        } else if ((word & 0x9f000000) == 0x10000000) { /* adr */
            out->target = at + (uint64_t)instruction_signed_bits(word, 5, 19) * 4 +
                          instruction_bits(word, 29, 2);
        } else if (instruction_adds_small_number(word) &&
                   (page = scan->pages[instruction_bits(word, 5, 5)])) {
            out->target = page + instruction_bits(word, 10, 12);
            scan->pages[instruction_bits(word, 0, 5)] = 0;
        }
        if (out->target)
            return true;
    }
    return false;
}

int python_arch_decode(const struct machine_code *code, uint64_t start, uint64_t end,
                       code_references *out)
{
    struct reference_scan scan = {.code = code, .at = start, .end = end};

    for (struct code_reference found; next_reference(&scan, &found);)
        if (found.target - code->address < code->size &&
            (found.target < start || found.target >= end) && array_add(out, found) < 0)
            return -ENOMEM;
    return 0;
}

int python_arch_find_loads(const struct machine_code *code, uint64_t target, python_addresses *out)
{
    struct reference_scan scan = scan_all(code);

    for (struct code_reference found; next_reference(&scan, &found);)
        if (found.kind == REFERENCE_LOAD && found.target == target &&
            array_add(out, found.source) < 0)
            return -ENOMEM;
    return 0;
}

int python_arch_find_jumps(const struct machine_code *code, uint64_t start, uint64_t end,
                           python_addresses *out)
{
    struct reference_scan scan = scan_all(code);

    for (struct code_reference found; next_reference(&scan, &found);)
        if (found.kind == REFERENCE_JUMP && found.target - start < end - start &&
            (found.target != start || scan.is_conditional) &&
            (found.source + NEARBY < start || found.source >= end + NEARBY) &&
            array_add(out, found.source) < 0)
            return -ENOMEM;
    return 0;
}

int python_arch_find_references(const struct machine_code *code, const uint8_t *targets,
                                code_references *out)
{
    struct reference_scan scan = scan_all(code);

    for (struct code_reference found; next_reference(&scan, &found);) {
        uint64_t offset = found.target - code->address;

        if (offset < code->size && isset(targets, offset) && array_add(out, found) < 0)
            return -ENOMEM;
    }
    return 0;
}

uint64_t python_arch_syscall_argument(const struct snapshot *snapshot)
{
    return snapshot->in_syscall ? snapshot->regs[DWREG_X0] : 0;
}
