#include "python/code.h"

#include "python/records.h"

#include <errno.h>
#include <string.h>

#define REPLACEMENT_CHARACTER 0xfffd
#define UTF8_MAX 4

static char *put_utf8(char *out, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};

    if (character == 0 || character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
        character = REPLACEMENT_CHARACTER;
    int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    *out++ = (char)(leads[following] | character >> (6 * following));
    while (following--)
        *out++ = (char)(0x80 | (character >> (6 * following) & 0x3f));
    return out;
}

static bool is_width(size_t width)
{
    return width == 1 || width == 2 || width == 4;
}

char *python_text_decode(const uint8_t *data, size_t size, size_t width)
{
    char *text = is_width(width) ? malloc(size / width * UTF8_MAX + 1) : NULL, *next = text;

    if (!text)
        return NULL;
    for (size_t i = 0; i + width <= size; i += width) {
        uint32_t character = 0;

        for (size_t byte = 0; byte < width; byte++)
            character |= (uint32_t)data[i + byte] << (8 * byte);
        next = put_utf8(next, character);
    }
    *next = '\0';

    char *fitted = realloc(text, next - text + 1);
    return fitted ? fitted : text;
}

int python_code_new(const void *record, size_t size, struct script_function **out)
{
    struct python_code_record header;

    if (size < sizeof(header))
        return -EBADMSG;
    memcpy(&header, record, sizeof(header));
    if ((uint64_t)header.name_size + header.file_size + header.lines_size > size - sizeof(header) ||
        !is_width(header.name_width) || !is_width(header.file_width))
        return -EBADMSG;

    struct script_function *code = calloc(1, sizeof(*code));
    if (!code)
        return -ENOMEM;
    const uint8_t *name = (const uint8_t *)record + sizeof(header), *file = name + header.name_size;
    code->references = 1;
    code->language = &python_language;
    code->id = header.id;
    code->is_coroutine = header.flags & PYTHON_CODE_COROUTINE;
    code->first_line = header.first_line <= INT32_MAX ? header.first_line : 0;
    code->name = python_text_decode(name, header.name_size, header.name_width);
    code->file = python_text_decode(file, header.file_size, header.file_width);
    if (!code->name || !code->file ||
        python_lines_decode(&code->lines, header.minor, code->first_line, file + header.file_size,
                            header.lines_size) < 0) {
        script_function_unref(code);
        return -ENOMEM;
    }
    /* From 3.13, it stands between a call of a class and its __init__. */
    code->is_shim = !strcmp(code->name, "__init__") && !strcmp(code->file, "__init__");
    *out = code;
    return 0;
}
