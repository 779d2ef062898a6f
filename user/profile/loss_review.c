#include "profile/loss_review.h"

#include "profile/loader.h"
#include "profile/remarks.h"
#include "profile/words.h"
#include "store/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Less than either is lost in the sampling error. */
#define LEAST_PERCENT 1
#define LEAST_COUNT 10

enum loss_scale {
    UNBOUNDED, /* a single one may stand for any amount of time */
    OF_SAMPLES,
    OF_SWITCHES,
    OF_TASKS, /* as OF_SAMPLES, but no thread's time is the worse for it */
};

/* A recording has the words for several. A loss that isn't listed is UNBOUNDED. */
static const struct loss_kind {
    const char *name;
    enum loss_scale scale;
    bool loses_time; /* to [lost] */
    const char *one;
} kinds[] = {
    {LOSS_SAMPLES, OF_SAMPLES, true,
     "sample was lost because dwell fell behind; its time is under [lost]. Lower -F, or raise "
     "--buffer-size"},
    {"ledgers", UNBOUNDED, false,
     "thread ended while the buffer was full, and the totals lack its time since dwell last read "
     "it. Raise --buffer-size"},
    {"threads", UNBOUNDED, false,
     "new thread was missed, or found late, because the kernel had no room for its ledger"},
    {"switches", OF_SWITCHES, true,
     "context switch was hidden from dwell, leaving one stretch of time in the wrong state, or one "
     "wait under [lost]"},
    {"wakeups", OF_SWITCHES, false,
     "wake-up was hidden from dwell, leaving one wait in the run queue counted as blocked"},
    {"wakers", OF_SAMPLES, false,
     "wait lacks its waker, because the buffer was full or the wake-up passed unseen"},
    {"kernel_frames", OF_SAMPLES, false,
     "kernel stack was deeper than 127 frames, and lacks the outermost"},
    {LOSS_TASKS, OF_TASKS, false,
     "reading of a task was dropped, because the task kept changing or was of an unknown kind"},
    {"mappings", UNBOUNDED, false,
     "notice of an exec or mmap was lost, so some frames may lack names"},
    {"cpus", UNBOUNDED, false, "CPU came online, and had no on-CPU samples for up to a second"},
};

int quality_add_loss(struct profile *profile, const struct loss_row *row)
{
    struct profile_loader *loader = profile->loader;
    struct profile_loss loss = {.name = strtab_intern(&loader->texts, row->name),
                                .meaning = strtab_intern(&loader->texts, row->meaning)};
    uint32_t *index = map_put(&loader->losses, (const void *)&loss.name, NULL);

    if (!loss.name || !loss.meaning || !index ||
        (!*index && array_add(&profile->quality.losses, loss) < 0))
        return -ENOMEM;
    if (!*index)
        *index = (uint32_t)profile->quality.losses.len;
    int64_t *count = &profile->quality.losses.items[*index - 1].count;
    *count = MIN(*count + row->count, STORE_TIME_MAX);
    return 0;
}

/* A row of lost time stands for many samples, so the view gets its share of their count. */
void losses_count_samples(struct profile *profile)
{
    struct profile_quality *quality = &profile->quality;
    double anywhere = profile->loader->lost_anywhere_ns;
    double share = anywhere > 0 ? MIN(1, (double)quality->lost_ns / anywhere) : 1;

    quality->lost_samples = profile->loader->lost_rows;
    array_each (loss, &quality->losses)
        if (strcmp(loss->name, LOSS_SAMPLES) == 0)
            quality->lost_samples =
                MAX(quality->lost_samples, llround((double)loss->count * share));
    quality->samples =
        quality->complete_samples + quality->truncated_samples + quality->lost_samples;
}

static struct loss_kind kind_of(const struct profile_loss *loss)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i].name, loss->name) == 0)
            return kinds[i];
    for (size_t i = 0; runtime_table[i]; i++) {
        const struct language *language = runtime_table[i]->language;

        for (int fault = 0; language && fault < FAULT_COUNT; fault++)
            if (strcmp(language->losses[fault].name, loss->name) == 0)
                return (struct loss_kind){loss->name, OF_SAMPLES, false,
                                          language->losses[fault].one};
    }
    return (struct loss_kind){.scale = UNBOUNDED};
}

static bool is_much(int64_t part, int64_t whole)
{
    return 100 * (double)part >= LEAST_PERCENT * (double)whole;
}

static bool much_time_is_lost(const struct profile *profile)
{
    for (int side = 0; side < SIDES_OF_CPU; side++) {
        const struct stack_coverage *all = &profile->quality.sides[side];

        if (all->lost_ns && is_much(all->lost_ns, all->ns))
            return true;
    }
    return false;
}

static bool matters(const struct profile *profile, const struct profile_loss *loss)
{
    enum loss_scale scale = kind_of(loss).scale;
    int64_t whole = scale == OF_SWITCHES ? profile->switches : profile->loader->rows_anywhere;

    if (scale == OF_TASKS && !profile->view.tasks)
        return false;
    if (kind_of(loss).loses_time && much_time_is_lost(profile))
        return true;
    return scale == UNBOUNDED || (loss->count >= LEAST_COUNT && is_much(loss->count, whole));
}

void losses_review(struct review *review)
{
    struct profile *profile = review->profile;
    bool warned_of_samples = false;

    array_each (loss, &profile->quality.losses) {
        const char *meaning = *loss->meaning ? loss->meaning : loss->name;
        const char *one = kind_of(loss).one;
        bool warning = loss->count && matters(profile, loss);

        loss->warning = NULL;
        if (!loss->count)
            continue;
        if (loss->count > 1)
            remark(review, warning, "%" PRId64 " %s", loss->count, meaning);
        else
            remark(review, warning, one ? "1 %s" : "once, %s", one ? one : meaning);
        if (warning && !review->failed)
            loss->warning = profile->quality.remarks.items[profile->quality.remarks.len - 1].text;
        warned_of_samples |= warning && strcmp(loss->name, LOSS_SAMPLES) == 0;
    }
    if (profile->quality.lost_ns)
        remark(review, much_time_is_lost(profile) && !warned_of_samples,
               "%s (%s of the time) has no stack, and is under " MARKER_LOST,
               time_words(profile->quality.lost_ns).text,
               share_words((double)profile->quality.lost_ns, (double)profile->loader->sampled_ns)
                   .text);
}
