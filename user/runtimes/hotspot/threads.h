/* A thread's whole name, from its java.lang.Thread. The kernel has only the first 15 bytes. */
#pragma once

#include "hotspot/vm.h"
#include "unwind/unwind.h"

#define MAX_THREAD_GUESSES 24

struct hotspot_threads {
    struct stamped_cache names; /* by tid */
    /* Offsets in Java objects; 0 until they are read. */
    struct hotspot_fields {
        uint64_t name, native_thread, value, coder, header_size;
        uint64_t string_class;
    } fields;
    /* What may be the JavaThread of the snapshot in hand. */
    uint64_t guesses[MAX_THREAD_GUESSES];
    size_t guess_count;
};

void hotspot_threads_init(struct hotspot_threads *threads);

/* Call it for each snapshot. `thread` is its JavaThread, or 0 if no frame told. */
void hotspot_threads_guess(struct hotspot_threads *threads, const struct snapshot *snapshot,
                           const struct native_stack *stack, uint64_t thread);

/* "" if it is unknown. Borrowed until the next call. */
const char *hotspot_threads_name(struct hotspot_threads *threads, const struct hotspot_vm *vm,
                                 const struct snapshot *snapshot);
