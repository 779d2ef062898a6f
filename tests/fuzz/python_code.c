/* A code object's names and line table, as BPF copies them from a target's memory. */
#include "fuzz.h"

#include "python/code.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

static void check_utf8(char *text)
{
    static iconv_t decoder;
    size_t left = strlen(text), room = (left + 1) * sizeof(uint32_t);
    CLEANUP(free_p) char *characters = malloc(room);
    char *next = characters;

    if (!decoder)
        decoder = iconv_open("WCHAR_T", "UTF-8");
    REQUIRE(iconv(decoder, &text, &left, &next, &room) == 0);
}

static void check_lines(const struct script_function *code)
{
    const struct script_line *lines = code->lines.items;

    for (size_t i = 0; i < code->lines.len; i++) {
        REQUIRE(lines[i].line <= INT32_MAX);
        REQUIRE(lines[i].offset > INT32_MAX ||
                script_function_line(code, (int32_t)lines[i].offset) == lines[i].line);
        REQUIRE(i == 0 || lines[i].offset > INT32_MAX ||
                script_function_line(code, (int32_t)lines[i].offset - 1) == lines[i - 1].line);
    }
    REQUIRE(script_function_line(code, INT32_MIN) == code->first_line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct script_function *code;
    int status = python_code_new(data, size, &code);

    REQUIRE(status == 0 || status == -EBADMSG);
    if (status < 0)
        return 0;
    check_utf8(code->name);
    check_utf8(code->file);
    check_lines(code);
    script_function_unref(code);
    return 0;
}
