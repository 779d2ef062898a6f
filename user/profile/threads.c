#include "profile/threads.h"

#include "base/cgroup.h"
#include "base/text.h"
#include "profile/loader.h"

#include <errno.h>
#include <string.h>

#define UNKNOWN_PROCESS "[unknown]"

/* Interned text is compared by address. `row` keeps rows apart whose names may yet change. */
struct merged_process_key {
    const char *host, *name;
    uint32_t pid, row;
};

struct thread_key {
    const char *comm;
    uint32_t process, tid;
    uint64_t row;
};

int source_take_process(void *context, const struct process_row *row)
{
    struct source *source = context;
    struct strtab *texts = &source->profile->loader->texts;
    struct source_process *process = array_slot(&source->processes, row->id);
    char title[TEXT_MAX];

    if (!process)
        return -ENOMEM;
    process->pid = row->pid;
    process->parent_pid = row->parent_pid;
    process->comm = strtab_intern(texts, *row->name ? row->name : UNKNOWN_PROCESS);
    process->name = *row->title ? strtab_intern(texts, row->title) : process->comm;
    process->command = strtab_intern(texts, row->command);
    process->cgroup = strtab_intern(texts, row->cgroup);
    process->cgroup_title = strtab_intern(
        texts, *row->container ? row->container : cgroup_title(row->cgroup, title, sizeof(title)));
    return process->name && process->comm && process->command && process->cgroup &&
                   process->cgroup_title
               ? 0
               : -ENOMEM;
}

static bool is_listed(const uint32_t *ids, size_t count, uint32_t id)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] == id)
            return true;
    return false;
}

/* Fails as regex_match() does. */
static int is_kept(const struct profile *profile, const struct source_process *process,
                   const struct thread_row *row)
{
    const struct view *view = &profile->view;
    const char *names[] = {process->comm, process->name, row->name,
                           *row->title ? row->title : row->name};

    if ((view->pid_count || view->tid_count) &&
        !is_listed(view->pids, view->pid_count, process->pid) &&
        !is_listed(view->tids, view->tid_count, row->tid))
        return false;

    int found = !view->cgroup ? 1 : regex_match(profile->loader->cgroup, process->cgroup) ?: regex_match(profile->loader->cgroup, process->cgroup_title);
    if (found <= 0)
        return found;
    found = !view->comm;
    for (size_t i = 0; !found && i < COUNT_OF(names); i++)
        found = regex_match(profile->loader->comm, names[i]);
    return found;
}

/* Returns the host's index, or -ENOMEM. */
static int share_host(struct profile *profile, const char *name)
{
    struct profile_host host = {.name = *name ? name : PROFILE_UNKNOWN_HOST};
    uint32_t *index = map_put(&profile->loader->hosts, (const void *)&name, NULL);

    if (!index || (!*index && array_add(&profile->hosts, host) < 0))
        return -ENOMEM;
    if (!*index)
        *index = (uint32_t)profile->hosts.len;
    return (int)*index - 1;
}

static int share_process(struct source *source, struct source_process *process, uint32_t id)
{
    struct profile *profile = source->profile;
    struct profile_loader *loader = profile->loader;
    struct merged_process_key key = {source->host, process->name, process->pid,
                                     loader->followed ? id : 0};
    int host = share_host(profile, source->host);

    if (host < 0)
        return host;
    if (!loader->processes.key_size)
        loader->processes = MAP_OF(struct merged_process_key, uint32_t);
    if (!process->index) {
        uint32_t *index = map_put(&loader->processes, &key, NULL);
        if (!index || (!*index && !array_push(&profile->processes)))
            return -ENOMEM;
        if (!*index)
            *index = (uint32_t)profile->processes.len;
        process->index = *index;
    }
    profile->processes.items[process->index - 1] = (struct profile_process){
        process->pid,  process->name,  process->command,      process->cgroup,    source->host,
        process->comm, (uint32_t)host, process->cgroup_title, process->parent_pid};
    return 0;
}

static int share_thread(struct source *source, struct source_thread *thread,
                        const struct thread_key *key, const char *title)
{
    struct profile *profile = source->profile;
    struct profile_loader *loader = profile->loader;

    if (!loader->threads.key_size)
        loader->threads = MAP_OF(struct thread_key, uint32_t);
    if (!thread->index) {
        uint32_t *index = map_put(&loader->threads, key, NULL);
        if (!index || (!*index && (!array_push(&loader->extras) || !array_push(&profile->threads))))
            return -ENOMEM;
        if (!*index)
            *index = (uint32_t)profile->threads.len;
        thread->index = *index;
    }
    struct profile_thread *shared = &profile->threads.items[thread->index - 1];
    shared->process = key->process;
    /* Formats tell threads apart by id, so tasks get one. */
    shared->tid = profile->view.tasks ? thread->index : key->tid;
    /* A title is learnt from a stack, so one of the thread's recordings may lack it. */
    if (*title || shared->name == shared->comm)
        shared->name = *title ? title : key->comm;
    shared->comm = key->comm;
    return 0;
}

static struct source_process *process_of(struct source *source, const struct thread_row *row)
{
    struct process_row unknown = {
        .name = "", .command = "", .cgroup = "", .title = "", .container = ""};

    if (row->process < source->processes.len && source->processes.items[row->process].name)
        return &source->processes.items[row->process];
    source->cursor.bad_rows++;
    return source_take_process(source, &unknown) < 0 ? NULL : &source->processes.items[0];
}

int source_take_thread(void *context, const struct thread_row *row)
{
    struct source *source = context;
    struct source_thread *thread = array_slot(&source->threads, row->id);

    if (!thread)
        return -ENOMEM;
    thread->known = thread->kept = true;
    return source->profile->view.tasks ? 0 : source_fill_thread(source, thread, row);
}

int source_fill_thread(struct source *source, struct source_thread *thread,
                       const struct thread_row *row)
{
    struct profile_loader *loader = source->profile->loader;
    struct source_process *process = process_of(source, row);

    if (!process)
        return -ENOMEM;

    const char *comm = *row->name ? strtab_intern(&loader->texts, row->name) : process->comm;
    const char *title = strtab_intern(&loader->texts, row->title);
    if (!comm || !title)
        return -ENOMEM;
    thread->known = true;
    thread->comm = comm;
    thread->name = *title ? title : comm;
    thread->process = (uint32_t)(process - source->processes.items);
    thread->tid = row->tid;
    thread->creator_tid = row->creator_tid;
    memset(thread->holder_frames, 0, sizeof(thread->holder_frames));

    int kept = is_kept(source->profile, process, row);
    thread->chosen = kept > 0;
    thread->kept = thread->chosen || source->profile->view.critical_path;
    if (kept < 0 || !thread->kept)
        return kept;
    thread->root = PROFILE_NONE;
    thread->rules = activities_for_thread(loader->activities, row->name) |
                    (*row->title ? activities_for_thread(loader->activities, row->title) : 0);

    if (share_process(source, process, row->process) < 0)
        return -ENOMEM;
    struct thread_key key = {comm, process->index - 1, row->tid, loader->followed ? row->id : 0};
    return share_thread(source, thread, &key, title);
}

struct source_thread *source_thread(struct source *source, uint32_t id)
{
    if (id >= source->threads.len || !source->threads.items[id].known) {
        source->cursor.bad_rows++;
        return NULL;
    }
    return source->threads.items[id].kept ? &source->threads.items[id] : NULL;
}

bool source_hides(const struct source *source, const struct source_thread *thread)
{
    const struct profile *profile = source->profile;

    return profile->view.hide_idle && !profile->view.critical_path && !profile->view.tasks &&
           !profile->loader->extras.items[thread->index - 1].ran;
}
