/*
 * Reads goroutines from a running program. runtime.allgs is a slice of every runtime.g that there
 * has been; dead ones stay in it, to be used again. These are walks, as in process/probe.h,
 * and the context of each is the struct before it.
 */
#pragma once

#include "go/records.h"
#include "runtimes/tasks.h"

#define GO_WORDS (GO_ORIGIN_OFFSET / sizeof(uint64_t) + GO_ORIGIN_WORDS)
/* Of a parked goroutine's stack. What lies further out is truncated. */
#define GO_STACK_LIMIT ((size_t)20 << 10)
#define GO_MAX_OWN_STARTS 32

/* Stripping leaves no symbol for the slice, so it is known by its first item: goroutine 1. */
struct go_search {
    uint64_t start, end; /* of the program's zeroed variables; `start` moves on past each find */

    uint64_t slice; /* or 0 */
    size_t id_word;
    uint64_t first[GO_WORDS];
};

void go_search_slice(struct probe *probe, void *context);

/* Fields of runtime.g move between versions. These count words. */
struct go_offsets {
    uint64_t slice;
    size_t id, start, labels;
};

struct go_parked {
    bool is_ready;
    uint64_t start, sp, pc;
    char labels[TASK_LABELS_SIZE];
    size_t stack_size;
    const uint8_t *stack;
};

struct go_listing {
    struct go_offsets at;
    const uint64_t *own_starts; /* where the runtime's goroutines began, which are left out */
    double hits;
    uint64_t random;

    struct draw draw;
    size_t count, torn, stacks_size;
    struct go_parked found[CENSUS_PLACES];
    uint8_t stacks[CENSUS_PLACES * GO_STACK_LIMIT];
};

void go_list_parked(struct probe *probe, void *context);

/* Those of runtime/pprof, at the address that a goroutine holds. */
struct go_labels {
    uint64_t address;
    char text[TASK_LABELS_SIZE];
};

void go_read_labels(struct probe *probe, void *context);
