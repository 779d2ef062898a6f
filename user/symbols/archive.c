#include "symbols/archive.h"

#include "base/strtab.h"
#include "symbols/debuginfod.h"
#include "symbols/symbols.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>

/* A stripped program and its debug file share a build-id, and may each be there more than once. */
#define MAX_FILES_OF_BUILD 4

struct archived_file {
    char *path;
    off_t size;
    struct binary *binary; /* once it has been opened */
};

struct archived_build {
    struct archived_file files[MAX_FILES_OF_BUILD + 1]; /* the largest first, then a server's */
    size_t count;
    bool asked_servers;
};

struct archive {
    const char *const *places;
    size_t place_count;
    struct warner warner;
    bool searched, cannot_parse;

    struct strtab ids;
    ARRAY(struct archived_build) builds; /* by those */
    struct symbols *symbols;
    struct debuginfod servers;
    struct resolution resolution;
};

int archive_new(const char *const *places, size_t count, const struct warner *warner,
                struct archive **out, struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (access(places[i], R_OK) < 0)
            return error_system(error, errno, "can't look for symbols in %s", places[i]);
    if (!(*out = calloc(1, sizeof(**out))))
        return -ENOMEM;
    (*out)->places = places;
    (*out)->place_count = count;
    (*out)->warner = *warner;
    return 0;
}

void archive_free(struct archive *archive)
{
    if (!archive)
        return;
    symbols_free(archive->symbols);
    symbols_stop();
    array_each (build, &archive->builds) {
        for (size_t i = 0; i < build->count; i++) {
            free(build->files[i].path);
            binary_unref(build->files[i].binary);
        }
    }
    array_free(&archive->builds);
    strtab_free(&archive->ids);
    free(archive);
}

static struct archived_build *build_of(struct archive *archive, const char *build_id)
{
    int id = strtab_add(&archive->ids, build_id);

    return id < 0 ? NULL : array_slot(&archive->builds, (size_t)id);
}

static int take_file(struct archive *archive, const char *path)
{
    struct binary *binary = binary_from_path(path);
    char build_id[BUILD_ID_TEXT_SIZE] = "";
    struct stat status;

    if (binary && fstat(binary->fd, &status) == 0)
        build_id_text(build_id, binary->build_id, binary->build_id_size);
    binary_unref(binary);
    if (!*build_id)
        return 0;

    struct archived_build *build = build_of(archive, build_id);
    char *copy = build ? strdup(path) : NULL;
    if (!copy)
        return -ENOMEM;
    size_t at = build->count++;
    for (; at && build->files[at - 1].size < status.st_size; at--)
        build->files[at] = build->files[at - 1];
    build->files[at] = (struct archived_file){.path = copy, .size = status.st_size};
    if (build->count > MAX_FILES_OF_BUILD)
        free(build->files[--build->count].path);
    return 0;
}

/* Links to files are followed, as .build-id folders hold them, and links to folders are not. */
static int search(struct archive *archive, const char *place)
{
    char *roots[] = {(char *)place, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    int result = walk ? 0 : -ENOMEM;

    for (const FTSENT *entry; result == 0 && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            result = take_file(archive, entry->fts_path);
        else if (entry->fts_info == FTS_DNR)
            warn_user(&archive->warner, "can't look for symbols in %s: %s", entry->fts_path,
                      strerror(entry->fts_errno));
    }
    if (walk)
        fts_close(walk);
    return result;
}

static int start(struct archive *archive)
{
    struct error error = {""};
    int result = 0;

    archive->searched = true;
    if ((result = symbols_start(&error)) < 0) {
        warn_user(&archive->warner, "unnamed functions stay so: %s", error_text(&error, result));
        archive->cannot_parse = true;
        return 0;
    }
    for (size_t i = 0; i < archive->place_count && result == 0; i++)
        result = search(archive, archive->places[i]);
    return result ?: symbols_new(&(struct symbols_options){archive->warner}, &archive->symbols);
}

static bool read_build_id(const char *text, struct build_id *id)
{
    for (id->size = 0; *text; text += 2) {
        if (id->size == BUILD_ID_MAX || !isxdigit((unsigned char)text[0]) ||
            !isxdigit((unsigned char)text[1]))
            return false;
        id->bytes[id->size++] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return id->size > 0;
}

static int fetch(struct archive *archive, struct archived_build *build, const struct build_id *id)
{
    CLEANUP(close_p) int fd = debuginfod_fetch(&archive->servers, id, &archive->warner);

    build->asked_servers = true;
    if (fd < 0)
        return 0;
    struct binary *binary = binary_new(BINARY_FILE, "a file from debuginfod");
    if (!binary)
        return -ENOMEM;
    binary_set_file(binary, take_fd(&fd));
    build->files[build->count++] = (struct archived_file){.binary = binary};
    return 0;
}

int archive_find(struct archive *archive, const char *build_id, uint64_t address,
                 const struct symbol **out)
{
    struct build_id id;

    *out = NULL;
    if (!read_build_id(build_id, &id))
        return 0;
    int result = archive->searched ? 0 : start(archive);
    if (result < 0 || archive->cannot_parse)
        return result;

    struct archived_build *build = build_of(archive, build_id);
    if (!build)
        return -ENOMEM;
    for (size_t i = 0; !*out; i++) {
        if (i == build->count && !build->asked_servers && fetch(archive, build, &id) < 0)
            return -ENOMEM;
        if (i == build->count)
            break;

        struct archived_file *file = &build->files[i];
        file->binary = file->binary ?: binary_from_path(file->path);
        /* A server may send anything, and a file may have been replaced since the search. */
        if (!file->binary ||
            !build_id_equal(&id, file->binary->build_id, file->binary->build_id_size))
            continue;
        if (symbols_resolve(archive->symbols, file->binary, address, address, 0,
                            &archive->resolution) < 0)
            return -ENOMEM;
        if (archive->resolution.named)
            *out = &archive->resolution.symbols[0];
    }
    return 0;
}
