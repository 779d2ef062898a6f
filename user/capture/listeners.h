/* Finds out how the kernel treats several listeners to mmap events. */
#pragma once

#include <stdbool.h>

/*
 * Whether a listener can ask for build-ids without harm. Some kernels then mark other listeners'
 * records as holding one too, which spoils a `perf record`. The first call tries it on the calling
 * thread, and needs the right to open perf events; without that, the answer is no.
 */
bool listeners_are_kept_apart(void);
