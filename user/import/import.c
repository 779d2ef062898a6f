#include "import/import.h"

#include "base/text.h"
#include "import/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#define SQLITE_MAGIC "SQLite format 3"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define CHUNK (1 << 20)

/* Those with the surest signs come first. */
static const struct import_format *const known_formats[] = {
    &import_pstats, &import_speedscope, &import_pprof, &import_perf_script, &import_collapsed,
};

/* Files that people try, and what to do about each. Those of perf have no advice here. */
static const struct {
    const char *magic, *advice;
} other_formats[] = {
    {"PERFILE2", NULL},
    {"2ELIFREP", NULL},
    {SQLITE_MAGIC,
     "may be a recording, but those can't be read from a pipe or compressed; name the file itself"},
    {"\xff\xfe", "is UTF-16 text; convert it with 'iconv -f UTF-16 -t UTF-8'"},
    {"\xfe\xff", "is UTF-16 text; convert it with 'iconv -f UTF-16 -t UTF-8'"},
    {"\x28\xb5\x2f\xfd", "is compressed with zstd; pipe it in through zstdcat"},
    {"\xfd"
     "7zXZ",
     "is compressed with xz; pipe it in through xzcat"},
};

struct import_buffer {
    ARRAY(char) bytes;
};

static void buffer_free(struct import_buffer *buffer)
{
    array_free(&buffer->bytes);
}

bool import_is_needed(const char *path)
{
    char start[sizeof(SQLITE_MAGIC)];
    struct stat status;

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return stat(path, &status) == 0 && S_ISFIFO(status.st_mode);

    CLEANUP(close_p) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, start, sizeof(start));
    return size > 0 && memcmp(start, SQLITE_MAGIC, (size_t)size) != 0;
}

static int refuse_size(struct builder *builder)
{
    return builder_fail(builder, "is too large: dwell reads up to 1 GB of another profiler's file");
}

static int refuse_other_format(struct builder *builder, const char *start)
{
    for (size_t i = 0; i < COUNT_OF(other_formats); i++) {
        if (!text_starts_with(start, other_formats[i].magic))
            continue;
        if (other_formats[i].advice)
            return builder_fail(builder, "%s", other_formats[i].advice);
        return builder_fail(
            builder,
            "is in perf's own format; pipe it in as text: perf script -i %s | dwell report -",
            strcmp(builder->name, IMPORT_STANDARD_INPUT) == 0 ? "perf.data" : builder->name);
    }
    return 0;
}

static void close_gzip_p(gzFile *file)
{
    if (*file)
        gzclose(*file);
}

/* zlib passes on a file that isn't compressed as it is. */
static int read_all(struct builder *builder, int fd, struct import_buffer *buffer)
{
    struct stat status;
    bool is_huge = fstat(fd, &status) == 0 && status.st_size > IMPORT_SIZE_MAX;
    CLEANUP(close_p) int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    CLEANUP(close_gzip_p) gzFile file = copy < 0 ? NULL : gzdopen(copy, "r");
    int got, code;

    if (!file)
        return error_system(builder->error, errno, "can't read %s", builder->name);
    take_fd(&copy);
    do {
        if (array_reserve(&buffer->bytes, buffer->bytes.len + CHUNK + 1) < 0)
            return builder_out_of_memory(builder);
        got = gzread(file, buffer->bytes.items + buffer->bytes.len, CHUNK);
        buffer->bytes.len += (size_t)MAX(got, 0);
        buffer->bytes.items[buffer->bytes.len] = '\0';
        if (refuse_other_format(builder, buffer->bytes.items) < 0)
            return builder->failure;
        if (is_huge || buffer->bytes.len > IMPORT_SIZE_MAX)
            return refuse_size(builder);
    } while (got > 0);
    gzerror(file, &code);
    if (code == Z_ERRNO)
        return error_system(builder->error, errno, "can't read %s", builder->name);
    return code == Z_OK ? 0 : builder_fail(builder, "is a gzip file that is damaged or cut short");
}

static int read_format(struct builder *builder, const struct import_format *format,
                       struct import_bytes bytes)
{
    if (builder->measure && !format->has_measures)
        return builder_fail(builder, "is %s, which measures just one thing; leave out --measure",
                            format->name);
    (void)snprintf(builder->origin.format, sizeof(builder->origin.format), "%s", format->name);
    format->read(builder, bytes);
    return builder_finish(builder, format->thing);
}

int import_file(int fd, const char *name, const char *measure, struct store_writer *to,
                struct error *error)
{
    CLEANUP(builder_free) struct builder builder = {
        .name = name, .measure = measure, .store = to, .error = error};
    CLEANUP(buffer_free) struct import_buffer buffer = {0};
    int result = read_all(&builder, fd, &buffer);

    if (result < 0 || !buffer.bytes.len)
        return result ?: builder_fail(&builder, "is empty");

    size_t mark =
        text_starts_with(buffer.bytes.items, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    struct import_bytes bytes = {buffer.bytes.items + mark, buffer.bytes.len - mark};
    for (size_t i = 0; i < COUNT_OF(known_formats); i++)
        if (known_formats[i]->recognise(bytes))
            return read_format(&builder, known_formats[i], bytes);
    return builder_fail(&builder,
                        "is not a dwell recording, nor collapsed stacks, perf script text, "
                        "pprof, speedscope or pstats");
}
