#include "profile/quality.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/coverage_review.h"
#include "profile/loader.h"
#include "profile/loss_review.h"
#include "profile/remarks.h"
#include "profile/words.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

static double off_cpu_variance(const struct profile *profile)
{
    const double *variance = profile->loader->variance;

    return variance[STATE_RUNQUEUE] + variance[STATE_SLEEP] + variance[STATE_UNINTERRUPTIBLE];
}

/* A count of n ticks has a standard deviation of at most the root of n. */
static void review_precision(struct review *review)
{
    const struct profile *profile = review->profile;
    const double *variance = profile->loader->variance;
    int64_t round_ns = NS_PER_US;

    if (!profile->frequency_hz || variance[STATE_CPU] + off_cpu_variance(profile) <= 0)
        return;
    double tick = (double)NS_PER_S / (double)profile->frequency_hz;
    while ((double)round_ns < 3 * tick)
        round_ns *= 10;
    double percent = 100 / sqrt((double)round_ns / tick);
    remark(review, false, "sampling error: about %.0f%% of %s, %.0f%% of %s, none in long waits",
           percent, time_words(round_ns).text, percent / sqrt(10), time_words(10 * round_ns).text);
}

/* A reading's weight depends on how many tasks there were, so the error is given for shares. */
static void review_task_precision(struct review *review)
{
    const struct profile_loader *loader = review->profile->loader;
    double error = sqrt(loader->variance[STATE_CPU] + off_cpu_variance(review->profile)) /
                   (double)loader->sampled_ns;

    remark(
        review, false,
        "all task time is sampled; the error is about %s of a tenth of it, and %s of a hundredth",
        share_words(error * sqrt(10), 1).text, share_words(error * 10, 1).text);
}

/* Sampling error is at most the root of the summed squares of the statistical weights. */
static void compare_with_ledger(struct review *review)
{
    const struct profile *profile = review->profile;
    const double *variance = profile->loader->variance;
    const int64_t *sampled = profile->nodes.items[PROFILE_ROOT].total_ns;
    enum view_mode mode = profile->view.mode;
    double tick = (double)NS_PER_S / (double)MAX(profile->frequency_hz, 1);
    const struct {
        const char *name;
        bool shown;
        double sampled, exact, variance;
    } sides[] = {
        {"on-CPU", mode == MODE_WALL || mode == MODE_CPU, (double)sampled[STATE_CPU],
         (double)profile->ledger_ns[STATE_CPU], variance[STATE_CPU]},
        {"off-CPU", mode == MODE_WALL || mode == MODE_OFF_CPU, (double)off_cpu_ns(sampled),
         (double)off_cpu_ns(profile->ledger_ns), off_cpu_variance(profile)},
    };
    struct sentence text = {.used = 0};
    bool far = false;

    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        double gap = fabs(sides[i].sampled - sides[i].exact);
        if (!sides[i].shown || sides[i].exact <= 0)
            continue;
        sentence_add(&text, text.used ? ", %s of the %s" : "%s of the exact %s time",
                     share_words(sides[i].sampled, sides[i].exact).text, sides[i].name);
        far |= gap > 0.1 * sides[i].exact && gap > 5 * sqrt(sides[i].variance + gap * tick);
    }
    if (text.used)
        remark(review, far, "samples add up to %s%s", text.text,
               far ? "; that is further off than chance explains" : "");
}

static void review_causes(struct review *review)
{
    const struct profile *profile = review->profile;
    const struct profile_quality *quality = &profile->quality;
    double waited = (double)quality->waited_ns;
    struct sentence text = {.used = 0};

    if (!quality->waited_ns)
        return;
    if (!profile->has_causes && (profile->view.causes || profile->view.critical_path))
        remark(review, true, "the recording is from before dwell recorded causes; record again");
    if (!profile->has_causes)
        return;
    sentence_add(&text, "causes: unknown for %s of the waiting",
                 share_words((double)quality->unknown_cause_ns, waited).text);
    if (quality->estimated_cause_ns)
        sentence_add(&text, ", estimated for %s",
                     share_words((double)quality->estimated_cause_ns, waited).text);
    if (quality->unended_ns)
        sentence_add(&text, "; %s had not ended",
                     share_words((double)quality->unended_ns, waited).text);
    remark(review, false, "%s", text.text);
}

static void review_damage(struct review *review)
{
    const struct profile_loader *loader = review->profile->loader;

    if (loader->cut_short)
        remark(review, true, "the recording is damaged or cut short; this is what could be read");
    if (loader->bad_rows)
        remark(review, true, "the recording is damaged: %" PRId64 " row%s had impossible values",
               loader->bad_rows, plural(loader->bad_rows));
    if (loader->overflowed_rows)
        remark(review, true,
               "%" PRId64 " %s left out, as the total passed 146 years; narrow the view",
               loader->overflowed_rows, loader->overflowed_rows == 1 ? "row was" : "rows were");
    array_each (note, &loader->notes_in_order)
        remark(review, note->warning, "%s", note->text);
}

static void review_recording(struct review *review)
{
    const struct profile *profile = review->profile;
    int64_t gaps = profile->end_ns - profile->start_ns - profile->duration_ns;
    int64_t tick = NS_PER_S / MAX(profile->frequency_hz, 1);

    if (profile->loader->widest_tick_ns > tick + tick / 2)
        remark(review, false,
               "to bound the cost, short waits or deep stacks were sampled as seldom as every %s, "
               "not every %s, so their error is larger",
               time_words(profile->loader->widest_tick_ns).text, time_words(tick).text);
    if (profile->quality.ledger_estimated)
        remark(review, false,
               "the window cuts ledger slices (1 s each, unless thinned), so times by state are "
               "estimated");
    if (gaps > 0)
        remark(review, false, "%s between the recordings is in no total", time_words(gaps).text);
    if (profile->paused_ns)
        remark(review, false, "%s of paused time is in no total",
               time_words(profile->paused_ns).text);
    if (profile->loader->may_lack_end && !profile->loader->followed)
        remark(review, true,
               "the recording is unfinished: dwell is still writing it, or was killed; up to 2 s "
               "may be missing, or 6 s if thousands of threads were busy");
}

static bool has_id(const struct profile *profile, uint32_t id, bool is_pid)
{
    array_each (thread, &profile->threads)
        if (id == (is_pid ? profile->processes.items[thread->process].pid : thread->tid))
            return true;
    return false;
}

static void review_view(struct review *review)
{
    const struct profile *profile = review->profile;
    const struct view *view = &profile->view;

    if (profile->loader->followed)
        return;
    if (view->tasks && !profile->threads.len)
        remark(review, true,
               profile->has_tasks
                   ? "no task matches the view"
                   : "the recording holds no tasks, only threads; leave out --tasks");
    else if (!profile->loader->has_script && view->language)
        remark(review, true, "the recording holds no %s frames",
               runtime_first(runtimes_of_language(view->language))->language->name);
    else if (!profile->loader->has_script && (view->code != CODE_ALL || view->mode == MODE_GIL))
        remark(review, true,
               "the recording holds no interpreter's frames, only native and kernel ones");
    else if (!profile->threads.len)
        remark(review, true, "the recording holds no threads");
    else if (!profile->loader->sampled_ns && view->mode != MODE_WALL)
        remark(review, true, "no sample matches --mode %s", view_mode_name(view->mode));
    if (view->wakers && !profile->has_wakers)
        remark(review, true, "the recording holds no wakers; make it with 'dwell record --wakers'");
    for (size_t i = 0; i < view->pid_count; i++)
        if (!has_id(profile, view->pids[i], true))
            remark(review, true, "nothing matches pid %u", view->pids[i]);
    for (size_t i = 0; i < view->tid_count; i++)
        if (!has_id(profile, view->tids[i], false))
            remark(review, true, "nothing matches tid %u", view->tids[i]);
}

static void review_import(struct review *review)
{
    const struct profile *profile = review->profile;
    const struct origin *origin = &profile->origin;

    remark(review, false, "this is from %s, so it has no exact ledger%s and no threads' states",
           origin->format, origin_holds(origin, HOLDS_ORDER) ? "" : ", no time order");
    if (!origin_holds(origin, HOLDS_PATHS))
        remark(review, false, "it has no call paths either: each stack is one function's own time");
    if (!profile->loader->sampled_ns)
        remark(review, true, "the file holds no samples");
    else if (!profile->loader->has_script && profile->view.code != CODE_ALL)
        remark(review, true,
               "the file doesn't say which frames are a language's, so none is shown");
    review_damage(review);
}

int quality_review(struct profile *profile)
{
    struct review review = {.profile = profile};

    profile->quality.remarks.len = 0;
    strtab_free(&profile->loader->remarks);
    coverage_add_up(profile);
    losses_count_samples(profile);
    if (is_imported(&profile->origin)) {
        review_import(&review);
        return review.failed ? -ENOMEM : 0;
    }
    if (profile->loader->sampled_ns) {
        coverage_review(&review);
        (profile->view.tasks ? review_task_precision : review_precision)(&review);
    } else {
        remark(&review, false, "there are no samples; record for longer, or raise -F");
    }
    if (!profile->view.critical_path && !profile->view.tasks)
        compare_with_ledger(&review);
    review_causes(&review);
    review_recording(&review);
    losses_review(&review);
    review_damage(&review);
    review_view(&review);
    return review.failed ? -ENOMEM : 0;
}
