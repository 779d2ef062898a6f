/*
 * The table of functions that Go's runtime keeps for its own tracebacks (pclntab), which stripping
 * leaves in place. It is searched in the file, so it takes no memory. Go 1.18 and later, 64-bit.
 */
#pragma once

#include "process/elf_file.h"

#define GO_FLAG_TOP_FRAME 1
#define GO_FLAG_WRITES_SP 2

/* Addresses in the binary. A zeroed one has no functions. Needs no cleanup. */
struct go_table {
    const struct elf_file *file; /* borrowed */
    uint64_t function_count;
    uint64_t text, names, units, files, values, functions;
    uint64_t funcdata; /* what functions' data is relative to; 0 if unknown */
    uint64_t types, types_end;
    uint8_t instruction_size;
    bool since_1_20;
};

struct go_function {
    uint64_t start;
    uint32_t name, unit, first_line;
    uint8_t flags;
    /* Tables for go_table_value(); 0 for none. */
    uint32_t frame_sizes, files, lines, inline_indexes;
    uint64_t inline_tree; /* 0 if unknown */
    uint64_t wrapped_at;  /* for the wrapper of a `go` statement: see go_table_wrapped() */
};

struct go_inlined_call {
    uint32_t name, first_line;
    uint32_t parent_offset; /* in the function, of an instruction on the line of the call */
};

/* Leaves the table zeroed if the file has none that dwell can read. */
void go_table_open(struct go_table *table, const struct elf_file *file,
                   const struct elf_sections *sections);

/* Returns 1 for the function that starts nearest before `address`, 0 for none, or -EBADMSG. */
int go_table_find(const struct go_table *table, uint64_t address, struct go_function *out);

/* Finds one of the runtime's own functions that has these flags. */
bool go_table_search(const struct go_table *table, const char *name, uint8_t flags,
                     struct go_function *out);

/* The function that the compiler's wrapper calls, or the function's own start. */
uint64_t go_table_wrapped(const struct go_table *table, const struct go_function *function);

/* What one of a function's tables says at an offset in the function; negative for nothing. */
int32_t go_table_value(const struct go_table *table, uint32_t values, uint64_t offset);

/* `index` is a value from the function's `inline_indexes`. */
bool go_table_inlined_call(const struct go_table *table, const struct go_function *function,
                           uint32_t index, struct go_inlined_call *out);

/* Both write text that is cut to fit `size`, or "". `index` is from the function's `files`. */
void go_table_name(const struct go_table *table, uint32_t name, char *out, size_t size);
void go_table_file(const struct go_table *table, const struct go_function *function, uint32_t index,
                   char *out, size_t size);
