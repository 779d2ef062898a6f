/* Names for one process's JIT code, from its jitdump and its perf map, whenever those appear. */
#pragma once

#include "base/text.h"
#include "process/binary.h"

#include <stdbool.h>

struct jit;

/* `binary` must outlive it, and its path is that of its jitdump, or "". NULL without memory. */
struct jit *jit_new(const struct binary *binary);
void jit_free(struct jit *jit);

/*
 * Writes the name of the code that was at `address` at `time_ns`, or "". The files are looked at
 * only if they haven't been since that time, nor since jit_look_again(). Returns 0 or -ENOMEM.
 */
int jit_find(struct jit *jit, uint64_t address, int64_t time_ns, char name[TEXT_MAX]);
void jit_look_again(struct jit *jit);

/* Says that the process has ended, so that its files are whole. */
void jit_end(struct jit *jit);

/* The first thing that went wrong, as a line for the user; or NULL. */
const char *jit_trouble(const struct jit *jit);

size_t jit_memory(const struct jit *jit);
