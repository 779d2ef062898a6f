/* Orders the frames of a thread that is in several interpreters at once. */
#pragma once

#include "python/records.h"

#include <stddef.h>
#include <stdint.h>

/*
 * BPF sends one thread state's frames after another's, but the calls may nest in any order, and go
 * back and forth. This sorts them by their calls' places on the C stack, whose pointer is `sp`.
 * `cut_at` is 0, or the stack's `reached` if it is truncated: what lies beyond is dropped. Returns
 * the new depth.
 */
size_t python_runs_sort(struct python_frame *frames, size_t depth, uint64_t sp, uint64_t cut_at);
