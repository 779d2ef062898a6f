#include "base/macros.h"
#include "symbols/jit_format.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define MAX_LINE (64 << 10)
#define MAX_NUMBERS 64 /* bytes before a name */

static bool parse_number(const char **text, uint64_t *number)
{
    char *end;

    if (!isxdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, &end, 16);
    *text = end + strspn(end, " \t");
    return *text > end;
}

/* Returns the name, or NULL. */
static const char *parse_line(const char *line, uint64_t *start, uint64_t *size)
{
    return parse_number(&line, start) && parse_number(&line, size) && *line ? line : NULL;
}

/* A name may hold a line break, as in a regular expression, so other lines are passed over. */
static int read_lines(struct jit_log *log, char *text, const char *end)
{
    for (char *next; (next = memchr(text, '\n', end - text)); text = next + 1) {
        uint64_t start, size;

        *next = '\0';
        if (parse_line(text, &start, &size)) {
            int err =
                code_history_add(&log->history, start, size, log->not_before_ns, log->consumed);

            if (err < 0)
                return err;
        }
        log->consumed += next + 1 - text;
    }
    return 0;
}

static int read_records(struct jit_log *log, uint64_t size)
{
    char chunk[MAX_LINE + 1];

    while (log->consumed < size) {
        uint64_t before = log->consumed;
        ssize_t length = pread(log->fd, chunk, MIN(MAX_LINE, size - before), (off_t)before);

        if (length < 0)
            return -EBADMSG;

        /* Until the process has ended, a line without an end may be half written. */
        bool is_last = log->finished && before + length == size;
        chunk[length] = '\n';

        int err = read_lines(log, chunk, chunk + length + is_last);
        log->consumed = MIN(log->consumed, size);
        if (err < 0)
            return err;
        if (log->consumed == before && length == MAX_LINE)
            return -EBADMSG;
        if (log->consumed == before)
            break;
    }
    return log->consumed > 0 && log->history.entries.len == 0 ? -EBADMSG : 0;
}

static bool read_name(const struct jit_log *log, const struct code_entry *entry,
                      char name[TEXT_MAX])
{
    char line[MAX_NUMBERS + TEXT_MAX];
    ssize_t length = pread(log->fd, line, sizeof(line) - 1, (off_t)entry->record);
    uint64_t start, size;
    const char *found;

    if (length <= 0)
        return false;
    line[length] = '\0';
    length = (ssize_t)strcspn(line, "\r\n");
    while (length > 0 && isblank((unsigned char)line[length - 1]))
        length--;
    line[length] = '\0';
    found = parse_line(line, &start, &size);
    /* The file may have been written anew since it was read. */
    if (!found || start != entry->start || size != entry->size)
        return false;
    (void)snprintf(name, TEXT_MAX, "%.*s", TEXT_MAX - 1, found);
    return true;
}

const struct jit_format perf_map_format = {"perf map", 512 << 20, read_records, read_name};
