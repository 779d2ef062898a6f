/*
 * A run is the frames that one call of the evaluation loop is running, and takes the place of that
 * call's native frame. The machine's other frames are left out, since its built-ins have frames of
 * their own; those of other files stay.
 */
#include "runtimes/vm.h"

#include <errno.h>

struct vm_merge {
    struct vm *vm;
    const struct vm_input *input;
    struct merged_stack *out;
    const uint8_t *roles;
    size_t count, depth;   /* of native frames, and of the language's */
    size_t native, script; /* the next of each */
    bool is_compiled;      /* the innermost run is in generated code */
};

int vm_open(const struct services *services, const struct language *language, vm_spell *spell,
            const char *unnamed, void **state)
{
    struct vm *vm = *state = calloc(1, sizeof(*vm));

    if (!vm)
        return -ENOMEM;
    vm_names_init(&vm->names, services, language, spell);
    vm->unnamed = unnamed;
    return 0;
}

void vm_close(void *state)
{
    struct vm *vm = state;

    vm_names_free(&vm->names);
    array_free(&vm->roles);
    free(vm);
}

void vm_expire(void *state, int64_t time_ns)
{
    vm_names_expire(&((struct vm *)state)->names, time_ns);
}

int vm_receive(void *state, const void *note, size_t size)
{
    return vm_names_receive(&((struct vm *)state)->names, note, size);
}

static void put_in_order(struct vm_found *found, size_t depth)
{
    for (size_t start = 0, end; start < depth; start = end + 1) {
        for (end = start; end < depth && found[end].detail & VM_REVERSED;)
            end++;
        for (size_t low = start, high = end; low + 1 < high; low++, high--) {
            struct vm_found spare = found[low];

            found[low] = found[high - 1];
            found[high - 1] = spare;
        }
    }
}

static int find_functions(struct vm_merge *merge)
{
    const struct vm_input *input = merge->input;
    struct vm_search search = {.pid = input->snapshot->pid};

    if (!input->section)
        return 0;
    const struct vm_frame *frames = input->frames->all;
    size_t room =
        input->section->size - (size_t)((const char *)frames - (const char *)input->section);
    merge->depth = MIN(MIN(input->frames->depth, VM_MAX_DEPTH), room / sizeof(*frames));
    for (size_t i = 0; i < merge->depth; i++) {
        struct vm_found *found = &merge->vm->found[i];
        int result = 0;

        *found = (struct vm_found){0};
        if (!(frames[i].detail & VM_ABSENT))
            result = vm_names_find(&merge->vm->names, &search, &frames[i], &found->function);
        else if (input->read_absent)
            result = input->read_absent(input->context, &frames[i], found);
        if (result < 0)
            return result;
        found->detail |= frames[i].detail & (frames[i].detail & VM_ABSENT ? ~VM_LINE : UINT64_MAX);
    }
    put_in_order(merge->vm->found, merge->depth);
    return 0;
}

/* Generated code is the machine's own if the machine called it. */
static int find_roles(struct vm_merge *merge)
{
    const struct vm_input *input = merge->input;

    if (array_reserve(&merge->vm->roles, merge->count + 1) < 0)
        return -ENOMEM;
    uint8_t *roles = merge->vm->roles.items;
    bool caller_is_own = false, caller_is_generated = false;
    for (size_t i = merge->count; i-- > 0;) {
        const struct native_frame *frame = &input->native->frames.items[i];
        bool is_generated = frame->binary && frame->binary->kind == BINARY_ANONYMOUS;

        roles[i] = vm_role_of(input->landmarks, frame);
        if (is_generated && caller_is_own)
            roles[i] = input->jit_replaces_loop && !frame->is_followed && !caller_is_generated
                           ? VM_ROLE_LOOP
                           : VM_ROLE_INNER;
        if (is_generated || roles[i] == VM_ROLE_LOOP)
            merge->is_compiled = is_generated && (caller_is_own || i + 1 == merge->count);
        caller_is_own = roles[i] != VM_ROLE_FOREIGN;
        caller_is_generated = is_generated;
    }
    merge->roles = roles;
    return 0;
}

/* vm_merge() has made room. */
static void add(struct vm_merge *merge, struct merged_frame frame)
{
    frame.place = (uint32_t)merge->native;
    merge->out->frames.items[merge->out->frames.len++] = frame;
}

/* With none of the language's frames to stand for them, the machine's own are all shown. */
static void add_natives(struct vm_merge *merge, size_t end)
{
    const struct native_stack *native = merge->input->native;

    for (; merge->native < end; merge->native++) {
        enum vm_role role = merge->roles[merge->native];
        bool is_root = merge->native + 1 == merge->count && native->complete;

        if (role == VM_ROLE_COLLECTOR)
            add(merge, (struct merged_frame){.marker = MARKER_GC});
        else if (role == VM_ROLE_FOREIGN || is_root || !merge->depth ||
                 (role == VM_ROLE_SHOWN && !merge->script))
            add(merge, (struct merged_frame){.native = &native->frames.items[merge->native]});
    }
}

static void add_scripts(struct vm_merge *merge, size_t end)
{
    for (; merge->script < end; merge->script++) {
        const struct vm_found *found = &merge->vm->found[merge->script];
        struct merged_frame frame = {.code = found->function, .line = (uint32_t)found->detail};

        /* Compiled code says where it is only when it makes a call. */
        if (merge->script == 0 && merge->is_compiled)
            frame.line = 0;
        if (!frame.code) {
            frame.marker = merge->vm->unnamed;
            merge->out->faults[FAULT_UNNAMED] = true;
        }
        add(merge, frame);
    }
}

/* The first frame from `index` outwards that is the machine's, or the number of frames. */
static size_t next_own(const struct vm_merge *merge, size_t index)
{
    while (index < merge->count && merge->roles[index] == VM_ROLE_FOREIGN)
        index++;
    return index;
}

static size_t next_loop(const struct vm_merge *merge, size_t index)
{
    while (index < merge->count && merge->roles[index] != VM_ROLE_LOOP)
        index++;
    return index;
}

static size_t count_loops(const struct vm_merge *merge, size_t index)
{
    size_t count = 0;

    for (; index < merge->count; index++)
        count += merge->roles[index] == VM_ROLE_LOOP;
    return count;
}

/* The marker of a wait takes the place of the C library's frames, which are the lock's workings. */
static void add_state(struct vm_merge *merge)
{
    size_t first = next_own(merge, 0);

    if (first == merge->count)
        return;
    if (merge->input->awaits_gil) {
        add(merge, (struct merged_frame){.marker = MARKER_GIL_WAIT});
        merge->native = first;
    } else if (merge->input->collects) {
        add_natives(merge, first);
        add(merge, (struct merged_frame){.marker = MARKER_GC});
    }
}

/* An extension may call the machine's built-ins with no loop between: they go under its frames. */
static void add_inner_builtins(struct vm_merge *merge, size_t end, size_t place)
{
    const struct vm_found *found = merge->vm->found;
    size_t caller = merge->script, below = place;

    while (caller < end && found[caller].function && found[caller].function->is_builtin &&
           !(found[caller].detail & VM_FOREIGN))
        caller++;
    if (caller == end || !(found[caller].detail & VM_FOREIGN))
        return;
    while (below > merge->native && merge->roles[below - 1] != VM_ROLE_FOREIGN)
        below--;
    while (below > merge->native && merge->roles[below - 1] == VM_ROLE_FOREIGN)
        below--;
    if (below > merge->native) {
        add_natives(merge, below - 1);
        add_scripts(merge, caller);
    }
}

/* How many more calls of the loop there are than runs: the innermost may be starting or ending. */
static ptrdiff_t spare_loops(const struct vm_merge *merge)
{
    ptrdiff_t spare = (ptrdiff_t)count_loops(merge, 0);

    if (!merge->out->complete)
        return 0;
    for (size_t i = 0; i < merge->depth; i++) {
        spare -= (merge->vm->found[i].detail & VM_ENTRY) != 0;
        if (merge->vm->found[i].detail & VM_BOTTOM)
            break;
    }
    return spare;
}

static void add_runs(struct vm_merge *merge)
{
    const struct vm_found *found = merge->vm->found;
    ptrdiff_t spare = spare_loops(merge);
    size_t place = next_loop(merge, merge->native);

    for (; spare > 0 && count_loops(merge, place) > 1; spare--)
        place = next_loop(merge, place + 1);
    while (merge->script < merge->depth) {
        size_t end = merge->script + 1;

        while (end < merge->depth && !(found[end - 1].detail & VM_ENTRY))
            end++;
        add_inner_builtins(merge, end, place);
        add_natives(merge, place);
        add_scripts(merge, end);

        size_t next = place < merge->count ? next_loop(merge, place + 1) : place;
        if (spare++ >= 0 && (next < merge->count || !merge->input->native->complete))
            place = next;
    }
}

/* With no loop to go by, frames of other files can be placed only at the stack's two ends. */
static void add_one_run(struct vm_merge *merge)
{
    size_t first = next_own(merge, merge->native), last = first;

    while (first + 1 < merge->count && merge->roles[first + 1] != VM_ROLE_FOREIGN)
        first++;
    for (size_t i = first; i + 1 < merge->count; i++)
        last = merge->roles[i] != VM_ROLE_FOREIGN ? i : last;
    add_natives(merge, first);
    add_scripts(merge, merge->depth);
    merge->native = merge->input->native->complete ? MAX(first, last) : merge->count;
}

/* A fiber's native stack ends in the machine's own code, where the frames that resumed it go on. */
static bool reaches_fiber_bottom(const struct vm_merge *merge)
{
    size_t runs = 0;

    if (!merge->count || merge->roles[merge->count - 1] != VM_ROLE_INNER)
        return false;
    for (size_t i = 0; i < merge->depth; i++) {
        runs += (merge->vm->found[i].detail & VM_ENTRY) != 0;
        if (merge->vm->found[i].detail & VM_BOTTOM)
            return count_loops(merge, 0) >= runs;
    }
    return false;
}

int vm_merge(struct vm *vm, const struct vm_input *input, struct merged_stack *out)
{
    struct vm_merge merge = {vm, input, out, .count = input->native->frames.len};
    enum vm_outcome outcome = input->section ? input->frames->outcome : VM_WHOLE;

    if (find_functions(&merge) < 0 || find_roles(&merge) < 0)
        return -ENOMEM;
    *out = (struct merged_stack){
        .frames = out->frames,
        .complete =
            (input->native->complete || reaches_fiber_bottom(&merge)) && outcome == VM_WHOLE,
        .holds_gil = input->holds_gil,
    };
    out->faults[FAULT_TORN] = outcome == VM_TORN;
    out->faults[FAULT_MISSED] = !merge.depth && outcome == VM_WHOLE && count_loops(&merge, 1) > 0;
    out->frames.len = 0;
    if (array_reserve(&out->frames, merge.count + merge.depth + 1) < 0)
        return -ENOMEM;

    add_state(&merge);
    if (merge.depth && count_loops(&merge, 0))
        add_runs(&merge);
    else if (merge.depth)
        add_one_run(&merge);
    /* Native frames beyond a truncated run would seem to have called it. */
    if (outcome == VM_WHOLE || !merge.depth)
        add_natives(&merge, merge.count);
    return 1;
}
