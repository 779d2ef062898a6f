#include "runtimes/candidate.h"

#include "base/text.h"
#include "runtimes/runtime.h"

#include <errno.h>

int candidate_open(struct candidate *candidate, struct binary *binary, const struct warner *warner)
{
    const char *names[RUNTIME_MAX + 1] = {0}, **next = names;

    candidate->binary = binary;
    candidate->warner = warner;
    if (binary->kind != BINARY_FILE || binary->fd < 0 ||
        elf_file_init_at(&candidate->elf, binary->fd, binary->base) < 0 || !candidate->elf.is_64bit)
        return -ENOEXEC;
    if (elf_sections_read(&candidate->sections, &candidate->elf) == -ENOMEM)
        return -ENOMEM;
    for (const struct runtime *const *row = runtime_table; *row; row++)
        if ((*row)->process && (*row)->process->export)
            *next++ = (*row)->process->export;
    return elf_symbols_load(&candidate->exports, &candidate->elf, SHT_DYNSYM, names,
                            ELF_SYMBOLS_MAX_SIZE);
}

void candidate_free(struct candidate *candidate)
{
    elf_sections_free(&candidate->sections);
    elf_symbols_free(&candidate->exports);
}

void candidate_refuse(const struct candidate *candidate, const char *what, const char *known)
{
    char path[TEXT_MAX];

    warn_user(candidate->warner, "%s is %s, so its stacks are native only; dwell reads %s",
              text_clean(path, sizeof(path), candidate->binary->path, TEXT_MAX), what, known);
}
