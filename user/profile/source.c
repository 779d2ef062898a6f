#include "profile/source.h"

#include "profile/frames.h"
#include "profile/ledger.h"
#include "profile/loader.h"
#include "profile/loss_review.h"
#include "profile/remarks.h"
#include "profile/stacks.h"
#include "profile/threads.h"
#include "profile/tree.h"

#include <errno.h>
#include <string.h>

struct source *source_new(struct profile *profile)
{
    struct source *source = calloc(1, sizeof(*source));
    struct source_stack empty = {.root = PROFILE_NONE, .traits.quality = STACK_COMPLETE};

    if (!source || array_add(&source->stacks, empty) < 0) {
        free(source);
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
    map_free(&source->placed);
    free(source);
}

static struct source_stack *stack_of(struct source *source, uint32_t id)
{
    if (id < source->stacks.len && source->stacks.items[id].traits.quality != STACK_MISSING)
        return &source->stacks.items[id];
    source->cursor.bad_rows++;
    return &source->lost;
}

static bool mode_keeps(enum view_mode mode, const struct sample_row *row)
{
    switch (mode) {
    case MODE_CPU:
        return row->state == STATE_CPU;
    case MODE_OFF_CPU:
        return row->state != STATE_CPU;
    case MODE_GIL:
        return row->flags & SAMPLE_HOLDS_GIL;
    default:
        return true;
    }
}

/* Sets the sample's time and weight to what lies in the window. Returns whether anything does. */
static bool clip(const struct source *source, const struct source_thread *thread,
                 const struct sample_row *row, struct profile_sample *sample)
{
    int64_t start = row->time_ns, end = row->time_ns + row->weight_ns;

    if (sample->measured) {
        start = MAX(start, MAX(source->from_ns, thread->counted_until_ns));
        end = MIN(end, source->to_ns);
    } else if (start < source->from_ns || start >= source->to_ns) {
        return false;
    }
    sample->time_ns = start + source->offset_ns;
    sample->weight_ns = end - start;
    return start < end;
}

static int add_waker(struct source *source, const struct sample_row *row,
                     struct profile_sample *sample)
{
    struct profile *profile = source->profile;
    const struct source_stack *stack = stack_of(source, row->waker);

    if (stack == &source->lost || row->state == STATE_CPU)
        return 0;
    struct source_function *first =
        &source->functions.items[source->stacks.items[stack->first].function];
    if (first->frame == PROFILE_NONE)
        first->frame = frame_of_function(profile, first, 0);
    if (first->frame == PROFILE_NONE)
        return -ENOMEM;
    if (profile->frames.items[first->frame].kind != FRAME_WAKER) {
        source->cursor.bad_rows++;
        return 0;
    }
    sample->waker = first->frame;
    if (row->waker_thread < source->threads.len)
        sample->waker_thread = source->threads.items[row->waker_thread].index - 1;
    if (profile->view.wakers)
        sample->node = tree_place_waker(source, sample->node, row->waker);
    return sample->node == PROFILE_NONE ? -ENOMEM : 0;
}

static int count_quality(struct profile *profile, struct source_stack *stack,
                         const struct profile_sample *sample)
{
    struct profile_quality *quality = &profile->quality;
    int64_t ns = sample->weight_ns;

    stack->ns[cpu_side_of(sample->state)] += ns;
    quality->complete_samples += stack->traits.quality == STACK_COMPLETE;
    quality->truncated_samples += stack->traits.quality == STACK_TRUNCATED;
    profile->loader->lost_rows += stack->traits.quality == STACK_LOST;
    if (!sample->measured)
        profile->loader->variance[sample->state] += (double)ns * (double)ns;
    return coverage_add(&profile->loader->coverage, profile, &stack->traits, sample);
}

static int count_sample(struct profile *profile, const struct profile_sample *sample, bool ran)
{
    struct profile_thread *thread = &profile->threads.items[sample->thread];
    struct profile_node *node = &profile->nodes.items[sample->node];
    int64_t ns = sample->weight_ns;

    profile->loader->sampled_ns += ns;
    node->self_ns += ns;
    node->idle_ns += ran ? 0 : ns;
    bool mixed = node->self_samples++ && node->wait_class != sample->wait_class;
    node->wait_class = mixed ? WAIT_NONE : sample->wait_class;
    thread->sampled_ns[sample->state] += ns;
    thread->wait_ns[sample->wait_class] += ns;
    for (uint32_t left = sample->activities; left; left &= left - 1)
        thread->activity_ns[__builtin_ctz(left)] += ns;
    if (!profile->view.timeline)
        return 0;

    struct thread_extra *extra = &profile->loader->extras.items[sample->thread];
    profile->loader->out_of_order |= sample->time_ns < extra->last_sample_ns;
    extra->last_sample_ns = sample->time_ns;
    return array_add(&profile->samples, *sample);
}

static int take_sample(void *context, const struct sample_row *row)
{
    struct source *source = context;
    struct profile *profile = source->profile;
    struct profile_loader *loader = profile->loader;
    struct source_thread *thread = source_thread(source, row->thread);
    struct profile_sample sample = {.waker = PROFILE_NONE,
                                    .waker_thread = PROFILE_NONE,
                                    .state = (uint8_t)row->state,
                                    .measured = row->flags & SAMPLE_MEASURED};

    if (thread && sample.measured && thread->cuts[0])
        source_note_wait(source, thread, row);
    if (loader->probing)
        return 0;
    if (source->renamed)
        source_judge_stacks(source);

    struct source_stack *stack = stack_of(source, row->stack);
    loader->rows_anywhere++;
    if (stack->traits.quality == STACK_LOST)
        loader->lost_anywhere_ns += (double)row->weight_ns;
    if (!thread || !mode_keeps(profile->view.mode, row) || source_hides(source, thread) ||
        !clip(source, thread, row, &sample))
        return 0;
    if (sample.weight_ns > TOTAL_TIME_MAX - loader->sampled_ns) {
        loader->overflowed_rows++;
        return 0;
    }
    sample.thread = thread->index - 1;
    sample.wait_class = (uint8_t)wait_class_of(stack->wait, stack->traits.runtimes, row->state);
    sample.activities = activities_of(loader->activities, &stack->marks, thread->rules, row->state);
    sample.node = tree_place(source, thread,
                             stack == &source->lost ? stack : &source->stacks.items[stack->shown],
                             row->state);
    if (sample.node == PROFILE_NONE || (row->waker && add_waker(source, row, &sample) < 0) ||
        count_quality(profile, stack, &sample) < 0)
        return -ENOMEM;
    return count_sample(profile, &sample, thread->ran || !sample.measured);
}

static int take_ongoing(void *context, const struct ongoing_row *row)
{
    struct source *source = context;
    struct source_thread *thread = source_thread(source, row->thread);
    struct sample_row sample = {
        .thread = row->thread,
        .state = row->state,
        .time_ns = row->wait_ns,
        .weight_ns = source->info.duration_ns - row->wait_ns,
        .flags = row->flags | SAMPLE_MEASURED,
        .stack = row->stack,
    };

    if (!thread)
        return 0;
    if (source_take_ongoing_ledger(source, row) < 0 ||
        (sample.weight_ns > 0 && take_sample(source, &sample) < 0))
        return -ENOMEM;
    thread->counted_until_ns = source->info.duration_ns;
    return 0;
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
    if (info->frequency_hz != profile->frequency_hz &&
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
        .ledger = source_take_ledger,
        .ongoing = take_ongoing,
    };
    int result = take_info(source, store_reader_info(reader));

    if (!loader->probing) {
        visitor.loss = take_loss;
        visitor.note = take_note;
        visitor.module = source_take_module;
        visitor.function = source_take_function;
        visitor.stack = source_take_stack;
    }
    if (!loader->probing || source->from_ns > 0 || source->to_ns < source->info.duration_ns)
        visitor.sample = take_sample;
    if (result == 0)
        result = store_read(reader, &source->cursor, &visitor, source);
    if (result == 0)
        result = source_settle_cuts(source);
    if (result < 0 || loader->probing)
        return result;
    loader->bad_rows += source->cursor.bad_rows;
    loader->cut_short |= source->cursor.cut_short;
    source_weigh_frames(source);
    return 0;
}
