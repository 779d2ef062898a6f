#include "dump/dump.h"

#include "base/text.h"
#include "dump/owners.h"
#include "process/procfs.h"
#include "profile/sites.h"

#include <errno.h>

/* A busy thread's ledger is read a moment before or after the end. */
#define END_SLACK_NS 1000000

struct observed_wait {
    struct wait_object object; /* first, so that it stands for the whole */
    int64_t switches;
};

struct owner_search {
    struct dump *dump;
    struct memory *memory;
    blocked_locks locks;
    struct map by_inner_id; /* a pid, and a tid in its namespace, to the struct dump_thread * */
    struct map sizes;       /* a pid to how many threads it has */
};

static void owner_search_free(struct owner_search *search)
{
    memory_free(search->memory);
    array_free(&search->locks);
    map_free(&search->by_inner_id);
    map_free(&search->sizes);
}

void dump_free(struct dump *dump)
{
    map_free(&dump->objects);
    array_free(&dump->threads);
}

int dump_observe(void *context, const struct identity *identity, const struct wait_object *object)
{
    struct dump *dump = context;

    if (!dump->objects.key_size)
        dump->objects = MAP_OF(uint32_t, struct observed_wait);

    bool is_lock = object->type == OBJECT_TYPE_FUTEX || object->type == OBJECT_TYPE_FILE_LOCK;
    struct observed_wait *copy = map_put(&dump->objects, &identity->tid, NULL);
    if (copy)
        *copy = (struct observed_wait){*object, is_lock ? procfs_switches(identity->tid) : 0};
    return copy ? 0 : -ENOMEM;
}

static int list_threads(struct dump *dump, const struct profile *profile)
{
    struct dump_thread *threads = array_extend(&dump->threads, profile->threads.len);
    size_t alive = 0;

    dump->profile = profile;
    if (!threads)
        return profile->threads.len ? -ENOMEM : 0;
    array_each (sample, &profile->samples)
        threads[sample->thread].sample = sample;
    array_each (thread, &profile->threads)
        if (thread->end_ns >= profile->end_ns - END_SLACK_NS)
            threads[alive++] =
                (struct dump_thread){thread, &profile->processes.items[thread->process],
                                     .sample = threads[thread - profile->threads.items].sample};
    dump->threads.len = alive;
    return 0;
}

/* musl's locks note no owner. */
static enum lock_kind lock_in(const struct profile *profile, uint32_t node)
{
    for (; node != PROFILE_ROOT; node = profile->nodes.items[node].parent) {
        const struct profile_frame *frame =
            &profile->frames.items[profile->nodes.items[node].frame];

        if (frame->kind == FRAME_NATIVE && lock_kind_of(frame->name))
            return frame->module != PROFILE_NONE &&
                           strstr(profile->modules.items[frame->module].path, "musl")
                       ? LOCK_OTHER
                       : lock_kind_of(frame->name);
    }
    return LOCK_OTHER;
}

/* Owners are read after the stacks, so a thread that has run since may want another lock by now. */
static bool is_still_waiting(const struct dump *dump, uint32_t tid)
{
    const struct observed_wait *wait = map_get(&dump->objects, &tid);

    return wait && wait->switches == procfs_switches(tid);
}

static const struct wait_object *lock_of(const struct dump *dump, const struct dump_thread *thread)
{
    const struct profile_sample *wait = thread->sample;

    return wait && wait->wait_class == WAIT_LOCK && wait->measured && dump->objects.len &&
                   wait->time_ns + wait->weight_ns >= dump->profile->end_ns
               ? map_get(&dump->objects, &thread->thread->tid)
               : NULL;
}

static int index_threads(struct owner_search *search)
{
    array_each (thread, &search->dump->threads) {
        struct process_owner ids = {0};

        (void)procfs_owner(thread->thread->tid, &ids);

        uint32_t key[] = {thread->process->pid, ids.inner_tid};
        struct dump_thread **slot = (struct dump_thread **)map_put(&search->by_inner_id, key, NULL);
        size_t *size = map_put(&search->sizes, key, NULL);
        if (!slot || !size)
            return -ENOMEM;
        *slot = ids.inner_tid ? thread : NULL;
        ++*size;
    }
    return 0;
}

static struct lock_owner find_owner(struct owner_search *search, const struct profile *named,
                                    const struct dump_thread *waiter,
                                    const struct wait_object *lock)
{
    uint32_t pid = waiter->process->pid;

    if (lock->type == OBJECT_TYPE_FILE_LOCK)
        return (struct lock_owner){.pid = file_lock_owner(&search->locks, pid, lock)};
    if (lock->type != OBJECT_TYPE_FUTEX)
        return (struct lock_owner){0};
    memory_begin(search->memory, waiter->thread->tid);

    uint32_t key[] = {pid, futex_owner(search->memory, lock, lock_in(named, waiter->sample->node))};
    struct dump_thread *const *owner =
        (struct dump_thread *const *)map_get(&search->by_inner_id, key);
    return (struct lock_owner){owner && *owner ? pid : 0,
                               owner && *owner ? (*owner)->thread->tid : 0};
}

static int find_owners(struct dump *dump)
{
    CLEANUP(owner_search_free) struct owner_search search = {
        dump, .by_inner_id = MAP_OF(uint32_t[2], struct dump_thread *),
        .sizes = MAP_OF(uint32_t, size_t)};

    array_each (thread, &dump->threads) {
        const struct wait_object *lock = lock_of(dump, thread);

        if (lock && !search.memory &&
            (!(search.memory = memory_new()) || blocked_locks_read(&search.locks) < 0 ||
             index_threads(&search) < 0))
            return -ENOMEM;
        if (lock)
            thread->owner = find_owner(&search, dump->profile, thread, lock);
        if (lock && !is_still_waiting(dump, thread->thread->tid))
            thread->owner = (struct lock_owner){0};

        /* Any thread of a process may release its file lock. */
        const size_t *size = thread->owner.pid ? map_get(&search.sizes, &thread->owner.pid) : NULL;
        thread->deadlock = thread->owner.tid || (size && *size == 1);
    }
    return 0;
}

/* A runtime's helpers and idle pools are many, and seldom what a dump is taken for. */
static uint32_t urgency_of(const struct call_site *sites, const struct profile_sample *sample)
{
    static const uint32_t by_state[STATE_COUNT] = {
        [STATE_CPU] = 0, [STATE_RUNQUEUE] = 1, [STATE_UNINTERRUPTIBLE] = 2, [STATE_SLEEP] = 3};

    if (sample->state != STATE_SLEEP || sample->wait_class == WAIT_LOCK)
        return by_state[sample->state];
    return by_state[STATE_SLEEP] + 1 + 2 * (LEVEL_SCRIPT - sites[sample->node].level) +
           (sample->wait_class == WAIT_CONDITION);
}

static int compare_stacks(const struct dump_thread *a, const struct dump_thread *b)
{
    if (!a->sample || !b->sample)
        return COMPARE(!a->sample, !b->sample);
    return COMPARE(!a->owner.pid, !b->owner.pid)       ?:
           COMPARE(a->urgency, b->urgency) ?:
           COMPARE(a->sample->node, b->sample->node)   ?:
           COMPARE(a->sample->object, b->sample->object) ?:
           COMPARE(a->owner.pid, b->owner.pid)         ?:
           COMPARE(a->owner.tid, b->owner.tid);
}

static int compare_threads(const void *left, const void *right)
{
    const struct dump_thread *a = left, *b = right;

    return compare_stacks(a, b) ?: COMPARE(a->thread->tid, b->thread->tid);
}

struct dump_thread *dump_find(const struct dump *dump, struct lock_owner owner)
{
    array_each (thread, &dump->threads)
        if (thread->process->pid == owner.pid && (!owner.tid || thread->thread->tid == owner.tid))
            return thread;
    return NULL;
}

/* Until now, `deadlock` has said only that one thread alone could release the lock. */
static void find_cycles(struct dump *dump)
{
    array_each (thread, &dump->threads) {
        bool follows = thread != dump->threads.items && !compare_stacks(thread, thread - 1);

        if (thread->deadlock)
            thread->waits_for = follows ? thread[-1].waits_for : dump_find(dump, thread->owner);
        thread->deadlock = 0;
    }
    array_each (thread, &dump->threads) {
        struct dump_thread *slow = thread->waits_for, *fast = slow ? slow->waits_for : NULL;

        for (; fast && fast != slow; slow = slow->waits_for)
            fast = fast->waits_for ? fast->waits_for->waits_for : NULL;
        dump->deadlocks += fast && !fast->deadlock;
        for (; fast && !fast->deadlock; fast = fast->waits_for)
            fast->deadlock = dump->deadlocks;
    }
}

/* Keeps the threads that the view does, with their stacks as it shows them. */
static int apply_view(struct dump *dump, const struct profile *shown)
{
    CLEANUP(map_free) struct map by_tid = MAP_OF(uint32_t, struct dump_thread);

    array_each (thread, &dump->threads) {
        struct dump_thread *copy = map_put(&by_tid, &thread->thread->tid, NULL);

        if (!copy)
            return -ENOMEM;
        *copy = *thread;
    }
    dump->threads.len = 0;
    if (list_threads(dump, shown) < 0)
        return -ENOMEM;
    array_each (thread, &dump->threads) {
        const struct dump_thread *found = map_get(&by_tid, &thread->thread->tid);

        thread->owner = found ? found->owner : thread->owner;
        thread->deadlock = found && found->deadlock;
    }
    return 0;
}

int dump_fill(struct dump *dump, const struct profile *whole, const struct profile *shown)
{
    CLEANUP(free_p) struct call_site *sites = profile_sites(shown);

    if (!sites || list_threads(dump, whole) < 0 || find_owners(dump) < 0 ||
        apply_view(dump, shown) < 0)
        return -ENOMEM;
    array_each (thread, &dump->threads)
        thread->urgency = thread->sample ? urgency_of(sites, thread->sample) : 0;
    array_sort(&dump->threads, compare_threads);
    find_cycles(dump);
    return 0;
}

size_t dump_group_size(const struct dump *dump, const struct dump_thread *first)
{
    size_t size = 1;

    while (first + size < dump->threads.items + dump->threads.len &&
           !compare_stacks(first, first + size))
        size++;
    return size;
}
