#include "symbols/debug_files.h"

#include "base/text.h"
#include "process/elf_symbols.h"
#include "process/elf_unpack.h"
#include "symbols/exchange.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_CHECKSUM_SIZE (UINT64_C(2) << 30)

struct wanted {
    struct build_id id;
    bool has_crc;
    uint32_t crc;
    const struct object *binary; /* which the file must add something to; or NULL */
    /* If it is set, this decides instead. */
    bool (*suits)(const struct object *file, void *context);
    void *context;

    struct object *found;
    int error;
};

static bool crc_matches(const struct object *file, uint32_t expected)
{
    uint8_t chunk[64 << 10];
    uLong crc = 0;

    if (file->size > MAX_CHECKSUM_SIZE)
        return false;
    for (uint64_t offset = 0; offset < file->size;) {
        ssize_t size = pread(file->elf.fd, chunk, sizeof(chunk), (off_t)offset);

        if (size <= 0)
            return false;
        crc = crc32(crc, chunk, size);
        offset += size;
    }
    return crc == expected;
}

static bool matches(const struct wanted *wanted, const struct object *file)
{
    if (wanted->suits)
        return wanted->suits(file, wanted->context);
    /* A link may lead back to the binary itself. */
    if (wanted->binary && !object_section(file, ".debug_info") &&
        (!elf_symbols_section(&file->sections, SHT_SYMTAB) ||
         elf_symbols_section(&wanted->binary->sections, SHT_SYMTAB)))
        return false;
    if (wanted->id.size > 0 && file->build_id.size > 0)
        return build_id_equal(&wanted->id, file->build_id.bytes, file->build_id.size);
    return wanted->has_crc && crc_matches(file, wanted->crc);
}

/* Takes `fd`, which may be a negative errno. */
static bool try_file(struct wanted *wanted, int fd)
{
    struct object *file = NULL;
    int err = fd < 0 ? fd : object_open(fd, 0, &file);

    close_p(&fd);
    if (err == 0 && matches(wanted, file))
        wanted->found = TAKE(file);
    else if (err < 0 && (fd >= 0 || err == -EINVAL || err == -ENOEXEC))
        wanted->error = err;
    object_free(file);
    return wanted->found != NULL;
}

PRINTF_LIKE(4) static bool try_path(struct debug_search *search, struct wanted *wanted, int root,
                                    const char *format, ...)
{
    struct parser_request request = {.kind = REQUEST_DEBUG_FILE, .number = root};
    va_list args;
    int length;

    va_start(args, format);
    length = vsnprintf(request.text, sizeof(request.text), format, args);
    va_end(args);
    if (length >= PATH_MAX || !try_file(wanted, exchange_request(&request)))
        return false;
    memcpy(search->path, request.text, length + 1);
    return true;
}

static bool try_build_id(struct debug_search *search, struct wanted *wanted, int root)
{
    char hex[BUILD_ID_TEXT_SIZE];

    build_id_text(hex, wanted->id.bytes, wanted->id.size);
    return wanted->id.size > 1 &&
           try_path(search, wanted, root, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2);
}

static int folder_length(const char *path)
{
    return (int)(text_basename(path) - path);
}

static bool try_debuglink(struct debug_search *search, struct wanted *wanted, int root,
                          const char *name)
{
    const char *path = search->path;
    int folder = folder_length(path);

    return wanted->has_crc &&
           (try_path(search, wanted, root, "%.*s%s", folder, path, name) ||
            try_path(search, wanted, root, "%.*s.debug/%s", folder, path, name) ||
            try_path(search, wanted, root, DEBUG_FOLDER "%.*s%s", folder, path, name));
}

static int conclude(struct wanted *wanted, struct object **out)
{
    const struct parser_request request = {.kind = REQUEST_DOWNLOAD, .id = wanted->id};

    if (!wanted->found && !try_file(wanted, exchange_request(&request)))
        return wanted->error;
    *out = wanted->found;
    return 0;
}

int debug_file_find(struct debug_search *search, const struct object *binary, struct object **out)
{
    const Elf64_Shdr *link = object_section(binary, ".gnu_debuglink");
    struct wanted wanted = {.id = binary->build_id, .binary = binary, .error = -ENOENT};
    char name[NAME_MAX + 1] = "";

    wanted.has_crc =
        link && object_read_string(binary, link, 0, name, sizeof(name)) == 0 && name[0] &&
        !strchr(name, '/') &&
        object_read(binary, link, roundup(strlen(name) + 1, 4), &wanted.crc, sizeof(uint32_t)) == 0;
    for (int root = 0; root < DEBUG_ROOT_COUNT; root++)
        if (try_build_id(search, &wanted, root) || try_debuglink(search, &wanted, root, name))
            break;
    return conclude(&wanted, out);
}

int debug_file_find_shared(struct debug_search *search, const struct object *debug,
                           struct object **out)
{
    const Elf64_Shdr *link = object_section(debug, ".gnu_debugaltlink");
    struct wanted wanted = {.error = -ENOENT};
    char name[PATH_MAX];
    int folder;

    *out = NULL;
    if (!link)
        return 0;
    if (object_read_string(debug, link, 0, name, sizeof(name)) < 0)
        return -EBADMSG;
    wanted.id.size = link->sh_size - strlen(name) - 1;
    if (wanted.id.size > BUILD_ID_MAX ||
        object_read(debug, link, strlen(name) + 1, wanted.id.bytes, wanted.id.size) < 0)
        return -EBADMSG;
    folder = name[0] == '/' ? 0 : folder_length(search->path);
    for (int root = 0; root < DEBUG_ROOT_COUNT; root++)
        if (try_build_id(search, &wanted, root) ||
            try_path(search, &wanted, root, "%.*s%s", folder, search->path, name))
            break;
    return conclude(&wanted, out);
}

static bool is_package(const struct object *file, void *context)
{
    (void)context;
    return object_section(file, ".debug_cu_index") != NULL;
}

struct object *debug_file_find_package(const char *binary_path, const char *debug_path)
{
    struct wanted wanted = {.suits = is_package};
    struct debug_search search;
    int stem =
        (int)(strlen(debug_path) - (text_ends_with(debug_path, ".debug") ? strlen(".debug") : 0));

    for (int root = 0; root < DEBUG_ROOT_COUNT; root++)
        if (try_path(&search, &wanted, root, "%s.dwp", binary_path) ||
            try_path(&search, &wanted, root, "%s.dwp", debug_path) ||
            try_path(&search, &wanted, root, "%.*s.dwp", stem, debug_path) ||
            try_path(&search, &wanted, root, DEBUG_FOLDER "%s.dwp", binary_path))
            break;
    return wanted.found;
}

struct object *debug_file_find_unit(const char *binary_path, const char *directory,
                                    const char *name,
                                    bool (*suits)(const struct object *file, void *context),
                                    void *context)
{
    struct wanted wanted = {.suits = suits, .context = context};
    struct debug_search search;
    int folder = folder_length(binary_path);

    if (name[0] == '/')
        directory = "/";
    /* Where it was written; then beside the binary, for a build that was moved. */
    for (int root = 0; root < DEBUG_ROOT_COUNT; root++)
        if (try_path(&search, &wanted, root, "%.*s%s/%s", directory[0] == '/' ? 0 : folder,
                     binary_path, directory, name) ||
            try_path(&search, &wanted, root, "%.*s%s", folder, binary_path, name) ||
            try_path(&search, &wanted, root, "%.*s%s", folder, binary_path, text_basename(name)))
            break;
    return wanted.found;
}

int debug_file_unpack_mini(const struct object *binary, struct object **out)
{
    const Elf64_Shdr *section = object_section(binary, ".gnu_debugdata");
    CLEANUP(close_p) int fd = -1;
    int err;

    if (!section)
        return -ENOENT;
    if (section->sh_size > MINI_DEBUG_INFO_MAX_SIZE)
        return -EFBIG;
    fd = memfd_create("dwell-symbols", MFD_CLOEXEC);
    if (fd < 0)
        return -EMFILE;
    err = elf_unpack_xz(&binary->elf, section, MINI_DEBUG_INFO_MAX_SIZE, fd);
    return err < 0 ? err : object_open(fd, 0, out);
}
