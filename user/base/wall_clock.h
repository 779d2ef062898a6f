/* Notices when the date jumps against the monotonic clock: it was set, or the machine slept. */
#pragma once

#include <stdint.h>

struct wall_clock {
    int64_t ahead_ns; /* of monotonic_ns() */
};

struct wall_clock wall_clock_read(void);

/* How far it has jumped since it was read, or last jumped. Jumps add up until they reach 0.1 s. */
int64_t wall_clock_jump_ns(struct wall_clock *clock);
