#include "case.h"

#include "base/macros.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

static const struct {
    const char *word;
    int numbers;
    enum {
        NOTHING,
        TEXT,
        BYTES
    } rest;
} forms[ITEM_KINDS] = {
    [ITEM_EXPECT] = {"expect", 0, TEXT},
    [ITEM_THREAD] = {"thread", 4, NOTHING},
    [ITEM_REGISTER] = {"register", 2, NOTHING},
    [ITEM_STACK] = {"stack", 3, NOTHING},
    [ITEM_UNREAD] = {"unread", 2, NOTHING},
    [ITEM_SECTION] = {"sections", 0, BYTES},
    [ITEM_NOTE] = {"note", 1, BYTES},
    [ITEM_JIT] = {"jit", 0, NOTHING},
    [ITEM_MAPPING] = {"mapping", 4, NOTHING},
    [ITEM_BINARY] = {"binary", 3, TEXT},
    [ITEM_COPY] = {"copy", 1, TEXT},
    [ITEM_MEMORY] = {"memory", 1, BYTES},
    [ITEM_WORDS] = {"words", 2, BYTES},
    [ITEM_FILE] = {"file", 2, BYTES},
};

_Noreturn void case_fail(const char *what)
{
    (void)fprintf(stderr, "replay: failed: %s (last error: %s)\n", what, strerror(errno));
    abort();
}

static void *allocate(struct replay_case *owner, size_t size)
{
    void *block = calloc(size + 1, 1);

    MUST(block && array_add(&owner->owned, block) == 0);
    return block;
}

/* A NUL follows the contents. */
static char *read_whole(struct replay_case *owner, const char *path, size_t *size)
{
    FILE *file = fopen(path, "re");
    struct stat status;

    if (!file || fstat(fileno(file), &status) < 0)
        case_fail(path);
    char *contents = allocate(owner, *size = status.st_size);
    MUST(fread(contents, 1, *size, file) == *size && fclose(file) == 0);
    return contents;
}

static struct case_item parse(struct replay_case *owner, char *line)
{
    const char *word = strsep(&line, " ");
    struct case_item item = {0};

    while (strcmp(word, forms[item.kind].word) != 0)
        if (++item.kind == ITEM_KINDS)
            case_fail(word);
    for (int i = 0; i < forms[item.kind].numbers; i++) {
        MUST(line);
        item.numbers[i] = strtoull(strsep(&line, " "), NULL, 16);
    }
    item.data = line = line ? line : "";
    if (forms[item.kind].rest == BYTES) {
        uint8_t *bytes = allocate(owner, item.size = strlen(line) / 2);

        for (size_t i = 0; i < item.size; i++)
            bytes[i] = (uint8_t)strtoul((char[]){line[2 * i], line[2 * i + 1], '\0'}, NULL, 16);
        item.data = bytes;
    }
    return item;
}

void case_read(struct replay_case *out, const char *path)
{
    size_t size;
    char *text = read_whole(out, path, &size), beside[PATH_MAX];
    const char *folder = dirname(memcpy(allocate(out, strlen(path)), path, strlen(path)));

    for (char *line; (line = strsep(&text, "\n"));) {
        if (!*line || *line == '#')
            continue;
        struct case_item item = parse(out, line);
        if (item.kind == ITEM_COPY) {
            (void)snprintf(beside, sizeof(beside), "%s/%s", folder, (const char *)item.data);
            item.kind = ITEM_FILE;
            item.data = read_whole(out, beside, &item.size);
        }
        MUST(array_add(&out->items, item) == 0);
    }
}

void case_free(struct replay_case *from)
{
    array_each (block, &from->owned)
        free(*block);
    array_free(&from->owned);
    array_free(&from->items);
}

void case_write_item(FILE *out, struct case_item item)
{
    (void)fputs(forms[item.kind].word, out);
    for (int i = 0; i < forms[item.kind].numbers; i++)
        (void)fprintf(out, " %" PRIx64, item.numbers[i]);
    if (forms[item.kind].rest != NOTHING)
        (void)fprintf(out, " %s", forms[item.kind].rest == TEXT ? (const char *)item.data : "");
    for (size_t i = 0; i < item.size; i++)
        (void)fprintf(out, "%02x", ((const uint8_t *)item.data)[i]);
    MUST(fputc('\n', out) != EOF);
}
