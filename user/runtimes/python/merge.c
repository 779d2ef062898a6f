/*
 * A run is the Python frames that one call of the evaluation loop is running. Each run takes the
 * place of that call's native frame; the rest of the interpreter's frames are left out, but for
 * the built-ins among them. Since none may be left, a marker says where C code called a run.
 */
#include "python/merge.h"

#include "base/markers.h"
#include "base/text.h"

#include <errno.h>

/* A run's entry when all that is known is that one ends there. */
#define ENTRY_WITHOUT_ADDRESS 1

struct merge {
    const struct merge_input *input;
    struct merged_stack *out;
    size_t native; /* the next frame of each kind */
    size_t python;
};

/* NULL outside the interpreter's binary. */
static const struct python_landmark *landmark_of(const struct merge_input *input, size_t index)
{
    const struct native_frame *frame = &input->native->frames.items[index];

    return frame->binary == input->binary ? python_landmark_at(input->landmarks, frame->address)
                                          : NULL;
}

static enum python_role role_of(const struct merge_input *input, size_t index)
{
    const struct python_landmark *landmark = landmark_of(input, index);

    return landmark ? landmark->role : ROLE_HOST;
}

/* The first call of the evaluation loop from `index` outwards, or the number of frames. */
static size_t next_eval(const struct merge_input *input, size_t index)
{
    while (index < input->native->frames.len && role_of(input, index) != ROLE_EVAL)
        index++;
    return index;
}

static size_t count_evals(const struct merge_input *input, size_t index)
{
    size_t count = 0;

    for (; index < input->native->frames.len; index++)
        count += role_of(input, index) == ROLE_EVAL;
    return count;
}

/* The native frame that a run takes the place of; the number of frames if unwinding fell short. */
static size_t place_run(const struct merge *merge, uint32_t entry)
{
    const struct merge_input *input = merge->input;

    for (size_t i = merge->native; entry > ENTRY_WITHOUT_ADDRESS && i < input->native->frames.len;
         i++) {
        const struct native_frame *frame = &input->native->frames.items[i];
        int32_t above_sp = (int32_t)(entry - (uint32_t)frame->sp);

        if (above_sp < 0)
            break;
        if (frame->cfa > frame->sp && (uint64_t)above_sp < frame->cfa - frame->sp)
            return i;
    }

    /* The innermost call may be just starting or ending, and have no frame. */
    size_t place = next_eval(input, merge->native);
    if (merge->python == 0 && entry == ENTRY_WITHOUT_ADDRESS && !input->truncated &&
        count_evals(input, 0) > input->depth)
        place = next_eval(input, place + 1);
    return place;
}

/* python_merge() has made room. */
static void add(struct merge *merge, struct merged_frame frame)
{
    struct merged_stack *out = merge->out;
    bool repeats = frame.marker && out->frames.len &&
                   out->frames.items[out->frames.len - 1].marker == frame.marker;

    frame.place = (uint32_t)merge->native;
    if (!repeats)
        out->frames.items[out->frames.len++] = frame;
}

/*
 * The outermost built-in before `end`, or `end`. Others of its file that it calls are its own
 * workings, as list.sort is of sorted. A special method, such as __call__, may only pass a call on.
 */
static size_t outermost_builtin(const struct merge *merge, size_t end)
{
    for (size_t i = end; i-- > merge->native;) {
        const struct script_function *builtin = merge->input->notes[i].builtin;

        if (builtin && !text_ends_with(builtin->name, "__"))
            return i;
    }
    return end;
}

/* With no Python frames to stand for them, the interpreter's own are all shown. */
static void add_natives(struct merge *merge, size_t end)
{
    const struct merge_input *input = merge->input;
    size_t outermost = outermost_builtin(merge, end);

    for (; merge->native < end; merge->native++) {
        const struct python_landmark *landmark = landmark_of(input, merge->native);
        struct merged_frame frame = {.native = &input->native->frames.items[merge->native]};
        bool is_root = merge->native + 1 == input->native->frames.len && input->native->complete;
        enum python_role role = landmark ? landmark->role : ROLE_HOST;
        struct script_function *builtin = input->notes[merge->native].builtin;

        if (merge->native < outermost && outermost < end &&
            frame.native->binary == input->native->frames.items[outermost].binary)
            builtin = NULL;
        frame.has_alias = builtin;
        if (role == ROLE_COLLECTOR) {
            add(merge, (struct merged_frame){.marker = MARKER_GC});
        } else if (role == ROLE_COMPILER && merge->python == 0) {
            /* Further out, it may be inlined into a function that goes on to run the code. */
            frame.name = landmark->name;
            add(merge, frame);
        } else if (role == ROLE_HOST || is_root || input->depth == 0) {
            add(merge, frame);
        }
        if (builtin)
            add(merge, (struct merged_frame){.code = builtin});
    }
}

/* Whether the run that was just added was called by C code, at native frames up to `end`. */
static bool is_called_by_c(const struct merge *merge, size_t end)
{
    const struct merge_input *input = merge->input;

    for (size_t i = merge->native; i < end; i++)
        if (!input->notes[i].is_plain_call)
            return true;
    return !input->has_plain_calls;
}

static void add_run(struct merge *merge, size_t end)
{
    struct merged_stack *out = merge->out;

    for (; merge->python < end; merge->python++) {
        const struct found_frame *found = &merge->input->frames[merge->python];
        struct merged_frame frame = {.code = found->code, .place = (uint32_t)merge->native};

        if (found->code && found->code->is_shim)
            continue;
        if (found->code) {
            frame.line = script_function_line(found->code, found->instruction);
        } else {
            frame.marker = MARKER_UNNAMED_PYTHON;
            out->faults[FAULT_UNNAMED] = true;
        }
        out->frames.items[out->frames.len++] = frame;
    }
}

/* The marker takes the place of the C library's frames, which are the lock's own workings. */
static void add_gil_wait(struct merge *merge)
{
    const struct merge_input *input = merge->input;
    size_t count = input->native->frames.len, first = 0;

    if (input->holds_gil)
        return;
    while (first < count && input->native->frames.items[first].binary != input->binary)
        first++;
    bool in_take_gil = first < count && role_of(input, first) == ROLE_TAKE_GIL;
    if (!in_take_gil && !input->in_gil_syscall)
        return;
    add(merge, (struct merged_frame){.marker = MARKER_GIL_WAIT});
    if (first < count)
        merge->native = first + in_take_gil;
}

int python_merge(const struct merge_input *input, struct merged_stack *out)
{
    struct merge merge = {.input = input, .out = out};
    size_t count = input->native->frames.len;

    out->frames.len = 0;
    if (array_reserve(&out->frames, 2 * (count + input->depth) + 1) < 0)
        return -ENOMEM;
    out->complete = input->native->complete && !input->truncated;
    out->holds_gil = input->holds_gil;
    out->faults[FAULT_TORN] = input->torn;
    out->faults[FAULT_UNNAMED] = false;
    out->faults[FAULT_MISSED] = !input->depth && !input->torn && count_evals(input, 1) > 0;

    add_gil_wait(&merge);
    while (merge.python < input->depth) {
        size_t end = merge.python + 1;

        while (end < input->depth && !input->frames[end - 1].entry)
            end++;
        size_t place = MIN(place_run(&merge, input->frames[end - 1].entry), count);
        if (merge.python > 0 && is_called_by_c(&merge, place))
            add(&merge, (struct merged_frame){.marker = MARKER_NATIVE});
        add_natives(&merge, place);
        add_run(&merge, end);
        merge.native += place < count;
    }
    /* Native frames beyond a truncated run would seem to have called it. */
    if (!input->truncated || input->depth == 0)
        add_natives(&merge, count);
    return 0;
}
