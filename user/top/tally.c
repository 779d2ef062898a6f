#include "top/tally.h"

#include <errno.h>
#include <string.h>

struct wait_key {
    uint32_t thread, state;
};

struct unended_wait {
    struct thread_stack stack;
    int64_t from_ns, to_ns;
};

static struct period empty_period(void)
{
    return (struct period){.threads = MAP_OF(uint32_t, struct thread_times),
                           .stacks = MAP_OF(struct thread_stack, int64_t)};
}

static void period_free(struct period *period)
{
    map_free(&period->threads);
    map_free(&period->stacks);
    *period = empty_period();
}

int tally_init(struct tally *tally, const char *path, const struct view *view, struct error *error)
{
    struct view wide = *view;

    /* Keys change these at any time, so they are applied when the tables are made. */
    wide.mode = view->mode == MODE_GIL ? MODE_GIL : MODE_WALL;
    wide.by = BY_NONE;
    wide.hide_idle = wide.no_kernel = false;
    wide.timeline = true;
    *tally = (struct tally){.latest = empty_period(),
                            .whole = empty_period(),
                            .unended = MAP_OF(struct wait_key, struct unended_wait)};
    return profile_follow(path, &wide, &tally->profile, error);
}

void tally_free(struct tally *tally)
{
    profile_free(TAKE(tally->profile));
    free(TAKE(tally->sites));
    period_free(&tally->latest);
    period_free(&tally->whole);
    map_free(&tally->unended);
}

static int add_to_stack(struct period *period, struct thread_stack key, int64_t ns)
{
    int64_t *sum = ns ? map_put(&period->stacks, &key, NULL) : NULL;

    if (sum && !(*sum += ns))
        map_remove(&period->stacks, &key);
    return ns && !sum ? -ENOMEM : 0;
}

static struct thread_stack key_of(const struct profile_sample *sample,
                                  const struct profile_link *link)
{
    return (struct thread_stack){sample->thread, sample->node, sample->object,
                                 link ? link->cause : PROFILE_NONE,
                                 link ? link->function : PROFILE_NONE};
}

static int add_to_stacks(struct period *period, const struct profile *profile,
                         const struct profile_sample *sample, int64_t ns)
{
    const struct profile_link *link = profile_chain(profile, sample);
    int64_t explained_ns = link ? (int64_t)((double)ns * link->share) : 0;

    return add_to_stack(period, key_of(sample, link), explained_ns)
               ?: add_to_stack(period, key_of(sample, NULL), ns - explained_ns);
}

static int add_time(struct period *period, const struct profile *profile,
                    const struct profile_sample *sample, int64_t ns)
{
    if (ns <= 0)
        return 0;

    struct thread_times *times = map_put(&period->threads, &sample->thread, NULL);
    if (!times || add_to_stacks(period, profile, sample, ns) < 0)
        return -ENOMEM;
    /* Tasks have no ledger but their samples. */
    times->ledger_ns[sample->state] += profile->view.tasks ? ns : 0;
    times->sampled_wait_ns += sample->state == STATE_CPU ? 0 : ns;
    for (uint32_t left = sample->activities; left; left &= left - 1)
        times->activity_ns[__builtin_ctz(left)] += ns;
    return 0;
}

static int64_t time_before(const struct profile_sample *sample, int64_t from_ns)
{
    return sample->measured ? MAX(0, MIN(sample->weight_ns, from_ns - sample->time_ns)) : 0;
}

/*
 * A wait's stack can come a refresh after the wait began. Its part before `from_ns` then stands in
 * for the thread's newest wait, which has no stack yet, and counts only as far as that one lasts.
 */
static int add_samples(struct period *period, const struct profile *profile, int64_t from_ns)
{
    array_each (sample, &profile->samples)
        if (add_time(period, profile, sample, sample->weight_ns - time_before(sample, from_ns)) < 0)
            return -ENOMEM;
    array_each (sample, &profile->samples) {
        int64_t early_ns = time_before(sample, from_ns);
        const struct thread_times *times =
            early_ns ? map_get(&period->threads, &sample->thread) : NULL;
        int64_t room_ns = times ? off_cpu_ns(times->ledger_ns) - times->sampled_wait_ns : 0;

        if (add_time(period, profile, sample, MIN(early_ns, room_ns)) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int period_add(struct period *period, const struct profile *profile)
{
    period->duration_ns += profile->end_ns - profile->start_ns;
    period->complete_ns += profile->quality.complete_ns;
    period->truncated_ns += profile->quality.truncated_ns;
    period->lost_ns += profile->quality.lost_ns;
    array_each (slice, &profile->slices) {
        struct thread_times *times = map_put(&period->threads, &slice->thread, NULL);
        if (!times)
            return -ENOMEM;
        for (int state = 0; state < STATE_COUNT; state++)
            times->ledger_ns[state] += slice->ns[state];
    }
    return add_samples(period, profile, profile->end_ns - period->duration_ns);
}

/* Once a wait has ended, the time that was counted meanwhile moves to its cause. */
static int revise_waits(struct tally *tally)
{
    const struct profile *profile = tally->profile;

    array_each (sample, &profile->revisions) {
        struct wait_key key = {sample->thread, sample->state};
        struct unended_wait *wait = map_get(&tally->unended, &key);
        int64_t end_ns = wait ? MIN(sample->time_ns + sample->weight_ns, wait->to_ns) : 0;
        int64_t ns = wait ? end_ns - MAX(sample->time_ns, wait->from_ns) : 0;

        if (ns <= 0)
            continue;
        if (add_to_stack(&tally->whole, wait->stack, -ns) < 0 ||
            add_to_stacks(&tally->whole, profile, sample, ns) < 0)
            return -ENOMEM;
        wait->from_ns = end_ns;
        if (wait->from_ns == wait->to_ns)
            map_remove(&tally->unended, &key);
    }
    return 0;
}

static int note_unended_waits(struct tally *tally)
{
    array_each (sample, &tally->profile->samples) {
        if (!sample->ongoing)
            continue;

        struct thread_stack stack = key_of(sample, profile_chain(tally->profile, sample));
        struct unended_wait *wait =
            map_put(&tally->unended, &(struct wait_key){sample->thread, sample->state}, NULL);
        if (!wait)
            return -ENOMEM;
        if (wait->to_ns != sample->time_ns || memcmp(&wait->stack, &stack, sizeof(stack)) != 0)
            *wait = (struct unended_wait){stack, .from_ns = sample->time_ns};
        wait->to_ns = sample->time_ns + sample->weight_ns;
    }
    return 0;
}

int tally_advance(struct tally *tally, struct error *error)
{
    int result = profile_advance(tally->profile, PROFILE_REPLACE, error);

    if (result < 0)
        return result;
    bool moved = tally->profile->end_ns > tally->profile->start_ns;
    if (moved)
        period_free(&tally->latest);
    free(tally->sites);
    tally->sites = profile_sites(tally->profile);
    if (!tally->sites || period_add(&tally->latest, tally->profile) < 0 ||
        period_add(&tally->whole, tally->profile) < 0 || revise_waits(tally) < 0 ||
        note_unended_waits(tally) < 0)
        return error_set(error, ENOMEM, "out of memory");
    return moved;
}
