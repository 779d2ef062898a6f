#include "python/code.h"

#include "base/macros.h"
#include "python/layout.h"

#include <criterion/criterion.h>
#include <errno.h>

struct record {
    struct python_code_record header;
    uint8_t bytes[256];
};

static struct script_function *code_with_table(uint32_t minor, const char *table, size_t size)
{
    struct record record = {
        {.first_line = 10, .lines_size = size, .name_width = 1, .file_width = 1, .minor = minor},
        {0}};
    struct script_function *code;

    memcpy(record.bytes, table, size);
    cr_assert_eq(python_code_new(&record, sizeof(record), &code), 0);
    return code;
}

/* `lines` has one for each two bytes of code. */
static void check_lines(struct script_function *code, const uint32_t *lines, size_t count)
{
    for (size_t i = 0; i < count; i++)
        cr_assert_eq(script_function_line(code, 2 * i), lines[i], "instruction %zu", i);
    cr_assert_eq(script_function_line(code, -2), 10);
    script_function_unref(code);
}

#define CHECK_LINES(minor, table, ...)                                                       \
    check_lines(code_with_table(minor, table, sizeof(table) - 1), (uint32_t[]){__VA_ARGS__}, \
                COUNT_OF(((uint32_t[]){__VA_ARGS__})))

Test(python_code, lines_of_39)
{
    /* On by one line at once; by 200, which takes two pairs; and back by 3. */
    CHECK_LINES(9, "\x00\x01\x04\x7f\x00\x49\x02\xfd", 11, 11, 211, 208, 208);
}

Test(python_code, lines_of_310)
{
    CHECK_LINES(10, "\x04\x01\x02\x80\x00\x7f\x02\x49\x02\xfd", 11, 11, 0, 211, 208, 0);
}

Test(python_code, lines_of_311_in_every_form)
{
    CHECK_LINES(11,
                "\x80\x00"             /* short: the same line */
                "\xd9\x04\x08"         /* one line on, for two instructions */
                "\xf8"                 /* none */
                "\xe8\x50\x06"         /* no columns: 200 on */
                "\xf0\x07\x00\x05\x09" /* long: 3 back */
                "\xe0\x04\x08",        /* two lines on */
                10, 11, 11, 0, 211, 208, 210, 0);
}

Test(python_code, a_damaged_table_keeps_the_lines_before)
{
    CHECK_LINES(12, "\xd8\x04\x08\xe8\x7f\x7f", 11, 0);
    CHECK_LINES(12, "\xd8\x04\x08\xe8\x7f\x7f\x7f\x7f\x7f\x7f\x7f\x7f\x7f\x7f\x7f\x7f\x00", 11, 0);
    CHECK_LINES(9, "\x02\x80", 10, 0);
}

static void check_name(const void *characters, size_t size, uint16_t width, const char *wanted)
{
    struct record record = {{.name_size = size, .name_width = width, .file_width = 1}, {0}};
    struct script_function *code;

    memcpy(record.bytes, characters, size);
    cr_assert_eq(python_code_new(&record, sizeof(record), &code), 0);
    cr_assert_str_eq(code->name, wanted);
    script_function_unref(code);
}

Test(python_code, each_width_becomes_utf8)
{
    check_name("caf\xe9", 4, 1, "café");
    check_name(u"aф函", 6, 2, "aф函");
    check_name(U"é𠮷\U0010ffff", 12, 4, "é𠮷\U0010ffff");
}

Test(python_code, what_is_no_character_is_replaced)
{
    check_name((uint16_t[]){'a', 0xdc80, 0, 'b'}, 8, 2, "a\ufffd\ufffdb");
    check_name((uint32_t[]){0x110000, UINT32_MAX}, 8, 4, "\ufffd\ufffd");
    check_name(U"ab", 7, 4, "a");
}

Test(python_code, a_record_that_contradicts_itself_is_refused)
{
    const struct python_code_record headers[] = {
        {.name_width = 0, .file_width = 1},
        {.name_width = 1, .file_width = 3},
        {.name_width = 1, .file_width = 1, .lines_size = 257},
        {.name_width = 1, .file_width = 1, .name_size = UINT32_MAX, .file_size = 1},
    };
    struct script_function *code = NULL;

    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        struct record record = {headers[i], {0}};

        cr_assert_eq(python_code_new(&record, sizeof(record), &code), -EBADMSG);
    }
    cr_assert_eq(python_code_new(headers, sizeof(headers[0]) - 1, &code), -EBADMSG);
    cr_assert_null(code);
}

Test(python_code, random_tables_decode_in_order)
{
    unsigned seed = 1;

    for (int round = 0; round < 3000; round++) {
        char table[200];
        size_t size = rand_r(&seed) % sizeof(table);

        for (size_t i = 0; i < size; i++)
            table[i] = (char)rand_r(&seed);
        struct script_function *code = code_with_table(9 + round % 3, table, size);
        bool ordered = true;
        for (size_t i = 1; i < code->lines.len; i++)
            ordered &= code->lines.items[i - 1].offset < code->lines.items[i].offset;
        cr_assert(ordered);
        script_function_unref(code);
    }
}

Test(python_layout, unknown_versions_and_impossible_offsets_are_refused)
{
    const uint32_t version = PYTHON_VERSION(3, 14), beta = (version & ~0xffU) | 0xb1;
    uint64_t published[PYTHON_PUBLISHED_WORDS] = {0, version};
    struct python_process process;

    cr_assert_eq(python_layout_for(PYTHON_VERSION(3, 8), published, &process), -ENOTSUP);
    cr_assert_eq(python_layout_for(PYTHON_VERSION(3, 16), published, &process), -ENOTSUP);
    cr_assert_eq(python_layout_for(PYTHON_VERSION(4, 11), published, &process), -ENOTSUP);
    cr_assert_eq(python_layout_for(beta, published, &process), -ENOTSUP);
    cr_assert_eq(python_layout_for(version, published, &process), -EBADMSG);

    memcpy(published, "xdebugpy", sizeof(published[0]));
    cr_assert_eq(python_layout_for(version, published, &process), 0);
    for (uint64_t offset = PYTHON_STRUCT_MAX; offset; offset <<= 8) {
        for (size_t i = 3; i < PYTHON_PUBLISHED_WORDS; i++)
            published[i] = offset;
        cr_assert_eq(python_layout_for(version, published, &process), -EBADMSG);
    }
}
