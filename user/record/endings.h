/* Tells from a waker's kernel stack whether the running thread had any part in the wake-up. */
#pragma once

#include "base/causes.h"
#include "symbols/kernel.h"

/*
 * ENDING_THREAD, or the kind of interrupt, or ENDING_UNKNOWN if the frames have no names. They are
 * innermost first. Sets `depth` to how many of them are serving an interrupt.
 */
enum wait_ending ending_of(const struct kernel_frame *frames, size_t count, size_t *depth);
