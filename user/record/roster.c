#include "record/roster.h"

#include <errno.h>
#include <string.h>

struct process {
    struct process_key key;
    uint32_t row, members, parent_pid;
    char name[COMM_SIZE + 1];
    char *command, *cgroup, *title;
};

struct removal {
    struct roster *roster;
    bool (*doomed)(void *member, void *context);
    void *context;
};

void roster_init(struct roster *roster)
{
    *roster = (struct roster){
        .members = MAP_OF(__u64, struct member *),
        .processes = MAP_OF(struct process_key, struct process),
    };
}

static void process_clear(struct process *process)
{
    free(process->command);
    free(process->cgroup);
    free(process->title);
}

static void member_free(struct member *member)
{
    free(member->title);
    free(member);
}

void roster_free(struct roster *roster)
{
    map_each (struct process, process, &roster->processes)
        process_clear(process);
    map_each (struct member *, member, &roster->members)
        member_free(*member);
    map_free(&roster->processes);
    map_free(&roster->members);
    containers_free(&roster->containers);
}

void roster_begin(struct roster *roster, struct store_writer *store)
{
    roster->store = store;
    containers_free(&roster->containers);
    map_each (struct process, process, &roster->processes)
        process->row = 0;
    map_each (struct member *, member, &roster->members)
        (*member)->row = 0;
}

static void write_process(struct roster *roster, struct process *process)
{
    struct process_row row = {process->row,
                              process->key.pid,
                              process->name,
                              process->command,
                              process->cgroup,
                              process->title,
                              containers_name(&roster->containers, process->cgroup),
                              process->parent_pid};

    process->row = store_put_process(roster->store, &row);
}

static void write_thread(struct roster *roster, struct member *member)
{
    struct process *process = map_get(&roster->processes, &member->identity.process);
    char name[COMM_SIZE + 1] = "";

    if (!process->row)
        write_process(roster, process);
    memcpy(name, member->identity.name, COMM_SIZE);
    struct thread_row row = {member->row, process->row,  member->identity.tid,
                             name,        member->title, member->identity.creator_tid};
    member->row = store_put_thread(roster->store, &row);
}

uint32_t roster_row(struct roster *roster, struct member *member)
{
    if (!member->row)
        write_thread(roster, member);
    return member->row;
}

uint32_t roster_process_row(struct roster *roster, const struct process_key *key)
{
    struct process *process = map_get(&roster->processes, key);

    if (process && !process->row)
        write_process(roster, process);
    return process ? process->row : 0;
}

static void rename_process(struct roster *roster, struct process *process, const char *name)
{
    /* The name that a program gives itself says more than a title made from its old one. */
    if (strncmp(process->name, name, COMM_SIZE) != 0)
        free(TAKE(process->title));
    memcpy(process->name, name, COMM_SIZE);
    if (process->row)
        write_process(roster, process);
}

/* The leader's own name is fresher than the copy beside it, which isn't read once it has exited. */
static const char *process_name(const struct identity *identity)
{
    return identity->tid == identity->process.pid ? identity->name : identity->process_name;
}

struct member *roster_find(const struct roster *roster, __u64 id)
{
    struct member **member = map_get(&roster->members, &id);

    return member ? *member : NULL;
}

static struct member *add_member(struct roster *roster, __u64 id)
{
    struct member *member = calloc(1, sizeof(*member));
    struct member **slot = member ? map_put(&roster->members, &id, NULL) : NULL;

    if (slot)
        return *slot = member;
    free(member);
    return NULL;
}

struct member *roster_enter(struct roster *roster, const struct identity *identity)
{
    struct member *member = roster_find(roster, identity->id);

    if (member && strncmp(member->identity.name, identity->name, COMM_SIZE) == 0 &&
        strncmp(member->identity.process_name, identity->process_name, COMM_SIZE) == 0)
        return member;

    bool is_new = !member;
    struct process *process = map_put(&roster->processes, &identity->process, NULL);
    if (!process || (is_new && !(member = add_member(roster, identity->id))))
        return NULL;
    process->key = identity->process;
    process->parent_pid = process->parent_pid ?: identity->parent_pid;
    if (!process->members || !is_new || identity->tid == identity->process.pid)
        rename_process(roster, process, process_name(identity));
    process->members += is_new;
    member->identity = *identity;
    if (member->row)
        write_thread(roster, member);
    return member;
}

/* Returns 1 if it changed. */
static int update_text(char **text, const char *fresh)
{
    if (!*fresh || (*text && strcmp(*text, fresh) == 0))
        return 0;
    char *copy = strdup(fresh);
    if (!copy)
        return -ENOMEM;
    free(*text);
    *text = copy;
    return 1;
}

int roster_describe(struct roster *roster, const struct identity *identity, const char *command,
                    const char *cgroup, const char *title)
{
    if (!roster_enter(roster, identity))
        return -ENOMEM;

    struct process *process = map_get(&roster->processes, &identity->process);
    int new_command = update_text(&process->command, command);
    int new_cgroup = update_text(&process->cgroup, cgroup);
    int new_title = update_text(&process->title, title);
    if (new_command < 0 || new_cgroup < 0 || new_title < 0)
        return -ENOMEM;
    if (process->row && (new_command || new_cgroup || new_title))
        write_process(roster, process);
    return 0;
}

int roster_title_thread(struct roster *roster, const struct identity *identity, const char *title)
{
    struct member *member = roster_enter(roster, identity);
    int changed = member ? update_text(&member->title, title) : -ENOMEM;

    if (changed > 0 && member->row)
        write_thread(roster, member);
    return MIN(changed, 0);
}

static bool remove_member(void *value, void *context)
{
    const struct removal *removal = context;
    struct member *member = *(struct member **)value;

    if (!removal->doomed(member, removal->context))
        return false;
    struct process *process = map_get(&removal->roster->processes, &member->identity.process);
    if (--process->members == 0) {
        process_clear(process);
        map_remove(&removal->roster->processes, &member->identity.process);
    }
    member_free(member);
    return true;
}

void roster_remove_if(struct roster *roster, bool (*doomed)(void *member, void *context),
                      void *context)
{
    map_remove_if(&roster->members, remove_member, &(struct removal){roster, doomed, context});
}
