#include "diff/noise.h"

#include "base/clock.h"

#include <math.h>

#define FALSE_ALARM_RATE 0.01
/* How much a measured sleep is taken to differ from run to run. */
#define SLEEP_JITTER_NS (5 * NS_PER_MS)
/* A change below this share of the recording's length is never significant. */
#define LEAST_SHARE 0.01
/* Chance may add or take away a whole wait, but of a long one only this share of the recording. */
#define WAIT_CHANCE_SHARE 0.03
/* With fewer waits in either run, their spread can't be judged. */
#define FEWEST_FOR_SPREAD 5

double noise_of_sample(const struct profile *profile, const struct profile_sample *sample)
{
    /* It may stand for many. */
    if (is_imported(&profile->origin))
        return (double)sample->weight_ns * (double)MIN(sample->weight_ns, profile->tick);

    /*
     * Whether a sample is taken at all is chance, so it may be off by its whole weight. So may a
     * wait for a disk or a CPU, although it was measured: the next run need not have it.
     */
    bool repeatable = sample->measured && sample->state == STATE_SLEEP;
    double ns = (double)(repeatable ? MIN(sample->weight_ns, SLEEP_JITTER_NS) : sample->weight_ns);

    return ns * ns;
}

bool noise_is_irregular(const struct profile_sample *sample)
{
    return sample->measured && sample->state == STATE_SLEEP && sample->wait_class != WAIT_TIMER;
}

void noise_add_wait(const struct diff *diff, struct noise_waits *waits, enum diff_side side,
                    double ns)
{
    double most = WAIT_CHANCE_SHARE * (double)diff->profiles[side]->duration_ns;
    double capped = MIN(ns, most) * diff->scale[side];

    waits->count[side]++;
    waits->ns[side] += ns;
    waits->squares[side] += ns * ns;
    waits->capped_squares += capped * capped;
}

/* Waits that are alike within each run, and as many in both, show that they don't come by chance.
 */
double noise_of_waits(const struct diff *diff, const struct noise_waits *waits)
{
    const double *count = waits->count, *ns = waits->ns, *scale = diff->scale;

    if (MIN(count[BEFORE], count[AFTER]) < FEWEST_FOR_SPREAD)
        return waits->capped_squares;

    double mean = (ns[BEFORE] + ns[AFTER]) / (count[BEFORE] + count[AFTER]);
    double by_count = mean * (count[AFTER] * scale[AFTER] - count[BEFORE] * scale[BEFORE]);
    double variance = by_count * by_count;
    for (int side = 0; side < SIDE_COUNT; side++) {
        double spread = MAX(0, waits->squares[side] - ns[side] * ns[side] / count[side]);

        variance += spread * count[side] / (count[side] - 1) * scale[side] * scale[side];
    }
    return MIN(variance, waits->capped_squares);
}

static double least_change_ns(const struct diff *diff, enum diff_kind kind)
{
    double length = (double)diff->profiles[BEFORE]->duration_ns;

    /* A mostly idle program's CPU time can change by far less than its length, and matter. */
    if (is_imported(&diff->profiles[BEFORE]->origin))
        length = diff_ledger_ns(diff, BEFORE, DIFF_CPU);
    else if (kind == DIFF_CPU)
        length = MIN(length, diff_ledger_ns(diff, BEFORE, DIFF_CPU));
    return MAX(1, LEAST_SHARE * length);
}

bool noise_could_be_passed(const struct diff *diff, const struct diff_time *time,
                           enum diff_kind kind)
{
    return kind != DIFF_QUEUED &&
           MAX(time->ns[BEFORE], time->ns[AFTER]) > least_change_ns(diff, kind);
}

/* Bonferroni's bound, on both tails of the normal distribution. */
double noise_deviations(size_t comparisons)
{
    double chance = FALSE_ALARM_RATE / (double)MAX(comparisons, 1), low = 0, high = 10;

    while (high - low > 1e-4) {
        double middle = (low + high) / 2;

        *(erfc(middle / M_SQRT2) > chance ? &low : &high) = middle;
    }
    return high;
}

/*
 * A wait for another thread grows when that thread has to queue for a CPU: in proportion to how
 * much the threads were slowed, and for each waiter by no more than all the added queueing.
 */
static double load_allowance_ns(const struct diff *diff, const struct diff_time *time)
{
    double queued[SIDE_COUNT], runnable = 1;

    for (int side = 0; side < SIDE_COUNT; side++) {
        queued[side] = diff_ledger_ns(diff, side, DIFF_QUEUED);
        runnable = MAX(runnable, queued[side] + diff_ledger_ns(diff, side, DIFF_CPU));
    }
    double added = queued[AFTER] - queued[BEFORE];
    if (added * diff_change(time) <= 0)
        return 0;
    double waited = MIN(time->dependent_ns, MAX(time->ns[BEFORE], time->ns[AFTER]));
    double waiters = MAX(1, waited / (double)MAX(1, diff->profiles[BEFORE]->duration_ns));
    return fabs(added) * MIN(waiters, waited / runnable);
}

double noise_ns(const struct diff *diff, const struct diff_time *time, enum diff_kind kind)
{
    double chance = diff->deviations * sqrt(time->variance);
    double drift = diff->options.threshold / 100 * (time->ns[BEFORE] + time->ns[AFTER]) / 2;
    double foreign = time->foreign_ns * diff_change(time) > 0 ? fabs(time->foreign_ns) : 0;

    return MAX(least_change_ns(diff, kind),
               hypot(chance, drift) + load_allowance_ns(diff, time) + foreign);
}

bool noise_is_passed(const struct diff *diff, const struct diff_time *time, enum diff_kind kind)
{
    return kind != DIFF_QUEUED && fabs(diff_change(time)) > noise_ns(diff, time, kind);
}
