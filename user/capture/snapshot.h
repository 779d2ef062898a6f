/* A thread's stacks at one moment, as they leave the kernel. It borrows all that it points to. */
#pragma once

#include "registers.h"
#include "section.h"
#include "wait_object.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SNAPSHOT_PAGE_SIZE 4096
#define SNAPSHOT_STACKS 3

/* Whole pages of user memory. */
struct stack_copy {
    uint64_t address;
    uint64_t size;
    const uint8_t *bytes;
    const uint8_t *unread; /* a byte a page, set where the copy failed; NULL if none did */
};

enum user_context {
    USER_NONE, /* a kernel thread, or a task in the middle of exec or exit */
    USER_64BIT,
    USER_32BIT,
};

struct snapshot {
    int64_t taken_ns; /* CLOCK_MONOTONIC */
    uint32_t pid, tid;

    const uint64_t *kernel; /* innermost first */
    size_t kernel_depth;

    enum user_context user;
    bool in_syscall; /* the program counter is just past a system call instruction */
    uint64_t regs[DWREG_COUNT];
    /*
     * [0] runs from the red zone under the stack pointer to the stack's top. The others are the
     * tops of stacks that the thread has left for now, as for a signal's handler; or empty.
     */
    struct stack_copy stacks[SNAPSHOT_STACKS];

    const struct wait_object *object; /* what a blocked thread is waiting on, or NULL */

    const void *sections; /* what runtimes' walkers wrote, each from a section_header on */
    size_t sections_size;
};

/* Reads `size` bytes, a page at most, of the copied stack; false if they weren't copied. */
static inline bool snapshot_read(const struct snapshot *snapshot, uint64_t address, void *out,
                                 size_t size)
{
    for (int i = 0; i < SNAPSHOT_STACKS; i++) {
        const struct stack_copy *copy = &snapshot->stacks[i];
        uint64_t offset = address - copy->address;

        if (offset >= copy->size || size > copy->size - offset)
            continue;
        if (copy->unread && (copy->unread[offset / SNAPSHOT_PAGE_SIZE] ||
                             copy->unread[(offset + size - 1) / SNAPSHOT_PAGE_SIZE]))
            return false;
        memcpy(out, copy->bytes + offset, size);
        return true;
    }
    return false;
}

/* The section with this tag, from its header on; NULL if there is none of `least_size` or more. */
static inline const void *snapshot_section(const struct snapshot *snapshot, unsigned tag,
                                           size_t least_size)
{
    const struct section_header *header = snapshot->sections;

    for (size_t left = snapshot->sections_size; left >= sizeof(*header);) {
        if (!header->size || header->size > left || header->size % SECTION_ALIGNMENT)
            break;
        if (header->tag == tag)
            return header->size >= least_size ? header : NULL;
        left -= header->size;
        header += header->size / sizeof(*header);
    }
    return NULL;
}

/* A word of the copied stack, or 0. */
static inline uint64_t snapshot_word(const struct snapshot *snapshot, uint64_t address)
{
    uint64_t word = 0;

    snapshot_read(snapshot, address, &word, sizeof(word));
    return word;
}
