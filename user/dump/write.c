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
    for (const struct profile_frame *frame; (frame = next_frame(dump->profile, &node));)
        (void)fprintf(out, "    %s%s\n", frame->label,
                      frame->kind == FRAME_KERNEL ? " [kernel]" : "");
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

static void put_json_group(const struct dump *dump, const struct dump_thread *first, size_t size,
                           yajl_gen json)
{
    static const char *const kinds[] = {
        [FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel", [FRAME_SCRIPT] = "script"};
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
    json_open_array(json, "stack");
    for (const struct profile_frame *frame; (frame = next_frame(dump->profile, &node));) {
        json_open_object(json, NULL);
        json_text(json, "name", frame->name);
        json_text(json, "kind", frame->kind < COUNT_OF(kinds) ? kinds[frame->kind] : "marker");
        json_text(json, "file", frame->file);
        json_integer(json, "line", frame->line);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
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
