/* An untrusted file's variables and constants, as they are once the dynamic linker has run. */
#pragma once

#include "process/elf_symbols.h"
#include "python/arch.h"

#define WORD_SIZE sizeof(uint64_t)

struct data_region {
    uint64_t address, size; /* multiples of WORD_SIZE */
    uint8_t *bytes;
    bool has_pointers;
};

/* Addresses are the file's own. A pointer into another file is 0. A zeroed one is empty. */
struct static_data {
    ARRAY(struct data_region) regions;
};

/* What is damaged or too large is left out. Needs freeing either way. Returns 0 or -ENOMEM. */
int static_data_load(struct static_data *data, const struct elf_file *file,
                     const struct elf_symbols *exported);
void static_data_free(struct static_data *data);

bool static_data_has(const struct static_data *data, uint64_t address);

/* 0 outside the data. */
uint64_t static_data_word(const struct static_data *data, uint64_t address);

/* The ASCII identifier at an address, which may have dots in it; or NULL. */
const char *static_data_name(const struct static_data *data, uint64_t address);
