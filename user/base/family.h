/* What dwell uses of the machine, together with the processes that work for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Starts or stops counting a process as part of dwell. base/child.h does so for its own. */
void child_count(pid_t pid, bool counted);
void child_count_sharer(pid_t pid, bool counted); /* one whose memory is dwell's own */

/* The CPU time of any process, until it is reaped; otherwise 0. */
int64_t process_cpu_ns(pid_t pid);

/* Of dwell with its children. The time includes those that have ended. */
int64_t own_cpu_ns(void);
int64_t own_resident_bytes(void);
