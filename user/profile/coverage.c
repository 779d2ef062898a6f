#include "profile/coverage.h"

#include <errno.h>
#include <string.h>

void coverage_free(struct coverage *coverage)
{
    array_free(&coverage->processes);
    map_free(&coverage->gaps);
}

void coverage_clear(struct coverage *coverage, struct profile *profile)
{
    array_each (module, &profile->modules)
        memset(module->unnamed_ns, 0, sizeof(module->unnamed_ns));
    profile->quality.processes.len = coverage->processes.len = 0;
    memset(profile->quality.gaps, 0, sizeof(profile->quality.gaps));
    map_clear(&coverage->gaps);
}

const char *gap_name(unsigned gap)
{
    static const char *const names[GAP_COUNT] = {
        [STOP_UNKNOWN] = "unknown",
        [STOP_NO_TABLES] = "no_rules",
        [STOP_NO_CALLER] = "no_caller",
        [STOP_GENERATED] = "generated_code",
        [STOP_UNREADABLE] = "unreadable_file",
        [STOP_32_BIT] = "32_bit",
        [STOP_TOO_DEEP] = "too_deep",
        [STOP_UNMAPPED] = "unmapped",
        [STOP_UNCOPIED] = "uncopied_stack",
        [STOP_SCRIPT_TOO_DEEP] = "script_too_deep",
        [STOP_SCRIPT_TORN] = "script_torn",
        [GAP_SKIPPED] = "skipped_frames",
        [GAP_GUESSED] = "guessed_callers",
    };

    return names[gap];
}

static int add_gap(struct coverage *coverage, struct gap_key key, enum cpu_side side, int64_t ns)
{
    if (!coverage->gaps.key_size)
        coverage->gaps = MAP_OF(struct gap_key, int64_t[SIDES_OF_CPU]);

    int64_t *sides = map_put(&coverage->gaps, &key, NULL);
    if (!sides)
        return -ENOMEM;
    sides[side] += ns;
    return 0;
}

static void add_signs(struct process_signs *signs, const struct stack_traits *stack,
                      const struct profile_sample *sample)
{
    enum cpu_side side = cpu_side_of(sample->state);

    signs->runtimes |= stack->runtimes;
    signs->named_generated |= stack->named_generated;
    /* A script that only waits for the program that it started hides nothing. */
    if (sample->wait_class == WAIT_CHILD)
        return;
    if (stack->unnamed_generated)
        signs->generated_ns[side] += sample->weight_ns;
    else if (stack->runtimes && runtimes_with_frames(stack->runtimes, FRAMES_UNREAD))
        signs->interpreter_ns[side] += sample->weight_ns;
}

int coverage_add(struct coverage *coverage, struct profile *profile,
                 const struct stack_traits *stack, const struct profile_sample *sample)
{
    uint32_t index = profile->threads.items[sample->thread].process;
    const struct profile_process *process = &profile->processes.items[index];
    struct process_quality *quality = array_slot(&profile->quality.processes, index);
    struct process_signs *signs = array_slot(&coverage->processes, index);
    enum cpu_side side = cpu_side_of(sample->state);
    int64_t ns = sample->weight_ns;

    if (!quality || !signs)
        return -ENOMEM;
    /* A stack that ends in generated code may have no frame of its runtime's. */
    if (!quality->name)
        signs->runtimes = runtimes_of_file(process->comm);
    quality->pid = process->pid;
    quality->name = process->name;
    quality->host = process->host;
    add_signs(signs, stack, sample);

    struct stack_coverage *sum = &quality->sides[side];
    sum->ns += ns;
    sum->complete_ns += stack->quality == STACK_COMPLETE ? ns : 0;
    sum->lost_ns += stack->quality == STACK_LOST ? ns : 0;
    sum->frame_ns += (double)ns * stack->frames;
    sum->unnamed_ns += (double)ns * stack->unnamed;
    if (stack->quality != STACK_TRUNCATED)
        return 0;
    profile->quality.gaps[stack->gap].samples++;
    profile->quality.gaps[stack->gap].ns += ns;
    return add_gap(coverage,
                   (struct gap_key){index, stack->gap_module, stack->runtimes, stack->gap}, side,
                   ns);
}

static void add_coverage(struct stack_coverage *sum, const struct stack_coverage *part)
{
    sum->ns += part->ns;
    sum->complete_ns += part->complete_ns;
    sum->lost_ns += part->lost_ns;
    sum->frame_ns += part->frame_ns;
    sum->unnamed_ns += part->unnamed_ns;
}

void coverage_add_up(struct profile *profile)
{
    struct profile_quality *quality = &profile->quality;
    struct stack_coverage both = {0};

    for (int side = 0; side < SIDES_OF_CPU; side++) {
        quality->sides[side] = (struct stack_coverage){0};
        array_each (process, &quality->processes)
            add_coverage(&quality->sides[side], &process->sides[side]);
        add_coverage(&both, &quality->sides[side]);
    }
    quality->complete_ns = both.complete_ns;
    quality->lost_ns = both.lost_ns;
    quality->truncated_ns = both.ns - both.complete_ns - both.lost_ns;
    quality->named_share = named_share(&both);
}
