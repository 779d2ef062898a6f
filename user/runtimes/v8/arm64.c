/*
 * A call leaves its return address in x30, where it stays until the code makes a frame or another
 * call. x30 goes on looking like one afterwards, so only what the code does next shows which it is.
 */
#include "v8/arch.h"

#include "unwind/arm64_path.h"

#define MAX_STEPS 600
#define MAX_FORKS 16
#define PAIR (2L * WORD)
/* stp x1, x27, [sp, #16]: the second half of a push of four registers, which moved sp first. */
#define STORE_CLOSURE 0xa9016fe1
#define SET_FRAME_POINTER 0x910003fd /* mov x29, sp */

const unsigned v8_arch_exit_size = INSTRUCTION_SIZE, v8_arch_stack_unit = PAIR;
const unsigned v8_arch_closure = 1, v8_arch_bytecode = 20, v8_arch_bytecode_offset = 19;

/* One way through the code. */
struct v8_trail {
    struct code_path path;
    bool makes_frame;
};

struct v8_trails {
    struct v8_trail forks[MAX_FORKS];
    uint64_t targets[MAX_STEPS]; /* of the jumps so far */
    size_t fork_count, target_count;
};

static const struct v8_frame_state whole = {V8_FRAME_WHOLE, .is_certain = true};
static const struct v8_frame_state in_link = {V8_FRAME_REGISTER, .place = DWREG_LR};

static bool is_unchanged(const struct code_path *path, unsigned number)
{
    return content_is(path->registers[number], CONTENT_REGISTER, number) &&
           !path->registers[number].offset;
}

/* How far the stack pointer has risen above where `base` pointed at the start, plus `offset`. */
static uint16_t risen(const struct code_path *path, unsigned base, int64_t offset)
{
    int64_t rise = path->registers[DWREG_SP].offset - offset;

    return content_is(path->registers[DWREG_SP], CONTENT_REGISTER, base) && rise > 0 &&
                   rise <= UINT16_MAX
               ? (uint16_t)rise
               : 0;
}

/* The trail leaves for the caller, or for code that will. False if that shows nothing. */
static bool state_at_exit(const struct v8_trail *trail, struct v8_frame_state *out)
{
    const struct code_path *path = &trail->path;
    struct content fp = path->registers[DWREG_FP], link = path->registers[DWREG_LR];
    bool pops_frame = content_is(fp, CONTENT_LOADED, DWREG_SP);

    if (content_is(fp, CONTENT_LOADED, DWREG_FP) || (pops_frame && !trail->makes_frame)) {
        *out = whole;
        out->rise = risen(path, fp.base, (int64_t)fp.offset + PAIR);
    } else if (pops_frame || (is_unchanged(path, DWREG_FP) && link.kind == CONTENT_REGISTER)) {
        *out = (struct v8_frame_state){V8_FRAME_REGISTER, pops_frame ? DWREG_LR : link.base,
                                       .rise = risen(path, DWREG_SP, 0)};
    } else if (is_unchanged(path, DWREG_FP) && content_is(link, CONTENT_LOADED, DWREG_SP) &&
               link.offset >= 0) {
        *out = (struct v8_frame_state){V8_FRAME_NONE, .place = (uint32_t)link.offset};
    } else {
        return false;
    }
    return true;
}

/* A switch, or a regular expression that backtracks, adds two registers to find where to go. */
static bool jumps_within(struct instruction_reader *code, uint64_t pc)
{
    uint32_t before = instruction_at(code, pc - INSTRUCTION_SIZE);

    return before >> 24 == 0x8b &&
           instruction_bits(before, 0, 5) == instruction_bits(instruction_at(code, pc), 5, 5);
}

static void add_fork(struct v8_trails *trails, const struct v8_trail *trail, uint64_t target)
{
    for (size_t i = 0; i < trails->target_count; i++)
        if (trails->targets[i] == target)
            return;
    if (trails->fork_count == MAX_FORKS)
        return;
    trails->targets[trails->target_count++] = target;
    trails->forks[trails->fork_count] = *trail;
    trails->forks[trails->fork_count++].path.address = target;
}

/* Notes in `best` what the instruction shows. Returns whether the trail goes on. */
static bool run(struct v8_trail *trail, uint32_t word, struct v8_frame_state *best)
{
    struct code_path *path = &trail->path;
    bool is_fresh = is_unchanged(path, DWREG_FP) && is_unchanged(path, DWREG_LR);

    if (!code_path_run(path, word))
        return false;
    if (is_fresh && (word & 0xffc003ff) == SET_FRAME_POINTER) { /* with any number added */
        trail->makes_frame = true;
        *best = in_link;
    }
    return true;
}

struct v8_frame_state v8_arch_frame_state(const struct elf_file *file, struct memory *memory,
                                          uint64_t pc, enum v8_call_meaning calls)
{
    struct instruction_reader code = {.file = file, .memory = memory};
    struct v8_frame_state best = {.stage = V8_FRAME_WHOLE};
    struct v8_trail trail = {0};
    struct v8_trails trails;

    if (instruction_at(&code, pc) == STORE_CLOSURE &&
        instruction_at(&code, pc - 2L * INSTRUCTION_SIZE) == SET_FRAME_POINTER)
        return (struct v8_frame_state){V8_FRAME_WHOLE, .is_certain = true, .is_unfilled = true};
    trails.fork_count = trails.target_count = 0;
    code_path_begin(&trail.path, pc);
    for (int steps = 0; steps < MAX_STEPS; steps++) {
        uint64_t at = trail.path.address, target;
        uint32_t word = instruction_at(&code, at);
        enum flow flow = instruction_flow(word, at, &target);
        bool goes_on = flow != FLOW_JUMP && flow != FLOW_TRAP;

        trail.path.address += INSTRUCTION_SIZE;
        if (flow == FLOW_ON) {
            goes_on = run(&trail, word, &best);
        } else if (flow == FLOW_BRANCH || flow == FLOW_JUMP) {
            add_fork(&trails, &trail, target);
        } else if (flow == FLOW_CALL || flow == FLOW_CALL_BY_POINTER) {
            /* Here even baseline code makes its frame before its first call. */
            if (calls != V8_CALL_SAYS_NOTHING)
                return trail.makes_frame ? in_link : whole;
            code_path_call(&trail.path);
        } else if (flow == FLOW_RETURN || (goes_on && !jumps_within(&code, at))) {
            /* Baseline code jumps to a built-in that takes its frame down. */
            bool may_keep_frame = flow != FLOW_RETURN && calls != V8_CALL_SAYS_NOTHING &&
                                  is_unchanged(&trail.path, DWREG_FP);

            if (!may_keep_frame && state_at_exit(&trail, &best)) {
                best.is_certain |= flow == FLOW_RETURN;
                break;
            }
            goes_on = false;
        }
        if (!goes_on && !trails.fork_count)
            break;
        if (!goes_on)
            trail = trails.forks[--trails.fork_count];
    }
    return best;
}

void v8_arch_newest_returns(const struct step *step, uint64_t out[V8_NEWEST_RETURNS])
{
    out[0] = registers_know(step->registers, DWREG_LR) ? step->registers->values[DWREG_LR] : 0;
    out[1] = 0;
}

/* They were pushed before the frame pointer, and so lie above it. */
void v8_arch_leave_entry(struct step *step, uint64_t fp)
{
    uint64_t at = fp + PAIR, value;

    for (unsigned number = DWREG_X19; number <= DWREG_X28; number++, at += WORD)
        if (snapshot_read(step->snapshot, at, &value, sizeof(value)))
            registers_set(&step->caller, number, value);
}
