/* Other profilers' files: each is refused with a reason, or becomes a recording with no damage. */
#include "fuzz.h"

#include "import/import.h"
#include "store/reader.h"

#include <fcntl.h>
#include <limits.h>

static int count_sample(void *context, const struct sample_row *row)
{
    (void)context;
    REQUIRE(row->thread && row->weight_ns > 0);
    return 0;
}

static int take_stack(void *context, const struct stack_row *row)
{
    (void)context;
    REQUIRE(row->function);
    return 0;
}

static void check_recording(const char *path)
{
    CLEANUP(store_reader_free_p) struct store_reader *reader = NULL;
    struct store_visitor visitor = {.stack = take_stack, .sample = count_sample};
    struct store_cursor cursor = {0};
    struct error error = {""};

    REQUIRE(store_reader_open(path, &reader, &error) == 0);
    REQUIRE(is_imported(&store_reader_info(reader)->origin));
    REQUIRE(store_read(reader, &cursor, &visitor, NULL) == 0 && !cursor.bad_rows &&
            !cursor.cut_short);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(close_p) int input = fuzz_file(data, size);
    char path[] = "/dev/shm/dwell-fuzz-XXXXXX";
    struct store_writer *store = NULL;
    struct error error = {""};

    REQUIRE(close(mkstemp(path)) == 0 && store_writer_new(path, path, &store, &error) == 0);
    int result = import_file(input, "input", NULL, store, &error);
    store_writer_free(store);
    if (result == 0)
        check_recording(path);
    REQUIRE(result == 0 || error.text[0]);
    REQUIRE(unlink(path) == 0);
    return 0;
}
