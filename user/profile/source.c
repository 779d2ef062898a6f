#include "profile/source.h"

#include "profile/cause_frames.h"
#include "profile/ledger.h"
#include "profile/loader.h"
#include "profile/loss_review.h"
#include "profile/remarks.h"
#include "profile/samples.h"
#include "profile/stacks.h"
#include "profile/stalls.h"
#include "profile/tasks.h"
#include "profile/threads.h"

#include <errno.h>
#include <string.h>

struct source *source_new(struct profile *profile)
{
    struct source *source = calloc(1, sizeof(*source));
    struct source_stack empty = {.root = PROFILE_NONE, .traits.quality = STACK_COMPLETE};
    struct source_cause none = {.object = "", .outsider = ""};
    const struct view *view = &profile->view;
    bool explains = !view->stacks_only || view->causes || view->critical_path;

    if (!source || array_add(&source->stacks, empty) < 0 || array_add(&source->causes, none) < 0 ||
        (explains && !profile->view.tasks &&
         !(source->history = calloc(1, sizeof(*source->history))))) {
        source_free(source);
        return NULL;
    }
    source->profile = profile;
    source->to_ns = INT64_MAX;
    source->placed = MAP_OF(uint64_t, uint32_t);
    source->lost = empty;
    source->lost.traits.quality = STACK_LOST;
    return source;
}

void source_free(struct source *source)
{
    if (!source)
        return;
    array_free(&source->processes);
    array_free(&source->threads);
    array_free(&source->modules);
    array_free(&source->functions);
    array_free(&source->stacks);
    array_free(&source->cuts);
    array_free(&source->tasks);
    array_free(&source->runs);
    array_free(&source->callbacks);
    array_free(&source->causes);
    history_free(source->history);
    map_free(&source->placed);
    free(source);
}

static int take_loss(void *context, const struct loss_row *row)
{
    return quality_add_loss(((struct source *)context)->profile, row);
}

static int take_note(void *context, const char *text)
{
    return quality_add_note(((struct source *)context)->profile, true, "%s", text);
}

static int take_info(struct source *source, const struct store_info *info)
{
    struct profile *profile = source->profile;
    struct profile_loader *loader = profile->loader;

    source->info = *info;
    profile->host = source->host = strtab_intern(&loader->texts, info->host);
    bool mixed = profile->recordings && strcmp(profile->target, info->target) != 0;
    profile->target = strtab_intern(&loader->texts, mixed ? "several targets" : info->target);
    profile->kernel = strtab_intern(&loader->texts, info->kernel);
    if (!profile->host || !profile->target || !profile->kernel)
        return -ENOMEM;
    if (loader->probing)
        return 0;
    if (!profile->recordings++)
        profile->frequency_hz = info->frequency_hz;
    if (info->thinned &&
        quality_add_note(profile, false,
                         "the monitor has thinned older history, which has fewer samples and "
                         "longer ledger slices; totals are not biased") < 0)
        return -ENOMEM;
    loader->has_thinned |= info->thinned > 0;
    if (info->frequency_hz != profile->frequency_hz && !loader->has_thinned &&
        quality_add_note(profile, false, "the recordings differ in -F; the lowest is shown") < 0)
        return -ENOMEM;
    profile->frequency_hz = MIN(profile->frequency_hz, info->frequency_hz);
    profile->cpus = info->cpus;
    profile->paused_ns = MIN(profile->paused_ns + info->paused_ns, TOTAL_TIME_MAX);
    profile->own_cpu_ns = MIN(profile->own_cpu_ns + info->own_cpu_ns, TOTAL_TIME_MAX);
    profile->bpf_cpu_ns = MIN(profile->bpf_cpu_ns + info->bpf_cpu_ns, TOTAL_TIME_MAX);
    profile->has_wakers |= info->wakers != 0;
    profile->quality.unfinished |= !info->finished;
    loader->may_lack_end |= !info->finished && source->to_ns > info->duration_ns - ONGOING_AFTER_NS;
    profile->tick = loader->widest_tick_ns = MAX(loader->widest_tick_ns, info->widest_tick_ns);
    return 0;
}

int source_read(struct source *source, struct store_reader *reader)
{
    struct profile_loader *loader = source->profile->loader;
    struct store_visitor visitor = {
        .process = source_take_process,
        .thread = source_take_thread,
        .ledger = source->profile->view.tasks ? NULL : source_take_ledger,
        .ongoing = source_take_ongoing,
    };
    int result = take_info(source, store_reader_info(reader));

    if (!loader->probing) {
        visitor.loss = take_loss;
        visitor.note = take_note;
        visitor.module = source_take_module;
        visitor.function = source_take_function;
        visitor.stack = source_take_stack;
        visitor.task = source_take_task;
        visitor.census = source->profile->view.tasks ? source_take_census : NULL;
        visitor.cause = source->history ? source_take_cause : NULL;
    }
    if (!loader->probing || source->from_ns > 0 || source->to_ns < source->info.duration_ns)
        visitor.sample = source_take_sample;
    if (result == 0)
        result = store_read(reader, &source->cursor, &visitor, source);
    if (result == 0 && source->history && !loader->probing)
        result = source_count_history(source);
    if (result == 0)
        result = source_settle_cuts(source) ?: stalls_settle(source);
    if (result < 0 || loader->probing)
        return result;
    loader->bad_rows += source->cursor.bad_rows;
    loader->cut_short |= source->cursor.cut_short;
    source_weigh_frames(source);
    return 0;
}
