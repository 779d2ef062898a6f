/* The few functions of a virtual machine's binary that say what its other frames are doing. */
#pragma once

#include "runtimes/candidate.h"
#include "unwind/unwind.h"

enum vm_role {
    VM_ROLE_FOREIGN, /* in another file */
    VM_ROLE_INNER,   /* the machine's own workings, which are left out */
    VM_ROLE_LOOP,    /* the evaluation loop */
    VM_ROLE_COLLECTOR,
    VM_ROLE_SHOWN, /* it is kept, for an activity to find */
};

/* A symbol matches if it starts with the name, so that the compiler's endings don't matter. */
struct vm_landmark {
    const char *name;
    enum vm_role role;
    bool is_prefix; /* otherwise, only such an ending may follow */
};

struct vm_range {
    uint64_t start, end;
    enum vm_role role;
};

/* array_free() frees `ranges`. */
struct vm_landmarks {
    uint32_t binary_id;
    uint64_t low, high; /* its code */
    ARRAY(struct vm_range) ranges;
};

/* Fills a zeroed one, from a list that ends with a zeroed item. Returns 0 or -ENOMEM. */
int vm_landmarks_find(struct vm_landmarks *landmarks, const struct candidate *candidate,
                      const struct vm_landmark *list);

enum vm_role vm_role_of(const struct vm_landmarks *landmarks, const struct native_frame *frame);
