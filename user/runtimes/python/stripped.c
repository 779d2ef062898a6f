#include "python/stripped.h"

#include "base/macros.h"
#include "process/elf_symbols.h"

#include <errno.h>

#define MAX_SECTION_SIZE (64 << 20)
/* Each copy of a text, and each function that uses it, costs a pass over all the code. */
#define MAX_COPIES 2
#define MAX_USERS 3
/* One jump may be a stray match. */
#define MIN_JUMPS 2

/* The only form of .eh_frame_hdr that linkers write. */
#define INDEX_FORM "\x01\x1b\x03\x3b"
#define INDEX_HEADER_SIZE 12

struct index_entry {
    int32_t start, description; /* from the index's own address */
};

struct stripped {
    Elf64_Shdr text_header, data_header, index_header;
    void *text, *data, *index;
    struct machine_code code;
    const struct index_entry *functions;
    size_t function_count;
};

DEFINE_CLEANUP(struct stripped, stripped_free)

int stripped_new(const struct elf_file *file, struct stripped **out)
{
    CLEANUP(stripped_free_p) struct stripped *self = calloc(1, sizeof(*self));

    if (!self ||
        elf_file_load_section(file, ".text", MAX_SECTION_SIZE, &self->text_header, &self->text) <
            0 ||
        elf_file_load_section(file, ".rodata", MAX_SECTION_SIZE, &self->data_header, &self->data) <
            0 ||
        elf_file_load_section(file, ".eh_frame_hdr", MAX_SECTION_SIZE, &self->index_header,
                              &self->index) < 0)
        return -ENOMEM;
    if (self->text)
        self->code =
            (struct machine_code){self->text_header.sh_addr, self->text, self->text_header.sh_size,
                                  file->header.e_type == ET_EXEC};
    if (self->index && self->index_header.sh_size >= INDEX_HEADER_SIZE &&
        !memcmp(self->index, INDEX_FORM, strlen(INDEX_FORM))) {
        self->functions = (const void *)((const char *)self->index + INDEX_HEADER_SIZE);
        self->function_count =
            (self->index_header.sh_size - INDEX_HEADER_SIZE) / sizeof(*self->functions);
    }
    /* Functions that overlapped would have the same code read again and again. */
    for (size_t i = 1; i < self->function_count; i++)
        if (self->functions[i].start < self->functions[i - 1].start)
            self->function_count = 0;
    *out = TAKE(self);
    return 0;
}

void stripped_free(struct stripped *stripped)
{
    if (!stripped)
        return;
    free(stripped->text);
    free(stripped->data);
    free(stripped->index);
    free(stripped);
}

static uint64_t function_start(const struct stripped *stripped, size_t index)
{
    if (index == stripped->function_count)
        return stripped->code.address + stripped->code.size;
    return stripped->index_header.sh_addr + stripped->functions[index].start;
}

const struct machine_code *stripped_code(const struct stripped *stripped)
{
    return &stripped->code;
}

size_t stripped_count(const struct stripped *stripped)
{
    return stripped->function_count;
}

struct code_range stripped_function(const struct stripped *stripped, size_t index)
{
    return (struct code_range){function_start(stripped, index),
                               function_start(stripped, index + 1)};
}

size_t stripped_index_of(const struct stripped *stripped, uint64_t address)
{
    size_t low = COUNT_BEFORE(i, stripped->function_count, function_start(stripped, i) <= address);

    return low && address < function_start(stripped, low) ? low - 1 : stripped->function_count;
}

/* Empty if there is none. */
static struct code_range function_at(const struct stripped *stripped, uint64_t address)
{
    size_t index = stripped_index_of(stripped, address);

    return index < stripped->function_count ? stripped_function(stripped, index)
                                            : (struct code_range){0};
}

/* Of the functions that these instructions, in address order, are in: the one with the most. */
static struct code_range busiest_function(const struct stripped *stripped,
                                          const python_addresses *instructions)
{
    struct code_range best = {0}, current = {0};
    size_t best_count = MIN_JUMPS - 1, count = 0;

    for (size_t i = 0; i < instructions->len; i++) {
        if (instructions->items[i] >= current.end) {
            current = function_at(stripped, instructions->items[i]);
            count = 0;
        }
        if (++count > best_count) {
            best = current;
            best_count = count;
        }
    }
    return best;
}

/* Nothing but a function's other part jumps into the middle of it. */
int stripped_find_at(const struct stripped *stripped, uint64_t address, code_ranges *out)
{
    struct code_range part = function_at(stripped, address);
    python_addresses jumps = {0};

    if (!part.end)
        return 0;
    int status = python_arch_find_jumps(&stripped->code, part.start, part.end, &jumps);
    struct code_range other = busiest_function(stripped, &jumps);
    array_free(&jumps);
    if (status == 0)
        status = array_add(out, part);
    return status == 0 && other.end ? array_add(out, other) : status;
}

static bool covers(const code_ranges *ranges, uint64_t address)
{
    for (size_t i = 0; i < ranges->len; i++)
        if (address >= ranges->items[i].start && address < ranges->items[i].end)
            return true;
    return false;
}

int stripped_find_by_text(const struct stripped *stripped, const char *text, code_ranges *out)
{
    const char *data = stripped->data;
    size_t size = data ? stripped->data_header.sh_size : 0, offset = 0;
    python_addresses loads = {0};
    int status = 0, users = 0;

    for (int copy = 0; copy < MAX_COPIES && offset < size && status == 0; copy++) {
        const char *found = memmem(data + offset, size - offset, text, strlen(text) + 1);

        if (!found)
            break;
        offset = found - data;
        status =
            python_arch_find_loads(&stripped->code, stripped->data_header.sh_addr + offset, &loads);
        offset++;
    }
    array_each (address, &loads)
        if (status == 0 && !covers(out, *address) && users++ < MAX_USERS)
            status = stripped_find_at(stripped, *address, out);
    array_free(&loads);
    return status;
}
