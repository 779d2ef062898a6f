/*
 * Reads a target's memory, for whatever a snapshot doesn't hold. Nothing else in userspace does.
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

/* All or nothing: on failure, `out` is zeroed. */
bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size);
