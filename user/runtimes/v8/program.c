#include "v8/program.h"

#include "base/text.h"
#include "v8/arch.h"

#include <errno.h>
#include <stdio.h>

#define MIN_BUILTINS_SIZE (1 << 20)
#define MAX_INDEX_SIZE (16 << 20)
#define SEARCH_STEP (128UL << 10)
#define MAX_SEARCHED (128UL << 20)
/* Version 1; then offsets of four bytes, those in the table being from the index's own address. */
#define USUAL_INDEX 0x3b031b01

struct unwind_index {
    uint32_t format, tables, count;
    struct {
        int32_t function, entry;
    } rows[];
};

static uint32_t exported_number(const struct candidate *candidate, const char *name)
{
    uint64_t address = elf_symbols_find(&candidate->exports, name);
    uint32_t number = 0;

    if (address)
        elf_file_read_loaded(&candidate->elf, address, &number, sizeof(number));
    return number;
}

/*
 * The built-ins are one block of about 2 MB with no unwind tables, and a stripped binary has no
 * symbol for it. So it is the widest gap between functions that have tables.
 */
static int find_builtins(struct v8_program *program, const struct elf_sections *sections)
{
    const Elf64_Shdr *section = elf_sections_find(sections, ".eh_frame_hdr");
    const Elf64_Shdr *text = elf_sections_find(sections, ".text");
    CLEANUP(free_p) struct unwind_index *index = NULL;
    uint64_t widest = MIN_BUILTINS_SIZE;

    if (section && elf_section_load(&program->elf, section, MAX_INDEX_SIZE, (void **)&index) < 0)
        return -ENOMEM;
    if (!index || section->sh_size < sizeof(*index) || index->format != USUAL_INDEX)
        return 0;

    size_t count = MIN(index->count, (section->sh_size - sizeof(*index)) / sizeof(*index->rows));
    for (size_t i = 1; i < count; i++) {
        uint64_t start = section->sh_addr + (uint64_t)index->rows[i - 1].function;
        uint64_t end = section->sh_addr + (uint64_t)index->rows[i].function;

        if (end < start || end - start < widest ||
            (text && (start < text->sh_addr || end - text->sh_addr > text->sh_size)) ||
            elf_file_segment_at(&program->elf, start) != elf_file_segment_at(&program->elf, end))
            continue;
        widest = end - start;
        program->builtins_start = start;
        program->builtins_end = end;
    }
    return 0;
}

static void read_bytecode_sizes(struct v8_program *program, const Elf64_Sym *symbol)
{
    size_t count = symbol->st_size / V8_OPERAND_SCALES;

    for (size_t i = 0; i < V8_OPERAND_SCALES && count <= sizeof(*program->bytecode_sizes); i++)
        elf_file_read_loaded(&program->elf, symbol->st_value + i * count,
                             program->bytecode_sizes[i], count);
}

/*
 * The table has a row for each width of operand. Every row starts with four prefixes, and then the
 * breakpoints, which have no operands, one, two and so on.
 */
static int search_for_bytecode_sizes(struct v8_program *program, const Elf64_Shdr *constants)
{
    static const uint8_t narrow[] = {1, 1, 1, 1, 1, 2, 3, 4}, wide[] = {1, 1, 1, 1, 1, 3, 5, 7};
    const size_t overlap = sizeof(program->bytecode_sizes);
    CLEANUP(free_p) uint8_t *bytes = malloc(SEARCH_STEP + overlap);

    for (uint64_t done = 0; bytes && done < MIN(constants->sh_size, MAX_SEARCHED);
         done += SEARCH_STEP) {
        const uint8_t *end = bytes + elf_file_read_loaded(&program->elf, constants->sh_addr + done,
                                                          bytes, SEARCH_STEP + overlap);

        for (const uint8_t *at = bytes; (at = memmem(at, end - at, narrow, sizeof(narrow))); at++) {
            const uint8_t *next = memmem(at, MIN(end - at, UINT8_MAX), wide, sizeof(wide));

            if (!next)
                continue;
            read_bytecode_sizes(program,
                                &(Elf64_Sym){.st_value = constants->sh_addr + done + (at - bytes),
                                             .st_size = (next - at) * V8_OPERAND_SCALES});
            return 0;
        }
    }
    return bytes ? 0 : -ENOMEM;
}

static void find_landmarks(struct v8_program *program, const struct elf_symbols *table)
{
    static const char *const starts[V8_LANDMARKS] = {
        [V8_COLLECT] = "_ZN2v88internal4Heap14CollectGarbageE",
        [V8_MARK_STEP] = "_ZN2v88internal18IncrementalMarking4StepE",
        [V8_WORKER_RUN] = "_ZN4node6worker6Worker3RunEv",
    };

    for (const Elf64_Sym *symbol = table->items; symbol < table->items + table->len; symbol++) {
        const char *name = elf_symbols_name(table, symbol);

        for (size_t i = 0; i < V8_LANDMARKS; i++)
            if (text_starts_with(name, starts[i]) && !strchr(name, '.'))
                program->landmarks[i] = symbol->st_value;
        if (strcmp(name, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE") == 0)
            read_bytecode_sizes(program, symbol);
    }
}

static int study(struct v8_program *program, const struct candidate *candidate)
{
    CLEANUP(elf_symbols_free) struct elf_symbols all = {0};

    if (find_builtins(program, &candidate->sections) < 0)
        return -ENOMEM;
    find_landmarks(program, &candidate->exports);
    /* From Node 24, V8's own functions aren't exported. */
    if (!program->landmarks[V8_COLLECT] &&
        elf_symbols_load(&all, &program->elf, SHT_SYMTAB, NULL, ELF_SYMBOLS_MAX_SIZE) < 0)
        return -ENOMEM;
    if (all.len)
        find_landmarks(program, &all);

    const Elf64_Shdr *constants = elf_sections_find(&candidate->sections, ".rodata");
    return constants && !**program->bytecode_sizes ? search_for_bytecode_sizes(program, constants)
                                                   : 0;
}

static int refuse(const struct candidate *candidate, unsigned major, unsigned minor,
                  const char *detail)
{
    char what[128];

    (void)snprintf(what, sizeof(what), "V8 %u.%u%s", major, minor, detail);
    candidate_refuse(candidate, what, "the V8 of " V8_VERSIONS_READ ", as usually built");
    return 0;
}

int v8_program_recognise(const struct candidate *candidate, void **out)
{
    unsigned major = exported_number(candidate, V8_EXPORT);

    if (!major)
        return 0;
    unsigned minor = exported_number(candidate, "_ZN2v88internal7Version6minor_E");
    const struct v8_layout *layout = v8_layout_of(major, minor);
    if (!layout)
        return refuse(candidate, major, minor, "");
    if (exported_number(candidate, "v8dbg_TaggedSize") == sizeof(uint32_t))
        return refuse(candidate, major, minor, " with compressed pointers");
    unsigned type =
        exported_number(candidate, "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE");
    if (type && type != layout->type.shared)
        return refuse(candidate, major, minor, " with unusual types of object");

    struct v8_program *program = malloc(sizeof(*program));
    if (!program)
        return -ENOMEM;
    *program = (struct v8_program){layout, binary_ref(candidate->binary), candidate->elf,
                                   .builtin_states = MAP_OF(uint64_t, struct v8_frame_state)};
    int result = study(program, candidate);
    if (result == 0 && program->builtins_end) {
        *out = program;
        return 0;
    }
    v8_program_free(program);
    return result ?: refuse(candidate, major, minor, " with built-ins that can't be found");
}

void v8_program_free(void *self)
{
    struct v8_program *program = self;

    binary_unref(program->binary);
    map_free(&program->builtin_states);
    free(program);
}
