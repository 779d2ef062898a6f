#include "unwind/unwind.h"

#include "snapshot_record.h"
#include "unwind/machine.h"
#include "unwind/program.h"
#include "unwind/sites.h"

#include <errno.h>

#define MAX_SCANNED 4096
#define MAX_COPIED ((MAX_STACK_PAGES - 1) * (uint64_t)STACK_PAGE_SIZE)

struct unwinder {
    struct sites *sites;
};

/* The unwinding of one snapshot. */
struct native_walk {
    struct sites *sites;
    const struct image *image;
    const struct snapshot *snapshot;
    const struct mapping *mapping; /* of the latest lookup: a caller is mostly in the same one */
    bool out_of_memory;
};

/* A frame with what it takes to leave it. */
struct stack_place {
    struct native_frame frame;
    struct registers registers;
    struct rule rule; /* its program is borrowed until the next lookup */
    enum caller_kind caller;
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
    uint64_t pc = place->registers.values[DWREG_PC], inside = pc - (position != AT_INSTRUCTION);
    const struct mapping *mapping = walk->mapping;

    place->frame =
        (struct native_frame){.address = inside, .sp = place->registers.values[DWREG_SP]};
    place->rule = (struct rule){0};
    place->caller = CALLER_OF_ANY;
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
    place->rule = site->rule;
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
    /* Each frame lies above the last, so that no chain can loop. */
    if (*cfa < callee->values[DWREG_SP] + (pc_on_stack ? sizeof(uint64_t) : 0))
        return false;
    registers_set(caller, DWREG_SP, *cfa);
    for (int i = 0; i < RULE_SLOTS; i++) {
        unsigned from = i == SLOT_PC ? rule->pc_register : numbers[i];
        uint64_t value;

        if (rule->slots[i] == SLOT_SAME) {
            if (registers_know(callee, from))
                registers_set(caller, numbers[i], callee->values[from]);
        } else if (rule->slots[i] != SLOT_UNKNOWN &&
                   snapshot_read(snapshot, *cfa + (uint64_t)rule->slots[i], &value,
                                 sizeof(value))) {
            registers_set(caller, numbers[i], value);
        }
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

        const struct mapping *mapping = image_find(walk->image, word, walk->snapshot->taken_ns);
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
           (MACHINE_SCRATCH_REGISTERS >> rule->cfa_register & 1);
}

/* Finds the caller by one rule. A return address that no table vouches for must follow a call. */
static bool try_rule(struct native_walk *walk, const struct rule *rule, struct stack_place *callee,
                     struct stack_place *caller)
{
    bool check = rule->source != FROM_TABLES;
    uint64_t cfa;

    if (!check && uses_scratch_register(rule, &callee->registers)) {
        registers_set(&callee->registers, rule->cfa_register,
                      walk->snapshot->regs[rule->cfa_register]);
        check = true;
    }
    if (!apply_rule(rule, walk->snapshot, &callee->registers, &caller->registers, &cfa) ||
        !registers_know(&caller->registers, DWREG_PC) ||
        !locate(walk, caller, rule->is_signal_frame ? AT_INSTRUCTION : AFTER_CALL, check,
                callee->frame.binary) ||
        (check && caller->caller == CALLER_NONE))
        return false;
    /* Code that ignores the frame pointer leaves an outer function's in it, skipping frames. */
    if (rule == &machine_frame_pointer_rule && caller->caller == CALLER_OF_TABLES &&
        may_hold_frames(walk, callee->frame.sp, cfa - sizeof(cfa)))
        return false;
    callee->frame.cfa = cfa;
    callee->frame.callers_skipped =
        rule == &machine_frame_pointer_rule && skips_generated_code(walk, callee);
    return true;
}

/* Returns the rule that found the caller, or NULL. */
static const struct rule *step(struct native_walk *walk, struct stack_place *callee,
                               struct stack_place *caller)
{
    const struct rule *rule = &callee->rule;
    bool has_tables = rule->kind != RULE_UNKNOWN && rule->source == FROM_TABLES;

    if (try_rule(walk, rule, callee, caller))
        return rule;
    /* JIT runtimes keep the frame pointer, in ready-made code too. Elsewhere it may be stale. */
    if (!has_tables && image_info(walk->image)->has_jit &&
        try_rule(walk, &machine_frame_pointer_rule, callee, caller))
        return &machine_frame_pointer_rule;
    return NULL;
}

static bool is_last(const struct stack_place *place)
{
    return place->rule.kind == RULE_LAST ||
           (place->rule.last_in_child && place->registers.values[MACHINE_RESULT] == 0);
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
        return STOP_GENERATED;
    if (binary->fd < 0)
        return STOP_UNREADABLE;
    if (place->rule.kind != RULE_UNKNOWN && place->rule.source == FROM_TABLES)
        return STOP_NO_CALLER;
    return STOP_NO_TABLES;
}

int unwind(struct unwinder *unwinder, const struct image *image, const struct snapshot *snapshot,
           struct native_stack *stack)
{
    struct native_walk walk = {.sites = unwinder->sites, .image = image, .snapshot = snapshot};
    struct stack_place places[2];
    size_t certain = SIZE_MAX; /* frames before the first guess */

    stack->frames.len = 0;
    stack->stop = STOP_UNKNOWN;
    stack->complete = snapshot->user == USER_NONE;
    if (stack->complete)
        return 0;
    memcpy(places[0].registers.values, snapshot->regs, sizeof(snapshot->regs));
    places[0].registers.known = (1U << DWREG_COUNT) - 1;

    bool can_step = locate(&walk, &places[0], snapshot->in_syscall ? AFTER_SYSCALL : AT_INSTRUCTION,
                           false, NULL) &&
                    snapshot->user == USER_64BIT;
    for (size_t depth = 1;; depth++) {
        struct stack_place *callee = &places[(depth - 1) % 2], *caller = &places[depth % 2];
        const struct rule *rule = NULL;

        stack->complete = can_step && is_last(callee);
        if (can_step && !stack->complete && depth < UNWIND_MAX_DEPTH)
            rule = step(&walk, callee, caller);
        if (can_step && !stack->complete && !rule)
            stack->complete = has_no_caller(&walk, callee);
        if (walk.out_of_memory || array_add(&stack->frames, callee->frame) < 0)
            return -ENOMEM;
        if (!stack->complete && (!rule || rule->source == FROM_GUESS)) {
            enum stop_cause stop = stop_at(&walk, callee, depth);

            if (depth < certain || stop == STOP_TOO_DEEP)
                stack->stop = stop;
            certain = MIN(certain, depth);
        }
        if (!rule)
            break;
    }
    if (!stack->complete && certain < stack->frames.len) {
        stack->frames.len = certain;
        stack->frames.items[certain - 1].cfa = 0;
        stack->frames.items[certain - 1].callers_skipped = false;
    }
    return 0;
}
