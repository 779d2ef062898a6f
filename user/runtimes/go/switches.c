/*
 * A sample can fall at any instruction of a switch, so each place where the caller could be is
 * offered in turn, and believed only if a call of this very function comes before it.
 */
#include "go/switches.h"

#include "go/arch.h"
#include "go/frames.h"
#include "walker_table.h"

static bool is_on(const struct go_goroutine *goroutine, uint64_t sp)
{
    return sp - goroutine->low < goroutine->high - goroutine->low;
}

static enum step_result offer(struct step *step, const struct rule *rule, uint64_t sp,
                              enum step_result proof)
{
    if (!step_by_rule(step, rule, sp))
        return STEP_NEXT;

    /* One that makes calls without saving its link register then finds its own address in it. */
    uint64_t back = step->registers->values[DWREG_PC] - step->caller.values[DWREG_PC];
    return back <= step->frame->address - step->frame->function_start ? STEP_NEXT : proof;
}

static enum step_result resume(struct step *step, uint64_t pc, uint64_t sp, enum step_result proof)
{
    registers_set(&step->caller, DWREG_PC, pc);
    registers_set(&step->caller, DWREG_SP, sp);
    return proof;
}

/* Once the goroutine has been parked, what the thread does is the scheduler's own work. */
static enum step_result step_leaving(struct step *step, const struct go_goroutine *program)
{
    bool has_left = step->position == AFTER_CALL;

    if (!has_left && step->attempt == 0)
        return is_on(program, step->frame->sp)
                   ? offer(step, step->rule, step->frame->sp, STEP_IF_CALL)
                   : STEP_NEXT;
    if (!program->high)
        return has_left ? STEP_LAST : STEP_LOST;
    array_each (frame, &step->stack->frames)
        if (frame->tag == GO_SCHEDULES)
            return STEP_LAST;
    if (step->attempt > !has_left)
        return has_left ? STEP_LAST : STEP_LOST;
    go_arch_resume(program, &step->caller);
    return resume(step, program->pc, program->sp, STEP_IF_CALL);
}

/* It has a frame of one size on each stack. On the thread's, that starts with the next one's place.
 */
static enum step_result step_callback(struct go_switches *switches, struct step *step)
{
    uint64_t sp = switches->system_sp;

    switches->program_sp = step->frame->sp + (uint64_t)step->rule->cfa_offset;
    switches->system_sp = snapshot_word(step->snapshot, go_arch_callback_link(sp));
    return offer(step, step->rule, sp, STEP_IF_CALL);
}

enum step_result go_switches_step(struct go_switches *switches, struct step *step)
{
    static const struct go_stack unknown;
    const struct go_stack *stack =
        snapshot_section(step->snapshot, WALKER_go, offsetof(struct go_stack, origin)) ?: &unknown;
    uint64_t sp = step->frame->sp;

    if (step->rule->kind != RULE_OTHER_STACK)
        return STEP_NOT_MINE;
    if (switches->walk != step->walk)
        *switches = (struct go_switches){step->walk, stack->program.sp, stack->system.sp};
    if (step->rule->tag == GO_LEAVES)
        return step_leaving(step, &stack->program);
    if (step->rule->tag != GO_PLAIN) {
        if (step->attempt)
            return STEP_LOST;
        if (!is_on(&stack->program, sp))
            return offer(step, step->rule, sp, STEP_IF_CALL);
        if (step->rule->tag == GO_CALLBACK)
            return step_callback(switches, step);
        step->caller_is_interrupted = true;
        return resume(step, stack->program.pc, sp, STEP_CALLER);
    }
    switch (step->attempt) {
    case 0:
        return offer(step, step->rule, sp, STEP_IF_CALLED);
    case 1:
        return go_arch_step_by_fp(step) ? STEP_IF_CALLED : STEP_NEXT;
    case 2:
        return is_on(&stack->program, sp)
                   ? STEP_NEXT
                   : offer(step, step->rule, switches->program_sp, STEP_IF_CALLED);
    case 3:
        return offer(step, step->rule, go_arch_kept_sp(step), STEP_IF_CALLED);
    default:
        return STEP_LOST;
    }
}
