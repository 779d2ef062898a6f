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
    const struct profile *profile = diff->profiles[side];
    const int64_t *times = is_imported(&profile->origin)
                               ? profile->nodes.items[PROFILE_ROOT].total_ns
                               : profile->ledger_ns;
    double ns = 0;

    for (int state = 0; state < STATE_COUNT; state++)
        if (diff_kind_of(state) == kind)
            ns += (double)times[state];
    return ns * diff->scale[side];
}

double diff_length(const struct diff *diff, enum diff_side side)
{
    const struct profile *profile = diff->profiles[side];
    bool are_timed = origin_holds(&diff->profiles[BEFORE]->origin, HOLDS_ORDER) &&
                     origin_holds(&diff->profiles[AFTER]->origin, HOLDS_ORDER);

    return (double)(are_timed ? profile->duration_ns
                              : wall_ns(profile->nodes.items[PROFILE_ROOT].total_ns));
}

int diff_interest(const struct diff *diff, uint32_t frame)
{
    enum frame_kind kind = diff->frames.items[frame].kind;
    int of_kind = kind == FRAME_SCRIPT ? 4 : kind == FRAME_NATIVE ? 2 : 0;

    return of_kind + (of_kind && !diff->frames.items[frame].in_library);
}

const char *diff_measure(const struct diff *diff, enum diff_kind kind)
{
    const struct origin *origin = &diff->profiles[BEFORE]->origin;

    return is_imported(origin) ? origin->measure : diff_kind_name(kind);
}
