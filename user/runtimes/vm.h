/*
 * What the runtimes share whose walkers send vm_records.h: their state for the recorder, and how
 * their frames go among the native ones.
 */
#pragma once

#include "runtimes/merged.h"
#include "runtimes/vm_landmarks.h"
#include "runtimes/vm_names.h"

struct vm_found {
    struct script_function *function; /* borrowed; NULL if its names were lost */
    uint64_t detail;                  /* as in a vm_frame */
};

struct vm {
    struct vm_names names;
    const char *unnamed; /* the marker for a frame whose names were lost */
    ARRAY(uint8_t) roles;
    struct vm_found found[VM_MAX_DEPTH];
};

/* The last three are process hooks as they stand. */
int vm_open(const struct services *services, const struct language *language, vm_spell *spell,
            const char *unnamed, void **state);
void vm_close(void *state);
void vm_expire(void *state, int64_t time_ns);
int vm_receive(void *state, const void *note, size_t size);

/* One snapshot's stacks. */
struct vm_input {
    const struct snapshot *snapshot;
    const struct native_stack *native;
    const struct vm_landmarks *landmarks;
    const struct section_header *section; /* NULL if there is none */
    const struct vm_frames *frames;       /* within it */

    /* Generated code runs in the loop's own native frame, and not in one under it. */
    bool jit_replaces_loop;
    bool collects, awaits_gil, holds_gil;

    /* Fills in a frame with VM_ABSENT, but for its flags. Returns 0 or -ENOMEM. May be NULL. */
    int (*read_absent)(void *context, const struct vm_frame *frame, struct vm_found *out);
    void *context;
};

/* As the `merge` hook. */
int vm_merge(struct vm *vm, const struct vm_input *input, struct merged_stack *out);
