#include "python/landmarks.h"

#include "base/macros.h"
#include "process/elf_symbols.h"
#include "python/stripped.h"

#include <errno.h>

#define MAX_NAMES_SIZE (64 << 20)
#define MAX_FUNCTIONS 64

struct known_function {
    const char *name;
    enum python_role role;
    const char *text;    /* a string that only this function uses, or NULL */
    uint32_t only_minor; /* 0 for any version */
};

static const struct known_function known[] = {
    {"_PyEval_EvalFrameDefault", ROLE_EVAL, NULL, 0},
    {"gc_collect_main", ROLE_COLLECTOR, "gc: collecting generation %d...\n", 0},
    {"_PyGC_Collect", ROLE_COLLECTOR, NULL, 0},
    {"collect", ROLE_COLLECTOR, NULL, 9},
    {"take_gil", ROLE_TAKE_GIL, "take_gil", 0},
    {"_PyPegen_run_parser", ROLE_COMPILER,
     "multiple statements found while compiling a single statement", 0},
    {"_PyPegen_run_parser_from_string", ROLE_COMPILER, NULL, 0},
    {"_PyPegen_run_parser_from_file_pointer", ROLE_COMPILER, NULL, 0},
    {"_PyAST_Compile", ROLE_COMPILER, NULL, 0},
    {"PyAST_CompileObject", ROLE_COMPILER, NULL, 0},
    {"Py_CompileStringObject", ROLE_COMPILER, NULL, 0},
    {"builtin_compile", ROLE_COMPILER, NULL, 0},
};

static int add_function(struct python_landmarks *landmarks, const struct known_function *function,
                        uint64_t start, uint64_t end)
{
    if (landmarks->functions.len >= MAX_FUNCTIONS)
        return 0;
    return array_add(&landmarks->functions,
                     (struct python_landmark){start, end, function->role, function->name});
}

/* Compilers name a function's parts and copies with suffixes, such as ".cold". */
static const struct known_function *known_by_name(const char *name, uint32_t minor)
{
    for (const struct known_function *function = known; function < known + COUNT_OF(known);
         function++) {
        if (name[0] != function->name[0] || (function->only_minor && function->only_minor != minor))
            continue;
        size_t length = strlen(function->name);
        if (!strncmp(name, function->name, length) && (!name[length] || name[length] == '.'))
            return function;
    }
    return NULL;
}

static int find_by_names(struct python_landmarks *landmarks, const struct elf_symbols *symbols,
                         uint32_t minor)
{
    for (const Elf64_Sym *symbol = symbols->items; symbol < symbols->items + symbols->len;
         symbol++) {
        const struct known_function *function =
            known_by_name(elf_symbols_name(symbols, symbol), minor);

        if (function && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
            add_function(landmarks, function, symbol->st_value,
                         symbol->st_value + symbol->st_size) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int find_without_names(struct python_landmarks *landmarks, const struct elf_file *file,
                              const struct elf_symbols *exported)
{
    struct stripped *stripped = NULL;
    code_ranges ranges = {0};
    int status = stripped_new(file, &stripped);

    for (size_t i = 0; i < COUNT_OF(known) && status == 0; i++) {
        uint64_t address = elf_symbols_find(exported, known[i].name);

        ranges.len = 0;
        if (address)
            status = stripped_find_at(stripped, address, &ranges);
        else if (known[i].text)
            status = stripped_find_by_text(stripped, known[i].text, &ranges);
        array_each (range, &ranges)
            if (status == 0)
                status = add_function(landmarks, &known[i], range->start, range->end);
    }
    array_free(&ranges);
    stripped_free(stripped);
    return status;
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct python_landmark *)a)->start,
                   ((const struct python_landmark *)b)->start);
}

/* CPython's own tests see to it that its global names all begin with Py or _Py. */
static int find_owners(struct python_landmarks *landmarks, const struct elf_symbols *symbols)
{
    for (const Elf64_Sym *symbol = symbols->items; symbol < symbols->items + symbols->len;
         symbol++) {
        const char *name = elf_symbols_name(symbols, symbol);
        bool is_python = !strncmp(name + (name[0] == '_'), "Py", 2);
        struct python_landmark owner = {symbol->st_value, symbol->st_value + symbol->st_size,
                                        is_python ? ROLE_PLUMBING : ROLE_HOST, NULL};

        if (name[0] && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
            (is_python || ELF64_ST_BIND(symbol->st_info) != STB_LOCAL) &&
            array_add(&landmarks->owners, owner) < 0)
            return -ENOMEM;
    }
    array_sort(&landmarks->owners, compare_starts);
    return 0;
}

int python_landmarks_load(struct python_landmarks *landmarks, const struct elf_file *file,
                          uint32_t minor, bool has_host)
{
    CLEANUP(elf_symbols_free) struct elf_symbols symbols = {0};
    int status = elf_symbols_load(&symbols, file, SHT_SYMTAB, NULL, MAX_NAMES_SIZE);

    if (status == 0 && symbols.len)
        status = find_by_names(landmarks, &symbols, minor);
    if (status == 0 && !symbols.len)
        status = elf_symbols_load(&symbols, file, SHT_DYNSYM, NULL, MAX_NAMES_SIZE);
    if (status == 0 && !python_landmarks_have(landmarks, ROLE_COLLECTOR))
        status = find_without_names(landmarks, file, &symbols);
    return status == 0 && has_host ? find_owners(landmarks, &symbols) : status;
}

void python_landmarks_free(struct python_landmarks *landmarks)
{
    array_free(&landmarks->functions);
    array_free(&landmarks->owners);
}

bool python_landmarks_have(const struct python_landmarks *landmarks, enum python_role role)
{
    for (size_t i = 0; i < landmarks->functions.len; i++)
        if (landmarks->functions.items[i].role == role)
            return true;
    return false;
}

/* The linker keeps each source file's functions together, so a local one is its neighbours'. */
static bool is_hosts(const struct python_landmarks *landmarks, uint64_t address)
{
    const struct python_landmark *owners = landmarks->owners.items;
    size_t low = COUNT_BEFORE(i, landmarks->owners.len, owners[i].start <= address);

    if (low == 0)
        return false;
    if (address < owners[low - 1].end || owners[low - 1].role == ROLE_HOST)
        return owners[low - 1].role == ROLE_HOST;
    return low < landmarks->owners.len && owners[low].role == ROLE_HOST;
}

const struct python_landmark *python_landmark_at(const struct python_landmarks *landmarks,
                                                 uint64_t address)
{
    static const struct python_landmark plumbing = {.role = ROLE_PLUMBING};
    static const struct python_landmark host = {.role = ROLE_HOST};

    /* The evaluation loop wins over whatever was inlined into it. */
    const struct python_landmark *found = NULL;
    for (size_t i = 0; i < landmarks->functions.len; i++) {
        const struct python_landmark *function = &landmarks->functions.items[i];

        if (address >= function->start && address < function->end &&
            (!found || function->role == ROLE_EVAL))
            found = function;
    }
    if (found)
        return found;
    return is_hosts(landmarks, address) ? &host : &plumbing;
}
