/* A Go program, of whose table both rules and names are wanted. */
#include "fuzz.h"
#include "go/frames.h"
#include "go/names.h"

#include <string.h>

#define PLACES 24

static void ask(const struct go_table *table, uint64_t address, enum position position)
{
    static struct resolution resolution;
    static struct answer answer = {.resolution = &resolution};
    struct rule rule = {0};
    uint64_t start;

    if (go_frames_rule(table, address, position, &rule, &start) && rule.kind == RULE_OFFSETS)
        REQUIRE(rule.cfa_offset > 0);
    if (go_names_describe(table, address, &answer) <= 0)
        return;
    for (size_t i = 0; i < resolution.count; i++)
        REQUIRE(answer.names[i][0] && strlen(answer.names[i]) < TEXT_MAX &&
                strlen(answer.files[i]) < TEXT_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(elf_sections_free) struct elf_sections sections = {0};
    CLEANUP(close_p) int fd = fuzz_file(data, size);
    struct go_table table;
    struct elf_file file;

    if (elf_file_init(&file, fd) < 0 || elf_sections_read(&sections, &file) < 0)
        return 0;
    go_table_open(&table, &file, &sections);
    for (unsigned i = 0; i < PLACES; i++)
        ask(&table, table.text + 4 * i, i % 3);
    return 0;
}
