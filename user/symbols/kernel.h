/* Names for kernel addresses, from /proc/kallsyms: the kernel's own, modules' and BPF programs'. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct kernel_frame {
    const char *name;
    const char *module; /* "[kernel]", "[ext4]", "[bpf]" */
    bool named;
};

struct kernel_symbols;

/*
 * Reads the list, which takes 50 ms or more. If the kernel hides its addresses, warns once and
 * succeeds: stacks then have one frame.
 */
int kernel_symbols_new(const struct warner *warner, struct kernel_symbols **out);
/* The same, from other files in the formats of /proc/kallsyms and /proc/modules. */
int kernel_symbols_open(const char *kallsyms_path, const char *modules_path,
                        const struct warner *warner, struct kernel_symbols **out);
void kernel_symbols_free(struct kernel_symbols *symbols);

/*
 * A new BPF program often takes an old one's address. This makes names those of `time_ns`, on
 * CLOCK_MONOTONIC, and returns whether any may have changed.
 */
bool kernel_symbols_advance(struct kernel_symbols *symbols, int64_t time_ns);

/*
 * Names a stack, innermost first, into `frames`, which has room for `depth`, and returns how many
 * it wrote. dwell's hooks and the tracing frames that lead to them are left out. So are the
 * scheduler's frames in a wait, so that it has one shape however it was captured, except for one
 * that names a lock of the kernel's. The text is borrowed until the next call.
 */
size_t kernel_symbols_resolve(struct kernel_symbols *symbols, const uint64_t *addresses,
                              size_t depth, bool waiting, struct kernel_frame *frames);
