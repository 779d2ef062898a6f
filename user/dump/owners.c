#include "dump/owners.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>

/* In glibc, from the word that is waited on, or for a read-write lock from the first of two. */
#define MUTEX_OWNER 8
#define READ_WRITE_OWNER 16

enum lock_kind lock_kind_of(const char *function)
{
    return strstr(function, "pthread_rwlock_") ? LOCK_READ_WRITE
           : strstr(function, "pthread_mutex_") || strstr(function, "mtx_") == function
               ? LOCK_MUTEX
               : LOCK_OTHER;
}

uint32_t futex_owner(struct memory *memory, const struct wait_object *futex, enum lock_kind kind)
{
    uint32_t command = futex->operation & FUTEX_CMD_MASK;
    uint64_t address = futex->number;

    /* The kernel has the same rule for every lock that lends its priority. */
    if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
        return memory_number(memory, address, sizeof(uint32_t)) & FUTEX_TID_MASK;
    if (kind == LOCK_OTHER)
        return 0;
    return memory_number(
        memory, kind == LOCK_MUTEX ? address + MUTEX_OWNER : (address & ~7ULL) + READ_WRITE_OWNER,
        sizeof(uint32_t));
}

/* "7: POSIX ADVISORY WRITE 1234 08:01:5678 0 EOF". Those in its way follow, with "->" after "7:".
 */
int blocked_locks_read(blocked_locks *locks)
{
    CLEANUP(fclose_p) FILE *file = fopen("/proc/locks", "re");
    uint32_t holder = 0;
    char line[256];

    while (file && fgets(line, sizeof(line), file)) {
        const char *mode = strstr(line, "WRITE ") ?: strstr(line, "READ ");
        const char *inode = strrchr(line, ':');
        long pid = mode ? strtol(strchr(mode, ' '), NULL, 10) : 0;

        /* A lock of an open file, and not of a process, has -1. */
        if (!strstr(line, "->"))
            holder = (uint32_t)MAX(pid, 0);
        else if (inode &&
                 array_add(locks, (struct blocked_lock){strtoull(inode + 1, NULL, 10),
                                                        (uint32_t)MAX(pid, 0), holder}) < 0)
            return -ENOMEM;
    }
    return 0;
}

uint32_t file_lock_owner(const blocked_locks *locks, uint32_t pid, const struct wait_object *file)
{
    array_each (lock, locks)
        if (lock->waiter == pid && lock->inode == file->number)
            return lock->holder;
    return 0;
}
