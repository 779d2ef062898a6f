#include "profile/cause_frames.h"

#include "profile/frames.h"
#include "profile/loader.h"
#include "profile/sites.h"

#include <errno.h>

int source_take_cause(void *context, const struct cause_row *row)
{
    struct source *source = context;
    struct strtab *texts = &source->profile->loader->texts;
    struct source_cause *cause = array_slot(&source->causes, row->id);

    if (!cause)
        return -ENOMEM;
    source->profile->has_causes = true;
    *cause = (struct source_cause){.object = strtab_intern(texts, row->object),
                                   .outsider = strtab_intern(texts, row->outsider),
                                   .kind = row->kind,
                                   .ending = row->ending};
    return cause->object && cause->outsider ? 0 : -ENOMEM;
}

bool has_object(struct source *source, const struct event *wait)
{
    enum object_kind kind = source_cause(source, wait->row.cause)->kind;

    /* Where no fault is going on, the kernel's stack may still show an earlier one. */
    if (kind == OBJECT_MAPPED_FILE)
        return wait->wait_class == WAIT_PAGE_FAULT;
    /* A join's futex is an address in the other thread's stack. */
    if (kind == OBJECT_FUTEX)
        return wait->wait_class != WAIT_JOIN && wait->wait_class != WAIT_TIMER &&
               !wait_is_parked(source->stacks.items[wait->row.stack].wait);
    /* A runtime may wait for its threads and locks on an eventfd of its own. */
    if (kind == OBJECT_OTHER && !wait->for_gil &&
        source->stacks.items[wait->row.stack].wait.told == wait->wait_class)
        return false;
    return kind != OBJECT_NONE;
}

static const char *object_label(struct profile *profile, const struct source_cause *cause,
                                const struct event *wait)
{
    static const char *const many[OBJECT_KIND_COUNT] = {
        [OBJECT_FILE] = "files",         [OBJECT_FILE_LOCK] = "file locks",
        [OBJECT_MAPPED_FILE] = "files",  [OBJECT_SOCKET] = "sockets",
        [OBJECT_LISTENER] = "listeners", [OBJECT_PIPE] = "pipes",
        [OBJECT_FUTEX] = "futexes",
    };
    const char *lead = "";

    if (wait->for_gil)
        return "[on the GIL]";
    if (!*cause->object)
        return profile_format(profile, "[on other %s]", many[cause->kind] ?: "objects");
    if (cause->kind == OBJECT_CHILD)
        lead = "a ";
    else if (cause->kind == OBJECT_FILE_LOCK || cause->kind == OBJECT_FUTEX)
        lead = wait->wait_class == WAIT_LOCK        ? "lock "
               : wait->wait_class == WAIT_CONDITION ? "condition "
               : cause->kind == OBJECT_FUTEX        ? "futex "
                                                    : "";
    return profile_format(profile, "[on %s%s]", lead, cause->object);
}

uint32_t object_frame(struct source *source, const struct event *wait)
{
    struct source_cause *cause = source_cause(source, wait->row.cause);
    uint32_t wait_class = wait->for_gil ? WAIT_CLASS_COUNT : wait->wait_class;

    if (!cause->object_frame || cause->object_class != wait_class) {
        cause->object_frame =
            frame_named(source->profile, FRAME_OBJECT, object_label(source->profile, cause, wait)) +
            1;
        cause->object_class = wait_class;
    }
    return cause->object_frame - 1;
}

uint32_t ending_frame(struct profile *profile, enum wait_ending ending)
{
    static const char *const labels[ENDING_COUNT] = {
        [ENDING_UNKNOWN] = "[unknown cause]",
        [ENDING_TIMER] = "[timer]",
        [ENDING_DISK] = "[disk]",
        [ENDING_NETWORK] = "[network]",
        [ENDING_INTERRUPT] = "[interrupt]",
        [ENDING_THROTTLED] = "[throttled]",
        [ENDING_IDLE_CPU] = "[waking an idle CPU]",
        [ENDING_UNFINISHED] = "[still waiting]",
        [ENDING_ALARM] = "[timer]",
    };
    uint32_t *frame = &profile->loader->ending_frames[ending];

    if (!*frame)
        *frame = frame_named(profile, FRAME_ENDING, labels[ending]) + 1;
    return *frame - 1;
}

/* Whether a wait is for something that another thread has, and not just for work to come. */
static bool is_contention(struct source *source, const struct event *wait)
{
    enum object_kind kind = source_cause(source, wait->row.cause)->kind;

    if (wait->for_gil || !event_is_blocked(wait))
        return true;
    return wait->wait_class != WAIT_CONDITION && kind != OBJECT_LISTENER &&
           !(wait->wait_class == WAIT_OTHER && kind == OBJECT_FUTEX);
}

bool may_be_idle(struct source *source, const struct event *wait)
{
    return !is_contention(source, wait) ||
           (wait->wait_class == WAIT_POLL &&
            (wait->ending == ENDING_TIMER || wait->ending == ENDING_UNFINISHED) &&
            source_cause(source, wait->row.cause)->kind != OBJECT_SOCKET);
}

/* An id is shown only where names wouldn't do, since it differs from run to run. */
static const char *holder_name(struct source *source, const struct source_thread *holder,
                               enum holder_naming naming)
{
    struct profile *profile = source->profile;
    const struct source_process *process = &source->processes.items[holder->process];
    bool is_plain = holder->tid == process->pid || holder->name == process->comm;
    const char *name = naming == HOLDER_SIBLING ? holder->name
                       : is_plain               ? process->name
                                  : profile_format(profile, "%s / %s", process->name, holder->name);

    if (!name || (profile->view.by != BY_THREAD && naming != HOLDER_NAMESAKE))
        return name;
    return profile_format(profile, "%s (%u)", name,
                          profile->view.by == BY_THREAD ? holder->tid : process->pid);
}

static uint32_t holder_frame(struct profile *profile, bool contended, const char *name)
{
    if (!name)
        return PROFILE_NONE;
    return frame_named(
        profile, FRAME_HOLDER,
        profile_format(profile, "[%s %s]", contended ? "held up by" : "waiting for", name));
}

uint32_t step_frame(struct source *source, const struct blame_step *step)
{
    const struct event *events = source->history->events.items, *wait = &events[step->wait];

    if (step->ending != ENDING_THREAD && step->ending != ENDING_OUTSIDER)
        return ending_frame(source->profile, step->ending);

    bool contended = is_contention(source, wait);
    if (step->ending == ENDING_OUTSIDER) {
        struct source_cause *cause = source_cause(source, events[step->ended].row.cause);
        uint32_t *frame = &cause->outsider_frames[contended];

        if (!*frame)
            *frame = holder_frame(source->profile, contended,
                                  *cause->outsider ? cause->outsider : "another thread") +
                     1;
        return *frame - 1;
    }

    struct source_thread *holder = &source->threads.items[step->thread];
    const struct source_process *own =
        &source->processes.items[source->threads.items[wait->row.thread].process];
    const struct source_process *other = &source->processes.items[holder->process];
    enum holder_naming naming = own->pid == other->pid     ? HOLDER_SIBLING
                                : own->name == other->name ? HOLDER_NAMESAKE
                                                           : HOLDER_STRANGER;
    uint32_t *frame = &holder->holder_frames[contended][naming];
    if (!*frame)
        *frame = holder_frame(source->profile, contended, holder_name(source, holder, naming)) + 1;
    return *frame - 1;
}

uint32_t own_frame(struct source *source, uint32_t id)
{
    struct profile *profile = source->profile;
    struct source_stack *stacks = source->stacks.items;
    uint32_t best = PROFILE_NONE;
    int best_rank = -1;

    if (stacks[id].own)
        return stacks[id].own - 1;
    for (uint32_t at = stacks[id].shown; at && best_rank < RANK_OWN_SCRIPT;
         at = stacks[at].parent) {
        struct source_function *function = &source->functions.items[stacks[at].function];

        if (function->frame == PROFILE_NONE)
            function->frame = frame_of_function(profile, function, 0);
        if (function->frame == PROFILE_NONE)
            return PROFILE_NONE;

        int rank = (int)frame_rank(profile, &profile->frames.items[function->frame]);
        if (rank > best_rank) {
            best = function->frame;
            best_rank = rank;
        }
    }
    if (best == PROFILE_NONE)
        best = frame_named(profile, FRAME_MARKER, PROFILE_NO_FRAMES);
    stacks[id].own = best + 1;
    return best;
}
