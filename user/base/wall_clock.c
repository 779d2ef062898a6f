#include "base/wall_clock.h"

#include "base/clock.h"

#include <stdlib.h>

#define SMALLEST_JUMP_NS (100 * NS_PER_MS)

struct wall_clock wall_clock_read(void)
{
    for (;;) {
        int64_t before_ns = monotonic_ns(), unix_ns = clock_ns(CLOCK_REALTIME);

        /* Being preempted between the two would pass for a jump. */
        if (monotonic_ns() - before_ns < NS_PER_MS)
            return (struct wall_clock){unix_ns - before_ns};
    }
}

int64_t wall_clock_jump_ns(struct wall_clock *clock)
{
    int64_t jump_ns = wall_clock_read().ahead_ns - clock->ahead_ns;

    if (llabs(jump_ns) < SMALLEST_JUMP_NS)
        return 0;
    clock->ahead_ns += jump_ns;
    return jump_ns;
}
