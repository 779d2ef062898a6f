/* What a recording holds if it was made from another profiler's file. Recordings store these. */
#pragma once

#include <stdbool.h>

/* Of samples' weights, which are called nanoseconds everywhere even so. */
enum weight_unit {
    UNIT_NS = 0,
    UNIT_COUNT = 1,
    UNIT_BYTES = 2,
};

/* None has a ledger, threads' states or a date. */
enum origin_holds {
    HOLDS_THREADS = 1 << 0,
    HOLDS_ORDER = 1 << 1, /* samples have their times */
    HOLDS_PATHS = 1 << 2, /* otherwise a stack is one function, whose row has its calls and total */
    HOLDS_ALL = HOLDS_THREADS | HOLDS_ORDER | HOLDS_PATHS,
};

/* All zeroes for dwell's own recordings. */
struct origin {
    char format[32];
    char measure[64]; /* "cpu", "cycles", "counts" */
    enum weight_unit unit;
    unsigned holds;
};

static inline bool is_imported(const struct origin *origin)
{
    return origin->format[0];
}

static inline bool origin_holds(const struct origin *origin, enum origin_holds what)
{
    return !is_imported(origin) || origin->holds & what;
}

/* As pprof spells it. */
static inline const char *unit_name(enum weight_unit unit)
{
    return unit == UNIT_NS ? "nanoseconds" : unit == UNIT_BYTES ? "bytes" : "count";
}
