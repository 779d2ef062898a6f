#include "dump/write.h"

#include "base/json_writer.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>

#define OBJECT_LEAD "[on "

#define each_group(first, size, dump)                                                  \
    for (const struct dump_thread *first = (dump)->threads.items;                      \
         (dump)->threads.len && first < (dump)->threads.items + (dump)->threads.len && \
         ((size) = dump_group_size(dump, first));                                      \
         first += (size))

/* The next frame outwards that is code or a marker, or NULL. */
static const struct profile_frame *next_frame(const struct profile *profile, uint32_t *node)
{
    while (*node != PROFILE_ROOT) {
        const struct profile_frame *frame =
            &profile->frames.items[profile->nodes.items[*node].frame];

        *node = profile->nodes.items[*node].parent;
        if (frame->kind != FRAME_STATE && !frame_is_root(frame))
            return frame;
    }
    return NULL;
}

/* Without its brackets; "" if there is none. */
static const char *object_of(const struct dump *dump, const struct dump_thread *thread,
                             char out[TEXT_MAX])
{
    uint32_t frame = thread->sample ? thread->sample->object : PROFILE_NONE;
    const char *name =
        frame == PROFILE_NONE ? OBJECT_LEAD "]" : dump->profile->frames.items[frame].name;

    name += strlen(OBJECT_LEAD);
    (void)snprintf(out, TEXT_MAX, "%.*s", (int)strlen(name) - 1, name);
    return out;
}

static const char *state_of(const struct dump_thread *thread)
{
    return thread->sample ? state_name(thread->sample->state) : "unknown";
}

static void put_thread(const struct dump_thread *thread, FILE *out)
{
    (void)fprintf(out, "%s (%u)", thread->thread->name, thread->thread->tid);
}

static void put_object(const struct dump *dump, const struct dump_thread *thread, FILE *out)
{
    const struct dump_thread *owner = thread->owner.pid ? dump_find(dump, thread->owner) : NULL;
    char object[TEXT_MAX];

    if (*object_of(dump, thread, object))
        (void)fprintf(out, " on %s", object);
    (void)fputs(thread->owner.pid ? ", held by " : "", out);
    if (owner && thread->owner.tid)
        put_thread(owner, out);
    else if (thread->owner.pid)
        (void)fprintf(out, "%s (pid %u)", owner ? owner->process->name : "a process",
                      thread->owner.pid);
    (void)fputc('\n', out);
}

static const struct dump_thread *first_of_deadlock(const struct dump *dump, uint32_t number)
{
    const struct dump_thread *thread = dump->threads.items;

    while (thread->deadlock != number)
        thread++;
    return thread;
}

static void put_stack(const struct profile *profile, uint32_t node, FILE *out)
{
    for (const struct profile_frame *frame; (frame = next_frame(profile, &node));)
        (void)fprintf(out, "    %s%s\n", frame->label,
                      frame->kind == FRAME_KERNEL ? " [kernel]" : "");
}

static void put_group(const struct dump *dump, const struct dump_thread *first, size_t size,
                      size_t most_threads, FILE *out)
{
    uint32_t node = first->sample ? first->sample->node : PROFILE_ROOT;

    for (size_t i = 0; i < MIN(size, most_threads); i++) {
        if (!i || first[i].process != first[i - 1].process)
            (void)fprintf(out, "%s%s (pid %u): ", i ? "\n" : "", first[i].process->name,
                          first[i].process->pid);
        else
            (void)fputs(", ", out);
        put_thread(&first[i], out);
    }
    if (size > most_threads)
        (void)fprintf(out, ", and %zu more", size - most_threads);
    (void)fprintf(out, "\n  %s", state_of(first));
    if (first->sample && first->sample->wait_class)
        (void)fprintf(out, " (%s)", wait_class_name(first->sample->wait_class));
    put_object(dump, first, out);
    put_stack(dump->profile, node, out);
}

int dump_write_text(const struct dump *dump, size_t most_threads, FILE *out)
{
    size_t size;

    (void)fprintf(out, "%zu thread%s of %s, innermost frame first\n", dump->threads.len,
                  dump->threads.len == 1 ? "" : "s", dump->profile->target);
    for (uint32_t number = 1; number <= dump->deadlocks; number++) {
        const struct dump_thread *first = first_of_deadlock(dump, number), *thread = first;

        (void)fputs("\ndeadlock:\n", out);
        do {
            (void)fputs("  ", out);
            put_thread(thread, out);
            (void)fputs(" waits", out);
            put_object(dump, thread, out);
        } while ((thread = thread->waits_for) != first);
    }
    each_group (first, size, dump) {
        (void)fputc('\n', out);
        put_group(dump, first, size, most_threads, out);
    }
    return 0;
}

static void put_json_stack(const struct profile *profile, uint32_t node, yajl_gen json)
{
    static const char *const kinds[] = {
        [FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel", [FRAME_SCRIPT] = "script"};

    json_open_array(json, "stack");
    for (const struct profile_frame *frame; (frame = next_frame(profile, &node));) {
        json_open_object(json, NULL);
        json_text(json, "name", frame->name);
        json_text(json, "kind", frame->kind < COUNT_OF(kinds) ? kinds[frame->kind] : "marker");
        json_text(json, "file", frame->file);
        json_integer(json, "line", frame->line);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void put_json_group(const struct dump *dump, const struct dump_thread *first, size_t size,
                           yajl_gen json)
{
    uint32_t node = first->sample ? first->sample->node : PROFILE_ROOT;
    char object[TEXT_MAX];

    json_open_object(json, NULL);
    json_text(json, "state", state_of(first));
    if (first->sample && first->sample->wait_class)
        json_text(json, "class", wait_class_name(first->sample->wait_class));
    if (*object_of(dump, first, object))
        json_text(json, "object", object);
    if (first->owner.pid)
        json_integer(json, "owner_pid", first->owner.pid);
    if (first->owner.tid)
        json_integer(json, "owner_tid", first->owner.tid);
    json_open_array(json, "threads");
    for (const struct dump_thread *thread = first; thread < first + size; thread++) {
        json_open_object(json, NULL);
        json_integer(json, "pid", thread->process->pid);
        json_integer(json, "tid", thread->thread->tid);
        json_text(json, "process_title", thread->process->name);
        json_text(json, "title", thread->thread->name);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
    put_json_stack(dump->profile, node, json);
    yajl_gen_map_close(json);
}

int dump_write_json(const struct dump *dump, FILE *out)
{
    CLEANUP(json_free_p) yajl_gen json = json_new(out, true);
    size_t size;

    if (!json)
        return -ENOMEM;
    json_open_object(json, NULL);
    json_integer(json, "version", 1);
    json_text(json, "target", dump->profile->target);
    json_open_array(json, "deadlocks");
    for (uint32_t number = 1; number <= dump->deadlocks; number++) {
        const struct dump_thread *first = first_of_deadlock(dump, number), *thread = first;

        json_open_array(json, NULL);
        do
            json_integer(json, NULL, thread->thread->tid);
        while ((thread = thread->waits_for) != first);
        yajl_gen_array_close(json);
    }
    yajl_gen_array_close(json);
    json_open_array(json, "groups");
    each_group (first, size, dump)
        put_json_group(dump, first, size, json);
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
    return 0;
}

static int compare_task_nodes(const void *a, const void *b, void *nodes)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    const struct profile_node *all = nodes;

    return COMPARE(all[right].self_ns, all[left].self_ns) ?: COMPARE(left, right);
}

/* With --by thread, a stack starts with its process and its task. */
static const char *root_label(const struct profile *profile, uint32_t node, enum frame_kind kind)
{
    for (; node != PROFILE_ROOT; node = profile->nodes.items[node].parent)
        if (profile->frames.items[profile->nodes.items[node].frame].kind == kind)
            return profile->frames.items[profile->nodes.items[node].frame].label;
    return "";
}

static void put_task_group(const struct profile *profile, uint32_t index, yajl_gen json, FILE *out)
{
    const struct profile_node *node = &profile->nodes.items[index];
    const char *state = view_state_name(&profile->view, node->state);
    double count = (double)node->self_ns / (double)MAX(profile->duration_ns, 1);

    if (!json) {
        (void)fprintf(out, "\n%s: %.1f of %s\n  %s", root_label(profile, index, FRAME_PROCESS),
                      count, root_label(profile, index, FRAME_THREAD), state);
        (void)fprintf(out, node->wait_class ? " (%s)\n" : "\n", wait_class_name(node->wait_class));
        put_stack(profile, index, out);
        return;
    }
    json_open_object(json, NULL);
    json_text(json, "process", root_label(profile, index, FRAME_PROCESS));
    json_text(json, "task", root_label(profile, index, FRAME_THREAD));
    json_fraction(json, "count", count);
    json_text(json, "state", state);
    if (node->wait_class)
        json_text(json, "class", wait_class_name(node->wait_class));
    put_json_stack(profile, index, json);
    yajl_gen_map_close(json);
}

int dump_write_tasks(const struct profile *profile, size_t most_stacks, bool as_json, FILE *out)
{
    CLEANUP(free_p) uint32_t *order = calloc(profile->nodes.len, sizeof(*order));
    CLEANUP(json_free_p) yajl_gen json = as_json ? json_new(out, true) : NULL;
    size_t count = 0;

    if (!order || (as_json && !json))
        return -ENOMEM;
    for (uint32_t i = PROFILE_ROOT + 1; i < profile->nodes.len; i++)
        if (profile->nodes.items[i].self_ns)
            order[count++] = i;
    qsort_r(order, count, sizeof(*order), compare_task_nodes, profile->nodes.items);
    if (json) {
        json_open_object(json, NULL);
        json_integer(json, "version", 1);
        json_text(json, "target", profile->target);
        json_open_array(json, "tasks");
    } else {
        (void)fprintf(out,
                      "About %.0f tasks of %s, by their average number at each stack, innermost "
                      "frame first\n",
                      (double)wall_ns(profile->ledger_ns) / (double)MAX(profile->duration_ns, 1),
                      profile->target);
    }
    for (size_t i = 0; i < (json ? count : MIN(count, most_stacks)); i++)
        put_task_group(profile, order[i], json, out);
    if (json) {
        yajl_gen_array_close(json);
        yajl_gen_map_close(json);
    } else if (count > most_stacks) {
        (void)fprintf(out, "\nand %zu rarer stacks; --limit 0 shows all\n", count - most_stacks);
    }
    return 0;
}
