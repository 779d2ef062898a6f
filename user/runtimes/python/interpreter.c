#include "python/interpreter.h"

#include "base/map.h"
#include "base/text.h"
#include "process/elf_symbols.h"
#include "python/layout.h"

#include <errno.h>
#include <string.h>

/* Every binary of every recorded process comes here, so most full tables are left unread. */
#define MAX_UNLIKELY_NAMES_SIZE (1 << 20)

struct python_interpreter {
    struct binary *binary;
    struct elf_file file;
    struct python_process process; /* `runtime` is as the file numbers it */
    bool has_landmarks;
    struct python_landmarks landmarks;
};

/* Py_Version came with 3.11. Each version before it brought a name of its own. */
static const struct {
    const char *symbol;
    uint32_t version;
} newest_symbols[] = {
    {"PyType_GetQualName", PYTHON_VERSION(3, 11)}, {"PyIter_Send", PYTHON_VERSION(3, 10)},
    {"PyFrame_GetCode", PYTHON_VERSION(3, 9)},     {"Py_RunMain", PYTHON_VERSION(3, 8)},
    {"PyContext_New", PYTHON_VERSION(3, 7)},       {"PyOS_FSPath", PYTHON_VERSION(3, 6)},
    {"PyCoro_New", PYTHON_VERSION(3, 5)},          {"PyString_Format", PYTHON_VERSION(2, 7)},
};

static uint32_t find_version(const struct elf_file *file, const struct elf_symbols *symbols)
{
    uint64_t address = elf_symbols_find(symbols, "Py_Version");
    uint32_t version = 0;

    if (address &&
        elf_file_read_loaded(file, address, &version, sizeof(version)) == sizeof(version))
        return version;
    for (size_t i = 0; i < COUNT_OF(newest_symbols); i++)
        if (elf_symbols_find(symbols, newest_symbols[i].symbol))
            return newest_symbols[i].version;
    return 0;
}

/* A program that links the interpreter in need not export it. */
static int read_own_symbols(const struct candidate *candidate, struct elf_symbols *symbols)
{
    bool likely = elf_sections_find(&candidate->sections, ".PyRuntime");

    return elf_symbols_load(symbols, &candidate->elf, SHT_SYMTAB,
                            (const char *const[]){PYTHON_DEFINING_SYMBOL, NULL},
                            likely ? ELF_SYMBOLS_MAX_SIZE : MAX_UNLIKELY_NAMES_SIZE);
}

static void warn_unreadable(const struct warner *warner, const struct binary *binary,
                            uint32_t version, int cause)
{
    char path[TEXT_MAX];

    text_clean(path, sizeof(path), binary->path, TEXT_MAX);
    if (cause == -ENOTSUP)
        warn_user(warner,
                  "%s is Python %u.%u%s, so its stacks are native only; dwell reads the releases "
                  "of 3.%d to 3.%d",
                  path, PYTHON_MAJOR(version), PYTHON_MINOR(version),
                  (version & 0xf0) == 0xf0 ? "" : " (a pre-release)", PYTHON_OLDEST_MINOR,
                  PYTHON_NEWEST_MINOR);
    else
        warn_user(warner,
                  "%s is Python %u.%u, but not laid out as that version is, so its stacks are "
                  "native only",
                  path, PYTHON_MAJOR(version), PYTHON_MINOR(version));
}

int python_interpreter_new(const struct candidate *candidate, void **out)
{
    CLEANUP(elf_symbols_free) struct elf_symbols own = {0};
    const struct elf_symbols *symbols =
        elf_symbols_find(&candidate->exports, PYTHON_DEFINING_SYMBOL) ? &candidate->exports : &own;
    struct python_interpreter found = {.file = candidate->elf};
    uint64_t published[PYTHON_PUBLISHED_WORDS] = {0};
    int status = symbols == &own ? read_own_symbols(candidate, &own) : 0;

    *out = NULL;
    if (status < 0 || !elf_symbols_find(symbols, PYTHON_DEFINING_SYMBOL))
        return status;

    uint32_t version = find_version(&found.file, symbols);
    uint64_t runtime = elf_symbols_find(symbols, "_PyRuntime");
    elf_file_read_loaded(&found.file, runtime, published, sizeof(published));
    status = python_layout_for(version, published, &found.process);
    if (status < 0 || !runtime) {
        if (version)
            warn_unreadable(candidate->warner, candidate->binary, version, status);
        return 0;
    }
    found.process.runtime = runtime;

    if (!(*out = malloc(sizeof(found))))
        return -ENOMEM;
    found.binary = binary_ref(candidate->binary);
    memcpy(*out, &found, sizeof(found));
    return 0;
}

void python_interpreter_free(void *program)
{
    struct python_interpreter *interpreter = program;

    if (!interpreter)
        return;
    python_landmarks_free(&interpreter->landmarks);
    binary_unref(interpreter->binary);
    free(interpreter);
}

struct python_process python_interpreter_describe(const struct python_interpreter *interpreter,
                                                  uint64_t bias)
{
    struct python_process process = interpreter->process;
    /* The same after a fork, whose code objects are its parent's. */
    uint64_t identity[] = {interpreter->binary->id, bias};

    process.runtime += bias;
    process.salt = hash_bytes(identity, sizeof(identity));
    return process;
}

const struct binary *python_interpreter_binary(const struct python_interpreter *interpreter)
{
    return interpreter->binary;
}

static bool may_have_host(const struct binary *binary)
{
    const char *name = text_basename(binary->path);

    return strncmp(name, "python", strlen("python")) != 0 &&
           strncmp(name, "libpython", strlen("libpython")) != 0;
}

const struct python_landmarks *python_interpreter_landmarks(struct python_interpreter *interpreter,
                                                            const struct warner *warner)
{
    char path[TEXT_MAX];

    if (interpreter->has_landmarks)
        return &interpreter->landmarks;
    if (python_landmarks_load(&interpreter->landmarks, &interpreter->file,
                              interpreter->process.minor, may_have_host(interpreter->binary)) < 0) {
        python_landmarks_free(&interpreter->landmarks);
        return NULL;
    }
    interpreter->has_landmarks = true;
    if (!python_landmarks_have(&interpreter->landmarks, ROLE_COLLECTOR))
        warn_user(warner,
                  "the garbage collector wasn't found in %s, so its stacks have no <GC> frames; a "
                  "build with symbols will have them",
                  text_clean(path, sizeof(path), interpreter->binary->path, TEXT_MAX));
    return &interpreter->landmarks;
}
