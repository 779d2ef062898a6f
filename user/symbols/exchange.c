/* An answer is a byte that counts its frames, then for each two lines and four strings. */
#include "symbols/exchange.h"

#include <errno.h>

/* The parsers can be run outside the sandbox, as by a fuzzer. Then there are no other files. */
static int refuse(const struct parser_request *request)
{
    (void)request;
    return -ENOENT;
}

int (*exchange_request)(const struct parser_request *request) = refuse;

size_t exchange_pack(const struct resolution *resolution, char *out)
{
    char *at = out;

    *at++ = (char)resolution->count;
    for (size_t i = 0; i < resolution->count; i++) {
        const struct symbol *symbol = &resolution->symbols[i];
        const char *texts[] = {symbol->name, symbol->file, symbol->signature, symbol->unit};

        at = mempcpy(at, (uint32_t[]){symbol->first_line, symbol->line}, 2 * sizeof(uint32_t));
        for (size_t j = 0; j < COUNT_OF(texts); j++)
            at = stpcpy(at, texts[j]) + 1;
    }
    return at - out;
}

size_t exchange_unpack(const char *bytes, size_t size, struct resolution *out)
{
    size_t at = 1;

    if (size == 0 || bytes[0] < 1 || bytes[0] > SYMBOLS_MAX_INLINES)
        return 0;
    out->count = (uint8_t)bytes[0];
    for (size_t i = 0; i < out->count; i++) {
        struct symbol *symbol = &out->symbols[i];
        const char **texts[] = {&symbol->name, &symbol->file, &symbol->signature, &symbol->unit};
        uint32_t lines[2];

        if (size - at < sizeof(lines))
            return 0;
        memcpy(lines, bytes + at, sizeof(lines));
        at += sizeof(lines);
        *symbol = (struct symbol){.first_line = lines[0], .line = lines[1], .inlined = i > 0};
        for (size_t j = 0; j < COUNT_OF(texts); j++) {
            const char *end = memchr(bytes + at, '\0', MIN(size - at, TEXT_MAX));

            if (!end)
                return 0;
            *texts[j] = bytes + at;
            at = end + 1 - bytes;
        }
        if (symbol->inlined && !symbol->name[0])
            return 0;
    }
    return at;
}
