/* A mapped file, opened once for all the runtimes that it might hold. */
#pragma once

#include "base/error.h"
#include "process/binary.h"
#include "process/elf_symbols.h"

struct candidate {
    struct binary *binary; /* borrowed, like the warner */
    const struct warner *warner;
    struct elf_file elf;
    struct elf_sections sections;
    struct elf_symbols exports; /* empty unless some runtime's `export` is among their names */
};

/* Fills a zeroed one, which needs freeing either way. -ENOEXEC if no runtime could be in it. */
int candidate_open(struct candidate *candidate, struct binary *binary, const struct warner *warner);
void candidate_free(struct candidate *candidate);

/* Warns that it holds `what`, such as "Ruby 2.7", which dwell can't read; `known` is what it can.
 */
void candidate_refuse(const struct candidate *candidate, const char *what, const char *known);
