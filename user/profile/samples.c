#include "profile/samples.h"

#include "profile/critical.h"
#include "profile/explain.h"
#include "profile/frames.h"
#include "profile/ledger.h"
#include "profile/loader.h"
#include "profile/stacks.h"
#include "profile/stalls.h"
#include "profile/tasks.h"
#include "profile/threads.h"
#include "profile/tree.h"

#include <errno.h>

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
                     struct profile_sample *sample, bool never_ran)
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
    if (!profile->view.wakers || profile->view.causes)
        return 0;

    struct tally_key key = {sample->node, TALLY_WAKER, never_ran, {0}};
    key.by[0] = sample->node = tree_place_waker(source, sample->node, row->waker);
    return sample->node == PROFILE_NONE
               ? -ENOMEM
               : tally_time(&profile->loader->tallies, key, sample->weight_ns);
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

static void classify(struct profile_node *node, enum wait_class wait_class)
{
    node->wait_class = node->has_class && node->wait_class != wait_class ? WAIT_NONE : wait_class;
    node->has_class = true;
}

static int count_sample(struct profile *profile, const struct profile_sample *sample, bool ran)
{
    struct profile_thread *thread = &profile->threads.items[sample->thread];
    struct profile_node *node = &profile->nodes.items[sample->node];
    int64_t ns = sample->weight_ns;

    profile->loader->sampled_ns += ns;
    node->self_ns += ns;
    node->idle_ns += ran ? 0 : ns;
    node->self_samples += !sample->continues;
    classify(node, sample->wait_class);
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

static int count_pieces(struct profile *profile, const struct explainer *explainer,
                        struct profile_sample sample, bool ran)
{
    array_each (piece, &explainer->pieces) {
        sample.node = piece->node;
        sample.weight_ns = piece->ns;
        if (count_sample(profile, &sample, ran) < 0)
            return -ENOMEM;
        sample.time_ns += piece->ns;
        sample.continues = true;
    }
    return 0;
}

/* With view.tasks. The sample has its time, its weight and its wait's class. */
static int count_task(struct source *source, struct source_task *task, struct source_stack *stack,
                      struct profile_sample *sample)
{
    struct profile *profile = source->profile;

    if (sample->weight_ns > TOTAL_TIME_MAX - profile->loader->sampled_ns) {
        profile->loader->overflowed_rows++;
        return 0;
    }
    sample->thread = task->lane.index - 1;
    sample->labels = task->labels;
    sample->activities =
        activities_of(profile->loader->activities, &stack->marks, 0, sample->state);
    sample->node = tree_place_task(source, task, stack, sample->state, sample->wait_class);
    if (sample->node == PROFILE_NONE || count_quality(profile, stack, sample) < 0)
        return -ENOMEM;
    task_count(profile, sample);
    return count_sample(profile, sample, true);
}

/* Its time is taken to be spread evenly over its span. */
int source_take_census(void *context, const struct census_row *row)
{
    struct source *source = context;
    struct source_task *task = source_task(source, row->task);
    int64_t from = MAX(row->time_ns, source->from_ns);
    int64_t span = MIN(row->time_ns + row->span_ns, source->to_ns) - from;
    int64_t parts = census_parts(row);
    int result = 0;

    source->profile->loader->rows_anywhere += parts;
    if (!task || !task->lane.kept || span <= 0 ||
        !mode_keeps(source->profile->view.mode, &(struct sample_row){.state = row->state}))
        return 0;

    struct source_stack *stack = stack_of(source, row->stack);
    int64_t weight = (int64_t)((__int128)row->weight_ns * span / row->span_ns);
    for (int64_t i = 0; i < parts && result == 0; i++) {
        struct profile_sample sample = {
            .time_ns = source->offset_ns + from + span / parts * i + span / parts / 2,
            .weight_ns = (weight + i) / parts,
            .waker = PROFILE_NONE,
            .waker_thread = PROFILE_NONE,
            .object = PROFILE_NONE,
            .ended_by = PROFILE_NONE,
            .state = (uint8_t)row->state,
            .wait_class = (uint8_t)task_wait_class(row),
        };
        result = sample.weight_ns ? count_task(source, task, stack, &sample) : 0;
    }
    return result;
}

static bool is_shown(struct source *source, const struct sample_row *row)
{
    struct source_thread *thread = &source->threads.items[row->thread];

    return thread->kept && mode_keeps(source->profile->view.mode, row) &&
           !source_hides(source, thread);
}

static struct profile_sample sample_of(const struct sample_row *row,
                                       const struct source_stack *stack)
{
    return (struct profile_sample){
        .waker = PROFILE_NONE,
        .waker_thread = PROFILE_NONE,
        .object = PROFILE_NONE,
        .ended_by = PROFILE_NONE,
        .state = (uint8_t)row->state,
        .wait_class = (uint8_t)wait_class_of(stack->wait, stack->traits.runtimes, row->state),
        .measured = row->flags & SAMPLE_MEASURED};
}

/* With an explainer, `row` is the history's event of that index, or a part of it. */
static int count_row(struct source *source, const struct sample_row *row,
                     struct source_stack *stack, struct explainer *explainer, uint32_t index)
{
    struct profile *profile = source->profile;
    struct profile_loader *loader = profile->loader;
    struct source_thread *thread = &source->threads.items[row->thread];
    struct profile_sample sample = sample_of(row, stack);

    if (!is_shown(source, row) || !clip(source, thread, row, &sample))
        return 0;
    if (sample.weight_ns > TOTAL_TIME_MAX - loader->sampled_ns) {
        loader->overflowed_rows++;
        return 0;
    }

    struct source_task *task = source_task_of(source, row->flags);
    if (profile->view.tasks) {
        sample.state = (uint8_t)task_state_on_thread(row->state);
        return task && task->lane.kept ? count_task(source, task, stack, &sample) : 0;
    }

    /* No thread on a critical path is idle: the end waited for it. */
    bool ran = thread->ran || !sample.measured || profile->view.critical_path;
    bool explained = explainer && row->state != STATE_CPU;
    sample.ongoing = explained && source->history->events.items[index].ongoing;
    sample.thread = thread->index - 1;
    sample.labels = task ? task->labels : 0;
    sample.activities = activities_of(loader->activities, &stack->marks, thread->rules, row->state);
    sample.node = tree_place(source, thread,
                             stack == &source->lost ? stack : &source->stacks.items[stack->shown],
                             row->state);
    if (sample.node == PROFILE_NONE || count_quality(profile, stack, &sample) < 0 ||
        stalls_note(source, row, &sample) < 0)
        return -ENOMEM;
    /* Its time may all go to the nodes under it. */
    classify(&profile->nodes.items[sample.node], sample.wait_class);
    if ((explained && explain_wait(explainer, source, index, &sample, !ran) < 0) ||
        (row->waker && add_waker(source, row, &sample, !ran) < 0))
        return -ENOMEM;
    return explained && profile->view.causes ? count_pieces(profile, explainer, sample, ran)
                                             : count_sample(profile, &sample, ran);
}

/* Explains the part of a wait that was counted before it had ended. */
static int revise_wait(struct source *source, struct explainer *explainer, uint32_t index)
{
    struct profile *profile = source->profile;
    const struct event *event = &source->history->events.items[index];
    const struct sample_row *row = &event->row;
    struct source_thread *thread = &source->threads.items[row->thread];
    struct source_stack *stack = &source->stacks.items[row->stack];
    int64_t counted_ns = MIN(row->weight_ns, thread->counted_until_ns - row->time_ns);

    if (counted_ns <= 0 || !profile->view.timeline || profile->view.tasks || event->ongoing ||
        !event_is_measured(event) || row->state == STATE_CPU || !is_shown(source, row))
        return 0;

    struct profile_sample sample = sample_of(row, stack);
    sample.time_ns = row->time_ns + source->offset_ns;
    sample.weight_ns = counted_ns;
    sample.thread = thread->index - 1;
    sample.node = tree_place(source, thread, &source->stacks.items[stack->shown], row->state);
    if (sample.node == PROFILE_NONE || explain_wait(explainer, source, index, &sample, false) < 0 ||
        (row->waker && add_waker(source, row, &sample, false) < 0))
        return -ENOMEM;
    if (!profile->view.causes)
        return array_add(&profile->revisions, sample);
    array_each (piece, &explainer->pieces) {
        sample.node = piece->node;
        sample.weight_ns = piece->ns;
        if (array_add(&profile->revisions, sample) < 0)
            return -ENOMEM;
        sample.time_ns += piece->ns;
    }
    return 0;
}

/* A stack of one marker, which no recording has a row for. Returns its id, or 0 without memory. */
static uint32_t make_stack(struct source *source, const char *marker)
{
    struct function_row function = {.id = (uint32_t)MAX(source->functions.len, 1),
                                    .kind = FUNCTION_MARKER,
                                    .name = marker,
                                    .file = "",
                                    .language = "",
                                    .signature = "",
                                    .unit = ""};
    struct stack_row stack = {.id = (uint32_t)source->stacks.len, .function = function.id};

    return source_take_function(source, &function) < 0 || source_take_stack(source, &stack) < 0
               ? 0
               : stack.id;
}

static int take_row(struct source *source, const struct sample_row *row, bool ongoing)
{
    struct profile_loader *loader = source->profile->loader;
    struct source_thread *thread = source_thread(source, row->thread);

    if (thread && (row->flags & SAMPLE_MEASURED) && thread->cuts[0])
        source_note_wait(source, thread, row);
    if (loader->probing)
        return 0;
    if (source->renamed)
        source_judge_stacks(source);

    struct source_stack *stack = stack_of(source, row->stack);
    loader->rows_anywhere++;
    if (stack->traits.quality == STACK_LOST)
        loader->lost_anywhere_ns += (double)row->weight_ns;
    if (row->thread >= source->threads.len || !source->threads.items[row->thread].known)
        return 0;
    if (source->history && stack != &source->lost)
        return history_add(source->history, row, ongoing);
    if (!source->profile->view.critical_path && count_row(source, row, stack, NULL, 0) < 0)
        return -ENOMEM;
    if (ongoing)
        source->threads.items[row->thread].counted_until_ns = source->info.duration_ns;
    return 0;
}

int source_take_sample(void *context, const struct sample_row *row)
{
    return take_row(context, row, false);
}

int source_take_ongoing(void *context, const struct ongoing_row *row)
{
    struct source *source = context;
    struct sample_row sample = {
        .thread = row->thread,
        .state = row->state,
        .time_ns = row->wait_ns,
        .weight_ns = source->info.duration_ns - row->wait_ns,
        .flags = row->flags | SAMPLE_MEASURED,
        .stack = row->stack,
        .cause = row->cause,
    };

    if (!source->profile->view.tasks && source_thread(source, row->thread) &&
        source_take_ongoing_ledger(source, row) < 0)
        return -ENOMEM;
    return sample.weight_ns > 0 ? take_row(source, &sample, true) : 0;
}

/* The path's pieces stand in for the ledger too, so that all totals are its length. */
static int count_critical_path(struct source *source, struct explainer *explainer)
{
    CLEANUP(critical_path_free) struct critical_path path = {0};
    uint32_t unsampled = make_stack(source, PROFILE_UNSAMPLED);

    if (!unsampled || critical_path_find(source, &path) < 0)
        return -ENOMEM;
    for (size_t i = path.pieces.len; i-- > 0;) {
        const struct path_piece *piece = &path.pieces.items[i];
        struct sample_row row = {.thread = piece->thread, .stack = unsampled};
        struct ledger_row slice = {.thread = piece->thread, .start_ns = piece->time_ns};

        if (piece->event != NO_EVENT)
            row = source->history->events.items[piece->event].row;
        row.time_ns = piece->time_ns;
        row.weight_ns = slice.ns[row.state] = piece->weight_ns;
        if (!(row.flags & SAMPLE_MEASURED))
            slice.start_ns = MAX(
                source->from_ns,
                MIN(slice.start_ns, source->threads.items[row.thread].ended_ns - row.weight_ns));
        if (source_count_slice(source, &source->threads.items[row.thread], &slice) < 0 ||
            count_row(source, &row, &source->stacks.items[row.stack], explainer, piece->event) < 0)
            return -ENOMEM;
    }
    return 0;
}

int source_count_history(struct source *source)
{
    CLEANUP(explainer_free) struct explainer explainer = {0};
    struct history *history = source->history;

    if (source->renamed)
        source_judge_stacks(source);
    if (history_index(source) < 0 || explainer_start(&explainer, source) < 0)
        return -ENOMEM;
    if (source->profile->view.critical_path)
        return count_critical_path(source, &explainer);
    for (size_t i = history->counted; i < history->events.len; i++) {
        const struct sample_row *row = &history->events.items[i].row;

        if (revise_wait(source, &explainer, (uint32_t)i) < 0 ||
            count_row(source, row, &source->stacks.items[row->stack], &explainer, (uint32_t)i) < 0)
            return -ENOMEM;
        if (history->events.items[i].ongoing)
            source->threads.items[row->thread].counted_until_ns = source->info.duration_ns;
    }
    history_age(history, source->info.duration_ns);
    return 0;
}
