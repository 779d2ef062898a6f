/* An ELF file, of which names are wanted: from symbols, stubs, MiniDebugInfo and DWARF. */
#include "fuzz_binary.h"
#include "symbols/exchange.h"
#include "symbols/module.h"
#include "symbols/names.h"

#include <string.h>

#define PLACES 24

/* Only the sandbox can stop the demangler. */
static bool never(bool starting)
{
    (void)starting;
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct resolution resolution, unpacked;
    static struct answer answer = {.resolution = &resolution};
    static char packed[EXCHANGE_MAX_ANSWER];
    struct binary *binary = fuzz_binary(data, size);
    struct module *module = module_new(binary);
    Elf64_Phdr code = fuzz_code_segment(binary);

    REQUIRE(module);
    name_guard = never;
    for (unsigned i = 0; i < PLACES; i++) {
        uint64_t address = code.p_vaddr + code.p_filesz * i / PLACES;

        answer_frame(&answer, 0);
        REQUIRE(module_describe(module, address, i % 2 ? address : 0, &answer) == 0);

        size_t length = exchange_pack(&resolution, packed);
        REQUIRE(exchange_unpack(packed, length, &unpacked) == length);
    }
    module_rest(module);
    module_free(module);
    binary_unref(binary);
    return 0;
}
