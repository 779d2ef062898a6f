/*
 * Finds functions in a binary that has no names for them, by the messages that they hold. The
 * unwind tables, which stripping keeps, say where each function begins.
 */
#pragma once

#include "process/elf_file.h"
#include "python/arch.h"

struct code_range {
    uint64_t start, end;
};

typedef ARRAY(struct code_range) code_ranges;

struct stripped;

/* A file that can't be read gives one in which nothing is found. Returns 0 or -ENOMEM. */
int stripped_new(const struct elf_file *file, struct stripped **out);
void stripped_free(struct stripped *stripped);

const struct machine_code *stripped_code(const struct stripped *stripped);

/* Functions are numbered in address order. An address that is in none gets their count. */
size_t stripped_count(const struct stripped *stripped);
size_t stripped_index_of(const struct stripped *stripped, uint64_t address);
struct code_range stripped_function(const struct stripped *stripped, size_t index);

/*
 * These append ranges, and return 0 or -ENOMEM. Compilers split a function into a hot and a cold
 * part; both are appended.
 */
int stripped_find_at(const struct stripped *stripped, uint64_t address, code_ranges *out);
int stripped_find_by_text(const struct stripped *stripped, const char *text, code_ranges *out);
