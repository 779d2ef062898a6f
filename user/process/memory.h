/*
 * Reads a target's memory, for whatever a snapshot doesn't hold. Only process/probe.h also does.
 * The target runs on meanwhile, so what is read is untrusted and may be torn. One thread uses it.
 *
 * Whole pages are fetched and kept, so that many small reads cost one system call. A target that
 * blocks a read fails it, and its next few seconds of reads too: see base/errand.h.
 */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How much may be fetched after one memory_begin(). It bounds a walk of hostile pointers. */
#define MEMORY_ALLOWANCE ((size_t)16 << 20)

struct memory;

struct memory *memory_new(void); /* NULL without memory */
void memory_free(struct memory *memory);
DEFINE_CLEANUP(struct memory, memory_free)

/* Reads are of this task from now on, and see nothing older than this call. Costs nothing. */
void memory_begin(struct memory *memory, uint32_t task);

/* Whether anything has been fetched since memory_begin(). */
bool memory_was_fetched(const struct memory *memory);

/* All or nothing: on failure, `out` is zeroed. */
bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size);

struct memory_piece {
    uint64_t address;
    uint32_t size; /* 1 to MEMORY_PIECE_MAX */
    bool was_read;
    uint64_t value; /* 0 unless it was read */
};

#define MEMORY_PIECE_MAX 8

/*
 * Reads scattered numbers as they are now, in few system calls, to check what is already known. It
 * doesn't count as fetching.
 */
void memory_gather(struct memory *memory, struct memory_piece *pieces, size_t count);

/* As much as there is, up to `size`. Returns how many bytes that was. */
size_t memory_read_some(struct memory *memory, uint64_t address, void *out, size_t size);

/* These give 0 for what can't be read. */
static inline uint64_t memory_number(struct memory *memory, uint64_t address, size_t size)
{
    uint64_t value = 0;

    memory_read(memory, address, &value, MIN(size, sizeof(value)));
    return value;
}

static inline uint64_t memory_word(struct memory *memory, uint64_t address)
{
    return memory_number(memory, address, sizeof(uint64_t));
}

/* Writes the text that ends with a NUL there, cut to fit; or "". Returns `out`. */
char *memory_text(struct memory *memory, uint64_t address, char *out, size_t size);
