#include "python/interpreter.h"

#include "base/map.h"
#include "base/text.h"
#include "process/elf_symbols.h"
#include "python/layout.h"

#include <errno.h>
#include <string.h>

/* Every version has this, and a program that merely calls one doesn't define it. */
#define DEFINING_SYMBOL "PyEval_EvalCode"
#define MAX_NAMES_SIZE (64 << 20)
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
static int read_symbols(const struct elf_file *file, struct elf_symbols *symbols)
{
    int status = elf_symbols_load(symbols, file, SHT_DYNSYM, DEFINING_SYMBOL, MAX_NAMES_SIZE);
    Elf64_Shdr section;

    if (status < 0 || symbols->len)
        return status;
    bool likely = elf_file_section(file, ".PyRuntime", &section);
    return elf_symbols_load(symbols, file, SHT_SYMTAB, DEFINING_SYMBOL,
                            likely ? MAX_NAMES_SIZE : MAX_UNLIKELY_NAMES_SIZE);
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

int python_interpreter_new(struct binary *binary, const struct warner *warner,
                           struct python_interpreter **out)
{
    CLEANUP(elf_symbols_free) struct elf_symbols symbols = {0};
    struct python_interpreter found = {0};
    uint64_t published[PYTHON_PUBLISHED_WORDS] = {0};

    *out = NULL;
    if (binary->kind != BINARY_FILE || binary->fd < 0 ||
        elf_file_init(&found.file, binary->fd) < 0 || !found.file.is_64bit)
        return 0;
    int status = read_symbols(&found.file, &symbols);
    if (status < 0 || !elf_symbols_find(&symbols, DEFINING_SYMBOL))
        return status;

    uint32_t version = find_version(&found.file, &symbols);
    uint64_t runtime = elf_symbols_find(&symbols, "_PyRuntime");
    elf_file_read_loaded(&found.file, runtime, published, sizeof(published));
    status = python_layout_for(version, published, &found.process);
    if (status < 0 || !runtime) {
        if (version)
            warn_unreadable(warner, binary, version, status);
        return 0;
    }
    found.process.runtime = runtime;

    *out = malloc(sizeof(**out));
    if (!*out)
        return -ENOMEM;
    found.binary = binary_ref(binary);
    **out = found;
    return 0;
}

void python_interpreter_free(struct python_interpreter *interpreter)
{
    if (!interpreter)
        return;
    python_landmarks_free(&interpreter->landmarks);
    binary_unref(interpreter->binary);
    free(interpreter);
}

bool python_interpreter_describe(const struct python_interpreter *interpreter,
                                 const struct mapping *mapping, struct python_process *out)
{
    for (size_t i = 0; i < interpreter->file.segment_count; i++) {
        const Elf64_Phdr *segment = &interpreter->file.segments[i];

        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
            segment->p_offset >= mapping->offset + (mapping->end - mapping->start) ||
            segment->p_offset + segment->p_filesz <= mapping->offset)
            continue;
        *out = interpreter->process;
        out->runtime += mapping->start - mapping->offset + segment->p_offset - segment->p_vaddr;
        /* The same after a fork, whose code objects are its parent's. */
        uint64_t identity[] = {interpreter->binary->id, out->runtime};
        out->salt = hash_bytes(identity, sizeof(identity));
        return true;
    }
    return false;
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
