#include "diff/comparison.h"

enum diff_kind diff_kind_of(enum thread_state state)
{
    return state == STATE_CPU ? DIFF_CPU : state == STATE_RUNQUEUE ? DIFF_QUEUED : DIFF_BLOCKED;
}

const char *diff_kind_name(enum diff_kind kind)
{
    return kind == DIFF_CPU ? "on-CPU" : kind == DIFF_BLOCKED ? "off-CPU" : "runqueue";
}

double diff_ledger_ns(const struct diff *diff, enum diff_side side, enum diff_kind kind)
{
    double ns = 0;

    for (int state = 0; state < STATE_COUNT; state++)
        if (diff_kind_of(state) == kind)
            ns += (double)diff->profiles[side]->ledger_ns[state];
    return ns * diff->scale[side];
}
