/*
 * Usage: symbolize BINARY [ROOT]
 * Reads lines of "ADDRESS [FUNCTION_START]" in hexadecimal. For each it prints one line, with the
 * name, file, first line and line of every frame, outermost first, all separated by tabs. Debug
 * files are looked for under ROOT first, as if the binary's process had that root.
 */
#include "base/text.h"
#include "symbols/symbols.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

static void print_warning(void *context, const char *text)
{
    (void)context;
    fprintf(stderr, "%s\n", text);
}

static void print_resolution(const struct resolution *resolution)
{
    char name[TEXT_MAX], file[TEXT_MAX];

    for (size_t i = 0; i < resolution->count; i++) {
        const struct symbol *symbol = &resolution->symbols[i];

        printf("%s\t%s\t%u\t%u%c", text_clean(name, sizeof(name), symbol->name, TEXT_MAX),
               text_clean(file, sizeof(file), symbol->file, TEXT_MAX), symbol->first_line,
               symbol->line, i + 1 < resolution->count ? '\t' : '\n');
    }
    fflush(stdout);
}

int main(int argc, char **argv)
{
    const struct symbols_options options = {.warner = {print_warning, NULL}};
    struct binary *binary = argc > 1 ? binary_from_path(argv[1]) : NULL;
    struct resolution resolution;
    struct symbols *symbols;
    char line[128];

    if (!binary || symbols_new(&options, &symbols) < 0)
        return 1;
    if (argc > 2) {
        const char *inside = binary->path + strlen(argv[2]);

        close(binary->root_fd);
        binary->root_fd = open(argv[2], O_PATH | O_CLOEXEC);
        memmove(binary->path, inside, strlen(inside) + 1);
    }
    while (fgets(line, sizeof(line), stdin)) {
        uint64_t address, start = 0;

        if (sscanf(line, "%" SCNx64 " %" SCNx64, &address, &start) < 1 ||
            symbols_resolve(symbols, binary, address, start, 0, &resolution) < 0)
            return 1;
        print_resolution(&resolution);
    }
    symbols_free(symbols);
    symbols_stop();
    binary_unref(binary);
    return 0;
}
