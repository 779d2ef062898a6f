#include "profile/explain.h"

#include "profile/cause_frames.h"
#include "profile/loader.h"
#include "profile/tree.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* Beyond one for each wait, so that the work grows only with the number of samples. */
#define SPARE_MOMENTS 200000
#define MOMENTS_PER_TICK 8
#define MAX_CANDIDATES 8

/* One of the causes that a wait has had so far. */
struct chain_candidate {
    uint32_t cause[3];
    int64_t ns;
    struct blame blame;
};

/* The wait that is being explained. */
struct explanation {
    struct source *source;
    const struct event *event;
    struct profile_sample *sample;
    struct tally_key key;
    struct chain_candidate candidates[MAX_CANDIDATES];
    size_t candidate_count;
};

static bool may_have_several_causes(const struct event *event)
{
    return event_is_measured(event) &&
           (event->ending == ENDING_THREAD || event->ending == ENDING_ALARM || event->for_gil ||
            event->queue);
}

int explainer_start(struct explainer *explainer, struct source *source)
{
    const struct history *history = source->history;
    double roots = 1;

    for (size_t i = history->counted; i < history->events.len; i++)
        if (may_have_several_causes(&history->events.items[i]))
            roots +=
                sqrt((double)history->events.items[i].row.weight_ns / (double)history->tick_ns);
    explainer->density = SPARE_MOMENTS / roots;
    return pools_fill(&explainer->pools, source);
}

void explainer_free(struct explainer *explainer)
{
    pools_free(&explainer->pools);
    array_free(&explainer->pieces);
}

static bool is_unknown(const struct blame_step *step)
{
    return step->ending == ENDING_UNKNOWN ||
           (step->ending == ENDING_THREAD && step->doing == NO_EVENT);
}

static uint32_t place_blame(struct source *source, uint32_t node, const struct blame *blame)
{
    struct profile *profile = source->profile;
    const struct event *events = source->history->events.items;

    for (const struct blame_step *step = blame->steps; step < blame->steps + blame->count; step++) {
        if (has_object(source, &events[step->wait]))
            node = tree_place_frame(profile, node, object_frame(source, &events[step->wait]));
        node = tree_place_frame(profile, node, step_frame(source, step));
        if (step->doing != NO_EVENT)
            node = tree_place_holder(source, node, events[step->doing].row.stack,
                                     events[step->doing].row.state);
        else if (step->ending == ENDING_THREAD)
            node = tree_place_frame(profile, node, ending_frame(profile, ENDING_UNKNOWN));
    }
    return node;
}

static int add_piece(struct explainer *explainer, uint32_t node, int64_t ns)
{
    struct wait_piece *last =
        explainer->pieces.len ? &explainer->pieces.items[explainer->pieces.len - 1] : NULL;

    if (node == PROFILE_NONE)
        return -ENOMEM;
    if (!last || last->node != node)
        return array_add(&explainer->pieces, (struct wait_piece){node, ns});
    last->ns += ns;
    return 0;
}

/* A chain in short: who came first, and the last thread whose code is known, with that code. */
static int sum_up(struct source *source, const struct blame *blame, uint32_t cause[3])
{
    const struct event *events = source->history->events.items;
    const struct blame_step *last = blame->steps;

    /* What kept a holder off the CPU matters less than what it was trying to do. */
    while (last + 1 < blame->steps + blame->count && last[1].doing != NO_EVENT &&
           event_is_blocked(&events[last[1].wait]))
        last++;
    cause[0] = step_frame(source, blame->steps);
    cause[1] = last == blame->steps ? cause[0] : step_frame(source, last);
    cause[2] =
        last->doing == NO_EVENT ? PROFILE_NONE : own_frame(source, events[last->doing].row.stack);
    return cause[0] == PROFILE_NONE || cause[1] == PROFILE_NONE ||
                   (cause[2] == PROFILE_NONE && last->doing != NO_EVENT)
               ? -ENOMEM
               : 0;
}

static int tally_candidate(struct explanation *wait, const struct chain_candidate *candidate)
{
    struct tally_key key = wait->key;

    key.kind = TALLY_CAUSE;
    memcpy(key.by, candidate->cause, sizeof(key.by));
    return tally_time(&wait->source->profile->loader->tallies, key, candidate->ns);
}

/* With too many causes, the lightest makes room. */
static int add_candidate(struct explanation *wait, const struct blame *blame, int64_t ns)
{
    struct chain_candidate *place = wait->candidates;
    uint32_t cause[3];

    if (sum_up(wait->source, blame, cause) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < wait->candidate_count; i++) {
        if (memcmp(wait->candidates[i].cause, cause, sizeof(cause)) == 0) {
            wait->candidates[i].ns += ns;
            return 0;
        }
        place = wait->candidates[i].ns < place->ns ? &wait->candidates[i] : place;
    }
    if (wait->candidate_count < MAX_CANDIDATES)
        place = &wait->candidates[wait->candidate_count++];
    else if (tally_candidate(wait, place) < 0)
        return -ENOMEM;
    memcpy(place->cause, cause, sizeof(cause));
    place->ns = ns;
    place->blame.count = blame->count;
    memcpy(place->blame.steps, blame->steps, blame->count * sizeof(*blame->steps));
    return 0;
}

static int take_blame(struct explainer *explainer, struct explanation *wait,
                      const struct blame *blame, int64_t ns)
{
    struct profile *profile = wait->source->profile;
    struct profile_quality *quality = &profile->quality;
    const struct blame_step *last = &blame->steps[blame->count - 1];

    quality->waited_ns += ns;
    quality->unknown_cause_ns += is_unknown(last) ? ns : 0;
    quality->estimated_cause_ns += last->estimated && !is_unknown(last) ? ns : 0;
    quality->unended_ns += last->ending == ENDING_UNFINISHED ? ns : 0;
    if (profile->view.causes &&
        add_piece(explainer, place_blame(wait->source, wait->key.node, blame), ns) < 0)
        return -ENOMEM;
    return profile->view.stacks_only ? 0 : add_candidate(wait, blame, ns);
}

/* One moment, at random, in each of several equal parts; fewer where a cause is known to last. */
static int follow_moments(struct explainer *explainer, struct explanation *wait, uint32_t index)
{
    struct source *source = wait->source;
    int64_t start = wait->sample->time_ns - source->offset_ns, length = wait->sample->weight_ns;
    struct blame blame;

    if (!wait->sample->measured) {
        blame_moment(source, &explainer->pools, index, event_moment_ns(wait->event), &blame);
        return take_blame(explainer, wait, &blame, length);
    }

    double ticks = (double)length / (double)source->history->tick_ns;
    double parts = may_have_several_causes(wait->event)
                       ? MIN(explainer->density * sqrt(ticks), MOMENTS_PER_TICK * ticks)
                       : 1;
    int64_t step = parts < 2 ? length : length / (int64_t)parts + 1;
    for (int64_t at = start, end = start + length, next; at < end; at = next) {
        int64_t part = MIN(step, end - at);

        blame_moment(source, &explainer->pools, index,
                     at + (int64_t)(scatter((uint64_t)at + index) * (double)part), &blame);
        next = blame.until_ns >= end ? end : at + MAX(part, (blame.until_ns - at) / step * step);
        if (take_blame(explainer, wait, &blame, next - at) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int add_links(struct explanation *wait, const struct chain_candidate *chain)
{
    struct source *source = wait->source;
    struct profile *profile = source->profile;
    const struct event *events = source->history->events.items;
    struct profile_link *links = array_extend(&profile->links, chain->blame.count);

    if (!links || profile->links.len > UINT32_MAX)
        return -ENOMEM;
    wait->sample->first_link = (uint32_t)(links - profile->links.items);
    wait->sample->links = (uint8_t)chain->blame.count;
    for (size_t i = 0; i < chain->blame.count; i++) {
        const struct blame_step *step = &chain->blame.steps[i];
        const struct event *doing = step->doing == NO_EVENT ? NULL : &events[step->doing];
        bool named = has_object(source, &events[step->wait]);

        links[i] = (struct profile_link){
            .start_ns = step->start_ns + source->offset_ns,
            .end_ns = MAX(step->start_ns, step->end_ns) + source->offset_ns,
            .object = named ? object_frame(source, &events[step->wait]) : PROFILE_NONE,
            .cause = step_frame(source, step),
            .thread = step->ending == ENDING_THREAD ? source->threads.items[step->thread].index - 1
                                                    : PROFILE_NONE,
            .function = doing ? own_frame(source, doing->row.stack) : PROFILE_NONE,
            .share = (float)((double)chain->ns / (double)wait->sample->weight_ns),
            .state = doing ? (uint8_t)doing->row.state : 0,
            .estimated = step->estimated,
        };
        if (links[i].cause == PROFILE_NONE || (named && links[i].object == PROFILE_NONE) ||
            (doing && links[i].function == PROFILE_NONE))
            return -ENOMEM;
    }
    return 0;
}

static int tally_longest(struct explanation *wait, const struct chain_candidate *chain)
{
    struct source *source = wait->source;
    const struct source_thread *thread = &source->threads.items[wait->event->row.thread];
    const struct source_process *process = &source->processes.items[thread->process];
    struct long_wait kept = {
        .time_ns = wait->sample->time_ns,
        .length_ns = wait->sample->weight_ns,
        .thread = thread->name,
        .process = process->name,
        .node = wait->key.node,
        .tid = thread->tid,
        .pid = process->pid,
        .object = wait->sample->object,
        .never_ran = wait->key.never_ran,
        .unended = wait->event->ending == ENDING_UNFINISHED,
    };

    memcpy(kept.cause, chain->cause, sizeof(kept.cause));
    return tally_long_wait(&source->profile->loader->tallies, &kept);
}

static int tally_wait(struct explanation *wait, const struct blame_step *first)
{
    struct source *source = wait->source;
    struct tallies *tallies = &source->profile->loader->tallies;
    const struct event *event = wait->event;
    const struct profile_sample *sample = wait->sample;
    const struct source_thread *threads = source->threads.items;
    struct tally_key key = wait->key;

    if (tally_length(tallies, key, sample->weight_ns,
                     sample->measured ? sample->weight_ns
                                      : event_end_ns(event) - event->row.time_ns,
                     sample->measured) < 0)
        return -ENOMEM;
    key.kind = TALLY_OBJECT;
    key.by[0] = sample->object;
    if (sample->object != PROFILE_NONE && tally_time(tallies, key, sample->weight_ns) < 0)
        return -ENOMEM;
    if (!may_be_idle(source, event))
        return 0;
    key.kind = TALLY_THREAD;
    key.by[0] = threads[event->row.thread].tid;
    key.by[1] = first->ending == ENDING_THREAD ? threads[first->thread].tid : 0;
    return tally_thread(tallies, key, sample->weight_ns,
                        wall_ns(source->profile->threads.items[sample->thread].ledger_ns));
}

int explain_wait(struct explainer *explainer, struct source *source, uint32_t index,
                 struct profile_sample *sample, bool never_ran)
{
    const struct event *event = &source->history->events.items[index];
    struct explanation wait;

    wait.source = source;
    wait.event = event;
    wait.sample = sample;
    wait.key = (struct tally_key){.node = sample->node, .never_ran = never_ran};
    wait.candidate_count = explainer->pieces.len = 0;
    if (follow_moments(explainer, &wait, index) < 0)
        return -ENOMEM;
    if (!wait.candidate_count)
        return 0;

    const struct chain_candidate *main = wait.candidates;
    for (size_t i = 0; i < wait.candidate_count; i++) {
        if (tally_candidate(&wait, &wait.candidates[i]) < 0)
            return -ENOMEM;
        main = wait.candidates[i].ns > main->ns ? &wait.candidates[i] : main;
    }

    struct blame_step ending = {index, index, event->row.waker_thread, .ending = event->ending};
    sample->ended_by = step_frame(source, &ending);
    if (sample->ended_by == PROFILE_NONE ||
        (has_object(source, event) &&
         (sample->object = object_frame(source, event)) == PROFILE_NONE) ||
        (source->profile->view.timeline && add_links(&wait, main) < 0) ||
        (sample->measured && sample->weight_ns >= source->history->tick_ns &&
         tally_longest(&wait, main) < 0))
        return -ENOMEM;
    return tally_wait(&wait, main->blame.steps);
}
