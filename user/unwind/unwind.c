#include "unwind/unwind.h"

#include "snapshot_record.h"
#include "unwind/machine.h"
#include "unwind/program.h"
#include "unwind/sites.h"

#include <errno.h>

#define MAX_SCANNED 4096
#define MAX_ATTEMPTS 64
#define MAX_COPIED ((MAX_STACK_PAGES - 1) * (uint64_t)STACK_PAGE_SIZE)

struct unwinder {
    struct sites *sites;
    uint64_t walks;
};

/* The unwinding of one snapshot. */
struct native_walk {
    struct sites *sites;
    const struct image *image;
    const struct snapshot *snapshot;
    const struct guide *guide;
    const struct native_stack *stack;
    uint64_t number;
    const struct mapping *mapping; /* of the latest lookup: a caller is mostly in the same one */
    bool out_of_memory;
};

/* A frame with what it takes to leave it. */
struct stack_place {
    struct native_frame frame;
    struct registers registers;
    struct rule rule; /* its program is borrowed until the next lookup */
    enum position position;
    enum caller_kind caller;
    uint64_t callee; /* as in a site */
};

/* How a step ended. */
enum outcome {
    NO_CALLER,
    IS_LAST,
    CALLER_FOUND,
    CALLER_GUESSED, /* believed only if the stack's bottom is reached as well */
};

int unwinder_new(const struct warner *warner, struct unwinder **out)
{
    CLEANUP(free_p) struct unwinder *unwinder = calloc(1, sizeof(*unwinder));
    int code = unwinder ? sites_new(warner, &unwinder->sites) : -ENOMEM;

    if (code == 0)
        *out = TAKE(unwinder);
    return code;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    sites_free(unwinder->sites);
    free(unwinder);
}

void unwinder_expire(struct unwinder *unwinder)
{
    sites_expire(unwinder->sites);
}

/*
 * Fills in a place from its registers. Returns whether its program counter is in code. `callee` is
 * the binary of the frame that it called, or NULL.
 */
static bool locate(struct native_walk *walk, struct stack_place *place, enum position position,
                   bool check_caller, const struct binary *callee)
{
    uint64_t pc = machine_plain_address(place->registers.values[DWREG_PC]);
    uint64_t inside = pc - (position != AT_INSTRUCTION);
    const struct mapping *mapping = walk->mapping;

    place->registers.values[DWREG_PC] = pc;
    place->frame =
        (struct native_frame){.address = inside, .sp = place->registers.values[DWREG_SP]};
    place->rule = (struct rule){0};
    place->position = position;
    place->caller = CALLER_OF_ANY;
    place->callee = 0;
    if (!mapping || inside < mapping->start || inside >= mapping->end)
        mapping = walk->image ? image_find(walk->image, inside, walk->snapshot->taken_ns) : NULL;
    if (!mapping)
        return false;
    walk->mapping = mapping;
    place->frame.binary = mapping->binary;
    if (mapping->binary->kind == BINARY_ANONYMOUS)
        return true;

    bool crosses = callee && callee != mapping->binary && position == AFTER_CALL;
    const struct site *site =
        sites_get(walk->sites, mapping->binary, pc - mapping->start + mapping->offset, position,
                  check_caller || crosses);
    if (!site) {
        walk->out_of_memory = true;
        return false;
    }
    place->frame.address = site->address;
    place->frame.function_start = site->function_start;
    place->frame.stub = crosses ? site->callee : 0;
    place->frame.tag = site->rule.tag;
    place->rule = site->rule;
    place->position = site->is_past ? position : AT_INSTRUCTION;
    place->callee = site->callee;
    place->caller = site->caller;
    return true;
}

static bool apply_offsets(const struct rule *rule, const struct snapshot *snapshot,
                          const struct registers *callee, struct registers *caller, uint64_t *cfa)
{
    static const uint8_t numbers[RULE_SLOTS] = SLOT_REGISTERS;
    bool pc_on_stack = rule->slots[SLOT_PC] != SLOT_SAME;

    if (!registers_know(callee, rule->cfa_register))
        return false;
    *cfa = callee->values[rule->cfa_register] + (uint64_t)rule->cfa_offset;
    if (rule->cfa_is_saved && !snapshot_read(snapshot, *cfa, cfa, sizeof(*cfa)))
        return false;
    *cfa += (uint64_t)rule->cfa_addend;
    /* clang's tables go on naming slots after the frame is popped, while a signature is checked. */
    bool is_popped =
        HAS_LINK_REGISTER && rule->source == FROM_TABLES && *cfa == callee->values[DWREG_SP];

    /* Each frame lies above the last, so that no chain can loop. */
    if (*cfa < callee->values[DWREG_SP] + (pc_on_stack && !is_popped ? sizeof(uint64_t) : 0))
        return false;
    registers_set(caller, DWREG_SP, *cfa);
    for (int i = 0; i < RULE_SLOTS; i++) {
        unsigned from = i == SLOT_PC ? rule->pc_register : numbers[i];
        uint64_t value;

        if (rule->slots[i] == SLOT_SAME || (is_popped && rule->slots[i] != SLOT_UNKNOWN)) {
            if (registers_know(callee, from))
                registers_set(caller, numbers[i], callee->values[from]);
        } else if (rule->slots[i] != SLOT_UNKNOWN &&
                   snapshot_read(snapshot,
                                 *cfa + (uint64_t)rule->slot_base + (uint64_t)rule->slots[i],
                                 &value, sizeof(value))) {
            registers_set(caller, numbers[i], value);
        }
    }
    if (rule->pushed_link) {
        registers_set(caller, DWREG_RETURN, snapshot_word(snapshot, *cfa));
        registers_set(caller, DWREG_SP, *cfa + 2 * sizeof(uint64_t));
    }
    return true;
}

static bool apply_rule(const struct rule *rule, const struct snapshot *snapshot,
                       const struct registers *callee, struct registers *caller, uint64_t *cfa)
{
    caller->known = 0;
    switch (rule->kind) {
    case RULE_OFFSETS:
        return apply_offsets(rule, snapshot, callee, caller, cfa);
    case RULE_PROGRAM:
        return program_run(rule->program, snapshot, callee, caller, cfa);
    case RULE_SIGRETURN:
        if (!machine_leave_signal(snapshot, callee->values[DWREG_SP], caller))
            return false;
        *cfa = caller->values[DWREG_SP];
        return true;
    default:
        return false;
    }
}

/* Whether a part of the stack holds what could be a return address into a file's code. */
static bool may_hold_frames(const struct native_walk *walk, uint64_t start, uint64_t end)
{
    if (end - start > MAX_SCANNED)
        return true;
    for (uint64_t word; start < end; start += sizeof(word)) {
        if (!snapshot_read(walk->snapshot, start, &word, sizeof(word)))
            return true;

        const struct mapping *mapping =
            image_find(walk->image, machine_plain_address(word), walk->snapshot->taken_ns);
        if (mapping && mapping->binary->kind != BINARY_ANONYMOUS)
            return true;
    }
    return false;
}

static bool is_generated(const struct native_walk *walk, uint64_t address)
{
    const struct mapping *mapping = image_find(walk->image, address, walk->snapshot->taken_ns);

    return mapping && mapping->binary->kind == BINARY_ANONYMOUS;
}

/*
 * Generated code that saves the frame pointer and doesn't set it, as a JVM's does by default,
 * leaves an outer frame's in it. The saved copy then lies below where it points, under a return
 * address.
 */
static bool skips_generated_code(const struct native_walk *walk, const struct stack_place *place)
{
    uint64_t fp = place->registers.values[DWREG_FP], sp = place->frame.sp, pair[2];

    for (uint64_t at = sp; at < fp && at - sp < MAX_SCANNED; at += sizeof(*pair))
        if (snapshot_read(walk->snapshot, at, pair, sizeof(pair)) && pair[0] == fp &&
            is_generated(walk, pair[1]))
            return true;
    return false;
}

/*
 * Assembly may keep its frame's address in a scratch register, across calls to code that it knows
 * to leave that alone. The register is believed if it leads to a call.
 */
static bool uses_scratch_register(const struct rule *rule, const struct registers *registers)
{
    return rule->kind == RULE_OFFSETS && !registers_know(registers, rule->cfa_register) &&
           (DWREG_SCRATCH >> rule->cfa_register & 1);
}

bool step_by_rule(struct step *step, const struct rule *rule, uint64_t sp)
{
    struct registers callee = *step->registers;
    uint64_t cfa;

    registers_set(&callee, DWREG_SP, sp);
    step->caller.known = 0;
    return apply_offsets(rule, step->snapshot, &callee, &step->caller, &cfa) &&
           registers_know(&step->caller, DWREG_PC);
}

/* Whether the call before a return address could have led to a frame that no table describes. */
static bool call_fits(struct native_walk *walk, const struct rule *rule,
                      const struct stack_place *callee, const struct stack_place *caller)
{
    const struct reach *reach =
        caller->callee ? sites_reach(walk->sites, caller->frame.binary, caller->callee) : NULL;

    walk->out_of_memory |= caller->callee && !reach;
    if (!reach)
        return caller->caller != CALLER_NONE && rule->source != FROM_CALL;
    if (!reach->is_open && (callee->frame.binary != caller->frame.binary ||
                            callee->frame.address - reach->low > reach->high - reach->low))
        return false;
    /*
     * Code that ignores the frame pointer leaves an outer function's in it, skipping frames. A
     * dispatcher that jumps on to JIT code leaves no frame, as if the call had led there.
     */
    return rule != &machine_frame_pointer_rule || caller->caller != CALLER_OF_TABLES ||
           reach->leaves_by_pointer ||
           !may_hold_frames(walk, callee->frame.sp, caller->frame.sp - sizeof(uint64_t));
}

/* Finds the caller by one rule. A return address that no table vouches for must follow a call. */
static bool try_rule(struct native_walk *walk, const struct rule *rule, struct stack_place *callee,
                     struct stack_place *caller)
{
    bool check = rule->source != FROM_TABLES;
    uint64_t cfa;

    if (uses_scratch_register(rule, &callee->registers)) {
        registers_set(&callee->registers, rule->cfa_register,
                      walk->snapshot->regs[rule->cfa_register]);
        check = true;
    }
    if (!apply_rule(rule, walk->snapshot, &callee->registers, &caller->registers, &cfa) ||
        !registers_know(&caller->registers, DWREG_PC) ||
        !locate(walk, caller, rule->interrupts ? AT_INSTRUCTION : AFTER_CALL, check,
                callee->frame.binary) ||
        (check && !call_fits(walk, rule, callee, caller)))
        return false;
    callee->frame.cfa = cfa;
    callee->frame.callers_skipped =
        rule == &machine_frame_pointer_rule && skips_generated_code(walk, callee);
    return true;
}

/* Returns whether a runtime has had the last word. */
static bool ask_runtimes(struct native_walk *walk, struct stack_place *callee,
                         struct stack_place *caller, enum outcome *outcome)
{
    *outcome = NO_CALLER;
    for (unsigned attempt = 0; walk->guide && attempt < MAX_ATTEMPTS; attempt++) {
        struct step step = {walk->image,   walk->snapshot,   walk->stack,
                            walk->number,  &callee->frame,   &callee->registers,
                            &callee->rule, callee->position, .attempt = attempt};
        enum step_result result = walk->guide->step(walk->guide->context, &step);

        if (result == STEP_NOT_MINE || result == STEP_LOST || result == STEP_LAST) {
            *outcome = result == STEP_LAST ? IS_LAST : NO_CALLER;
            return result != STEP_NOT_MINE;
        }
        caller->registers = step.caller;
        if (result == STEP_NEXT ||
            !locate(walk, caller, step.caller_is_interrupted ? AT_INSTRUCTION : AFTER_CALL,
                    result != STEP_CALLER, callee->frame.binary) ||
            (result != STEP_CALLER && caller->caller == CALLER_NONE) ||
            (result == STEP_IF_CALLED && caller->callee != callee->frame.function_start))
            continue;
        callee->frame.cfa = caller->frame.sp > callee->frame.sp ? caller->frame.sp : 0;
        callee->frame.callers_skipped = step.skips_frames;
        *outcome = CALLER_FOUND;
        break;
    }
    return walk->guide;
}

static enum outcome follow_code(struct native_walk *walk, struct stack_place *callee,
                                struct stack_place *caller)
{
    const struct rule *read =
        sites_read_code(walk->sites, callee->frame.binary, callee->frame.address, callee->position,
                        walk->guide ? walk->guide->memory : NULL);
    bool is_generated = callee->frame.binary->kind == BINARY_ANONYMOUS;
    struct rule rules[CODE_RULES];

    if ((walk->out_of_memory |= !read))
        return NO_CALLER;
    memcpy(rules, read, sizeof(rules));
    callee->rule = rules[0];
    if (rules->kind == RULE_LAST)
        return IS_LAST;
    for (size_t i = 0; i < CODE_RULES; i++) {
        if (!try_rule(walk, &rules[i], callee, caller))
            continue;
        callee->frame.is_followed = true;
        /* Generated code may have changed since the snapshot, and no call in it is checked. */
        return rules[i].source == FROM_CODE && caller->frame.binary->kind != BINARY_ANONYMOUS
                   ? CALLER_FOUND
                   : CALLER_GUESSED;
    }
    /* JIT runtimes keep the frame pointer, in ready-made code too. Elsewhere it may be stale. */
    return (is_generated || image_info(walk->image)->has_jit) &&
                   try_rule(walk, &machine_frame_pointer_rule, callee, caller)
               ? CALLER_GUESSED
               : NO_CALLER;
}

/* A fiber's first function is entered with neither a return address nor a frame pointer. */
static bool has_no_caller(const struct native_walk *walk, const struct stack_place *place)
{
    struct registers caller;
    uint64_t cfa;

    return place->rule.kind == RULE_OFFSETS && place->rule.source == FROM_TABLES &&
           apply_rule(&place->rule, walk->snapshot, &place->registers, &caller, &cfa) &&
           registers_know(&caller, DWREG_PC) && caller.values[DWREG_PC] == 0 &&
           registers_know(&caller, DWREG_FP) && caller.values[DWREG_FP] == 0;
}

static enum outcome step(struct native_walk *walk, struct stack_place *callee,
                         struct stack_place *caller)
{
    enum rule_kind kind = callee->rule.kind;
    enum outcome outcome = NO_CALLER;

    if (kind == RULE_LAST ||
        (callee->rule.last_in_child && callee->registers.values[DWREG_RESULT] == 0))
        return IS_LAST;
    if (kind != RULE_UNKNOWN && kind != RULE_OTHER_STACK)
        return try_rule(walk, &callee->rule, callee, caller) ? CALLER_FOUND
               : has_no_caller(walk, callee)                 ? IS_LAST
                                                             : NO_CALLER;
    if (ask_runtimes(walk, callee, caller, &outcome) || kind == RULE_OTHER_STACK)
        return outcome;
    return follow_code(walk, callee, caller);
}

/* Whether the rule points at a part of the stack that the snapshot lacks. */
static bool is_past_the_copy(const struct native_walk *walk, const struct stack_place *place)
{
    struct registers caller;
    uint64_t cfa;

    return place->rule.kind == RULE_OFFSETS &&
           apply_rule(&place->rule, walk->snapshot, &place->registers, &caller, &cfa) &&
           !registers_know(&caller, DWREG_PC);
}

/* Why no caller of a frame is known for certain. */
static enum stop_cause stop_at(const struct native_walk *walk, const struct stack_place *place,
                               size_t depth)
{
    const struct binary *binary = place->frame.binary;

    if (walk->snapshot->user == USER_32BIT)
        return STOP_32_BIT;
    if (!binary)
        return STOP_UNMAPPED;
    if (depth >= UNWIND_MAX_DEPTH)
        return STOP_TOO_DEEP;
    if (is_past_the_copy(walk, place))
        return walk->snapshot->stacks[0].size >= MAX_COPIED ? STOP_TOO_DEEP : STOP_UNCOPIED;
    if (binary->kind == BINARY_ANONYMOUS)
        return place->frame.sp - walk->snapshot->stacks[0].address >=
                           MAX_COPIED - STACK_PAGE_SIZE &&
                       walk->snapshot->stacks[0].size >= MAX_COPIED
                   ? STOP_TOO_DEEP
                   : STOP_GENERATED;
    if (binary->fd < 0)
        return STOP_UNREADABLE;
    if (place->rule.kind != RULE_UNKNOWN && place->rule.source == FROM_TABLES)
        return STOP_NO_CALLER;
    return STOP_NO_TABLES;
}

int unwind(struct unwinder *unwinder, const struct image *image, const struct snapshot *snapshot,
           const struct guide *guide, struct native_stack *stack)
{
    struct native_walk walk = {unwinder->sites, image, snapshot,
                               guide,           stack, .number = ++unwinder->walks};
    struct stack_place places[2];
    size_t certain = SIZE_MAX; /* frames before the first guess */

    stack->frames.len = 0;
    stack->stop = STOP_UNKNOWN;
    stack->complete = snapshot->user == USER_NONE;
    if (stack->complete)
        return 0;
    memcpy(places[0].registers.values, snapshot->regs, sizeof(snapshot->regs));
    places[0].registers.known = (UINT64_C(1) << DWREG_COUNT) - 1;

    bool can_step = locate(&walk, &places[0], snapshot->in_syscall ? AFTER_SYSCALL : AT_INSTRUCTION,
                           false, NULL) &&
                    snapshot->user == USER_64BIT;
    for (size_t depth = 1;; depth++) {
        struct stack_place *callee = &places[(depth - 1) % 2], *caller = &places[depth % 2];
        enum outcome outcome = can_step ? step(&walk, callee, caller) : NO_CALLER;

        stack->complete = outcome == IS_LAST;
        if (!stack->complete && depth >= UNWIND_MAX_DEPTH)
            outcome = NO_CALLER;
        if (walk.out_of_memory || array_add(&stack->frames, callee->frame) < 0)
            return -ENOMEM;
        if (outcome == NO_CALLER || outcome == CALLER_GUESSED) {
            enum stop_cause stop = stop_at(&walk, callee, depth);

            if (depth < certain || stop == STOP_TOO_DEEP)
                stack->stop = stop;
            certain = MIN(certain, depth);
        }
        if (outcome < CALLER_FOUND)
            break;
    }
    if (!stack->complete && certain < stack->frames.len) {
        stack->frames.len = certain;
        stack->frames.items[certain - 1].cfa = 0;
        stack->frames.items[certain - 1].callers_skipped = false;
    }
    return 0;
}
