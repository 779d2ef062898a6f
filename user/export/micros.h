/* Rounds a series of times to whole microseconds, so that their sum is still right. */
#pragma once

#include "base/clock.h"
#include "base/origin.h"

/* *carry_ns starts at 0, and holds what rounding has left over so far. */
static inline int64_t micros_take(int64_t *carry_ns, int64_t ns)
{
    int64_t micros = (*carry_ns + ns + NS_PER_US / 2) / NS_PER_US;

    *carry_ns += ns - micros * NS_PER_US;
    return micros;
}

/* The same for a time; a count or a size stays as it is. */
static inline int64_t weight_take(enum weight_unit unit, int64_t *carry_ns, int64_t weight)
{
    return unit == UNIT_NS ? micros_take(carry_ns, weight) : weight;
}
