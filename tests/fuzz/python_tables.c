/* An extension module's method tables, and the machine code that they point to. */
#include "fuzz.h"

#include "python/builtins.h"
#include "python/plain_calls.h"

static const char name_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.{,}";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(close_p) int fd = fuzz_file(data, size);
    CLEANUP(code_graph_free) struct code_graph graph = {0};
    CLEANUP(python_builtins_free) struct python_builtins builtins = {0};
    python_addresses plain_calls = {0};
    struct elf_file file;

    if (elf_file_init(&file, fd) < 0 || !file.is_64bit)
        return 0;
    REQUIRE(code_graph_load(&graph, &file) == 0 && python_builtins_find(&builtins, &graph) == 0);
    array_each (builtin, &builtins.functions) {
        const char *name = builtin->code->name;

        REQUIRE(*name && strspn(name, name_characters) == strlen(name));
    }
    REQUIRE(python_plain_calls_find(&graph, &plain_calls) == 0 && plain_calls.len <= graph.count);
    array_free(&plain_calls);
    return 0;
}
