/* Finds who holds the lock that a thread is waiting for, where the lock itself says. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "process/memory.h"
#include "wait_object.h"

#include <stdint.h>

/* The C library's locks that note their owner. */
enum lock_kind {
    LOCK_OTHER,
    LOCK_MUTEX,
    LOCK_READ_WRITE,
};

/* The kind that a function of the C library waits for. */
enum lock_kind lock_kind_of(const char *function);

/* The owner's id, in its own PID namespace; or 0. `memory` is reading the waiter's process. */
uint32_t futex_owner(struct memory *memory, const struct wait_object *futex, enum lock_kind kind);

/* Which process's file lock is in the way of each that waits. */
struct blocked_lock {
    uint64_t inode;
    uint32_t waiter, holder;
};

typedef ARRAY(struct blocked_lock) blocked_locks;

/* Fills an empty list from /proc/locks. Returns 0 or -ENOMEM. */
int blocked_locks_read(blocked_locks *locks);

/* The holder's pid, or 0. */
uint32_t file_lock_owner(const blocked_locks *locks, uint32_t pid, const struct wait_object *file);
