#include "profile/tree.h"

#include "profile/frames.h"
#include "profile/loader.h"

#include <string.h>

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static uint32_t child_of(struct profile *profile, uint32_t parent, uint32_t frame)
{
    uint64_t key = pair(parent, frame);
    bool added;

    if (parent == PROFILE_NONE || frame == PROFILE_NONE || profile->nodes.len >= INT32_MAX ||
        array_reserve(&profile->nodes, profile->nodes.len + 1) < 0)
        return PROFILE_NONE;

    /* Along a chain of causes, most nodes have only one child. */
    uint32_t newest = profile->nodes.items[parent].first_child;
    if (newest != PROFILE_NONE && profile->nodes.items[newest].frame == frame)
        return newest;

    uint32_t *index = map_put(&profile->loader->children, &key, &added);
    if (!index || !added)
        return index ? *index : PROFILE_NONE;

    struct profile_node *above = &profile->nodes.items[parent];
    *index = (uint32_t)profile->nodes.len++;
    profile->nodes.items[*index] = (struct profile_node){
        .parent = parent,
        .frame = frame,
        .depth = above->depth + 1,
        .first_child = PROFILE_NONE,
        .next_sibling = above->first_child,
        .state = above->state,
        .in_waker = above->in_waker || frame_follows_wait(&profile->frames.items[frame]),
    };
    above->first_child = *index;
    profile->max_depth = MAX(profile->max_depth, above->depth + 1);
    return *index;
}

static uint32_t named_child(struct profile *profile, uint32_t parent, enum frame_kind kind,
                            const char *name)
{
    return child_of(profile, parent, frame_named(profile, kind, name));
}

static uint32_t root_of(struct profile *profile, const struct profile_thread *thread)
{
    const struct profile_process *process = &profile->processes.items[thread->process];
    enum view_roots by = profile->view.by;
    uint32_t node = PROFILE_ROOT;

    if (by == BY_NONE)
        return node;
    /* A pid means something only on its host. */
    if (by == BY_HOST || (by == BY_THREAD && profile->by_host))
        node =
            named_child(profile, node, FRAME_HOST, profile->hosts.items[process->host_index].name);
    if (by == BY_CGROUP)
        node = named_child(profile, node, FRAME_HOST, process->cgroup_title);
    if (by != BY_THREAD)
        return named_child(profile, node, FRAME_PROCESS, process->name);
    node = named_child(profile, node, FRAME_PROCESS,
                       profile_format(profile, "%s (%u)", process->name, process->pid));
    return named_child(profile, node, FRAME_THREAD,
                       profile_format(profile, "%s (%u)", thread->name, thread->tid));
}

/* Native code that a built-in calls is a part of it. */
static bool is_in_builtin(const struct profile *profile, uint32_t node)
{
    return node != PROFILE_ROOT &&
           profile->frames.items[profile->nodes.items[node].frame].kind == FRAME_NATIVE;
}

static uint32_t extend_native_run(struct profile *profile, uint32_t node)
{
    uint32_t frame = frame_named(profile, FRAME_MARKER, PROFILE_NATIVE);

    if (frame != PROFILE_NONE && profile->nodes.items[node].frame == frame)
        return node;
    return child_of(profile, node, frame);
}

/* Goes one stack deeper, or stays at `node` if the view hides that frame. */
static uint32_t descend(struct source *source, uint32_t node, const struct source_stack *stack)
{
    struct profile *profile = source->profile;
    const struct view *view = &profile->view;
    struct source_function *function = &source->functions.items[stack->function];
    /* To a view of one language, any other counts as native. */
    bool is_native = function->kind != FUNCTION_MARKER && !function->kept_script;

    if (function->kind == FUNCTION_KERNEL && view->no_kernel)
        return node;
    if (function->kind == FUNCTION_MARKER && view->no_gc && strcmp(function->name, MARKER_GC) == 0)
        return node;
    if (function->kind == FUNCTION_MARKER && strcmp(function->name, MARKER_NATIVE) == 0)
        return view->code == CODE_SCRIPT_AND_NATIVE ? extend_native_run(profile, node) : node;
    if (is_native && view->code == CODE_SCRIPT)
        return node;
    if (is_native && view->code == CODE_SCRIPT_AND_NATIVE && !function->builtin)
        return is_in_builtin(profile, node) ? node : extend_native_run(profile, node);
    if (stack->line)
        return child_of(profile, node, frame_of_function(profile, function, stack->line));
    if (function->frame == PROFILE_NONE)
        function->frame = frame_of_function(profile, function, 0);
    return child_of(profile, node, function->frame);
}

static uint32_t recall(const struct source *source, uint32_t root, uint32_t id)
{
    const struct source_stack *stack = &source->stacks.items[id];
    uint64_t key = pair(root, id);

    if (!id || stack->root == root)
        return id ? stack->node : root;
    const uint32_t *node = stack->root == PROFILE_NONE ? NULL : map_get(&source->placed, &key);
    return node ? *node : PROFILE_NONE;
}

static bool remember(struct source *source, uint32_t root, uint32_t id, uint32_t node)
{
    struct source_stack *stack = &source->stacks.items[id];
    uint64_t key = pair(root, id);

    if (stack->root == PROFILE_NONE) {
        stack->root = root;
        stack->node = node;
        memset(stack->leaves, 0, sizeof(stack->leaves));
        return true;
    }
    uint32_t *slot = map_put(&source->placed, &key, NULL);
    if (slot)
        *slot = node;
    return slot;
}

/* Leaves out the frames up to `base`, if the stack has it. */
static uint32_t place_stack(struct source *source, uint32_t root, uint32_t id, uint32_t base)
{
    struct profile_loader *loader = source->profile->loader;
    uint32_t node;

    loader->path.len = 0;
    for (; (node = id == base ? root : recall(source, root, id)) == PROFILE_NONE;
         id = source->stacks.items[id].parent)
        if (array_add(&loader->path, id) < 0)
            return PROFILE_NONE;
    while (loader->path.len) {
        id = loader->path.items[--loader->path.len];
        node = descend(source, node, &source->stacks.items[id]);
        if (node == PROFILE_NONE || !remember(source, root, id, node))
            return PROFILE_NONE;
    }
    return node;
}

static uint32_t state_frame(struct profile *profile, enum thread_state state)
{
    uint32_t *frame = &profile->loader->state_frames[state];

    if (*frame == PROFILE_NONE)
        *frame =
            frame_named(profile, FRAME_STATE,
                        profile_format(profile, "[%s]", view_state_name(&profile->view, state)));
    return *frame;
}

static uint32_t place_state(struct profile *profile, uint32_t node, enum thread_state state)
{
    if (state == STATE_CPU)
        return node == PROFILE_ROOT ? named_child(profile, node, FRAME_MARKER, PROFILE_NO_FRAMES)
                                    : node;
    node = child_of(profile, node, state_frame(profile, state));
    if (node != PROFILE_NONE)
        profile->nodes.items[node].state = (uint8_t)state;
    return node;
}

uint32_t tree_place(struct source *source, struct source_thread *thread, struct source_stack *stack,
                    enum thread_state state)
{
    struct profile *profile = source->profile;

    if (thread->root == PROFILE_NONE)
        thread->root = root_of(profile, &profile->threads.items[thread->index - 1]);
    if (thread->root == PROFILE_NONE)
        return PROFILE_NONE;
    if (stack->root == thread->root && stack->leaves[state])
        return stack->leaves[state];

    uint32_t node =
        stack == &source->lost
            ? named_child(profile, thread->root, FRAME_MARKER, MARKER_LOST)
            : place_stack(source, thread->root, (uint32_t)(stack - source->stacks.items), 0);
    node = place_state(profile, node, state);
    if (stack->root == thread->root)
        stack->leaves[state] = node;
    return node;
}

uint32_t tree_place_waker(struct source *source, uint32_t wait, uint32_t waker)
{
    return place_stack(source, wait, waker, 0);
}

uint32_t tree_place_task(struct source *source, struct source_task *task,
                         struct source_stack *stack, enum thread_state state,
                         enum wait_class reason)
{
    struct profile *profile = source->profile;
    struct source_thread *lane = &task->lane;
    bool has_awaiters = task->awaiters < source->stacks.len &&
                        source->stacks.items[task->awaiters].traits.quality != STACK_MISSING;

    if (lane->root == PROFILE_NONE)
        lane->root = root_of(profile, &profile->threads.items[lane->index - 1]);

    uint32_t node = has_awaiters && lane->root != PROFILE_NONE
                        ? place_stack(source, lane->root, task->awaiters, 0)
                        : lane->root;
    if (node != PROFILE_NONE)
        node = stack == &source->lost ? named_child(profile, node, FRAME_MARKER, MARKER_LOST)
                                      : place_stack(source, node, stack->shown, task->base);
    node = place_state(profile, node, state);
    return state != STATE_SLEEP
               ? node
               : named_child(profile, node, FRAME_STATE,
                             profile_format(profile, "[%s]", wait_class_name(reason)));
}

uint32_t tree_place_frame(struct profile *profile, uint32_t node, uint32_t frame)
{
    return child_of(profile, node, frame);
}

/* The holder's state is only a frame: the time stays in the state of the wait above. */
uint32_t tree_place_holder(struct source *source, uint32_t node, uint32_t stack,
                           enum thread_state state)
{
    if (node != PROFILE_NONE)
        node = place_stack(source, node, source->stacks.items[stack].shown, 0);
    return state == STATE_CPU
               ? node
               : child_of(source->profile, node, state_frame(source->profile, state));
}
