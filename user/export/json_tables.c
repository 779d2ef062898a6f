#include "export/json_tables.h"

#include "base/text.h"
#include "export/top_functions.h"
#include "profile/wait_table.h"

#include <errno.h>
#include <math.h>

#define USUAL_ROWS 50

/* "" for PROFILE_NONE. */
static void put_frame(yajl_gen json, const char *key, const struct profile *profile, uint32_t frame)
{
    json_text(json, key, frame == PROFILE_NONE ? "" : profile->frames.items[frame].label);
}

static void put_object(yajl_gen json, const char *key, const struct profile *profile,
                       uint32_t frame)
{
    const char *label = frame == PROFILE_NONE ? "[on ]" : profile->frames.items[frame].label;
    char name[2 * TEXT_MAX];

    label += strlen("[on ");
    (void)snprintf(name, sizeof(name), "%.*s", (int)strlen(label) - 1, label);
    json_text(json, key, name);
}

static void put_site(yajl_gen json, const struct profile *profile, const struct wait_site *site)
{
    json_text(json, "class", wait_site_class(site));
    put_frame(json, "function", profile, site->chain.frames[0]);
    put_frame(json, "call", profile, site->call);
    json_bool(json, "never_ran", site->never_ran);
}

static void put_cause(yajl_gen json, const struct profile *profile, const struct wait_cause *cause)
{
    put_frame(json, "first", profile, cause->first);
    put_frame(json, "last", profile, cause->last);
    put_frame(json, "function", profile, cause->function);
}

static void put_group(yajl_gen json, const struct profile *profile, const struct wait_group *group)
{
    json_open_object(json, NULL);
    put_site(json, profile, &group->site);
    json_open_array(json, "callers");
    for (size_t i = 1; i < SITE_CHAIN_LENGTH && group->site.chain.frames[i] != PROFILE_NONE; i++)
        put_frame(json, NULL, profile, group->site.chain.frames[i]);
    yajl_gen_array_close(json);
    put_frame(json, "process", profile, profile->nodes.items[group->site.process].frame);
    json_bool(json, "idle", group->idle);
    json_integer(json, "ns", group->ns);
    json_integer(json, "count", llround(MIN(group->count, (double)(INT64_MAX / 2))));
    json_bool(json, "estimated", group->estimated);
    json_integer(json, "median_ns", group->median_ns);
    json_integer(json, "p99_ns", group->p99_ns);
    json_integer(json, "longest_ns", group->longest_ns);
    json_open_array(json, "objects");
    for (size_t i = 0; i < WAIT_PARTS && group->objects[i].ns; i++) {
        json_open_object(json, NULL);
        put_object(json, "name", profile, group->objects[i].object);
        json_integer(json, "ns", group->objects[i].ns);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
    json_open_array(json, "causes");
    for (size_t i = 0; i < WAIT_PARTS && group->causes[i].ns; i++) {
        json_open_object(json, NULL);
        put_cause(json, profile, &group->causes[i].cause);
        json_integer(json, "ns", group->causes[i].ns);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
}

static void put_long_wait(yajl_gen json, const struct profile *profile,
                          const struct listed_wait *listed)
{
    const struct long_wait *wait = &listed->wait;
    const struct profile_node *nodes = profile->nodes.items;

    json_open_object(json, NULL);
    put_site(json, profile, &listed->site);
    json_integer(json, "start_ns", wait->time_ns);
    json_integer(json, "ns", wait->length_ns);
    json_bool(json, "ended", !wait->unended);
    json_bool(json, "idle", listed->idle);
    json_integer(json, "pid", wait->pid);
    json_integer(json, "tid", wait->tid);
    json_text(json, "process", wait->process);
    json_text(json, "thread", wait->thread);
    put_object(json, "object", profile, wait->object);
    json_open_object(json, "cause");
    put_cause(json, profile,
              &(struct wait_cause){wait->cause[0], wait->cause[1], wait->cause[2], false});
    yajl_gen_map_close(json);
    json_open_array(json, "stack");
    for (uint32_t node = nodes[wait->node].parent;
         node != PROFILE_ROOT && !frame_is_root(&profile->frames.items[nodes[node].frame]);
         node = nodes[node].parent)
        put_frame(json, NULL, profile, nodes[node].frame);
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
}

static void put_function(yajl_gen json, const struct profile *profile,
                         const struct summary_function *row)
{
    const struct profile_frame *frame = row->frame;

    json_open_object(json, NULL);
    json_text(json, "function", frame->label);
    json_text(json, "name", frame->name);
    json_text(json, "file", frame->file);
    json_text(json, "module",
              frame->module == PROFILE_NONE ? "" : profile->modules.items[frame->module].path);
    json_integer(json, "cpu_self_ns", row->self_ns[STATE_CPU]);
    json_integer(json, "cpu_total_ns", row->total_ns[STATE_CPU]);
    json_integer(json, "off_cpu_self_ns", off_cpu_ns(row->self_ns));
    json_integer(json, "off_cpu_total_ns", off_cpu_ns(row->total_ns));
    yajl_gen_map_close(json);
}

int json_tables(yajl_gen json, const struct profile *profile, const struct export_options *options)
{
    size_t limit = options->limit ?: USUAL_ROWS, count = limit;
    CLEANUP(free_p) struct call_site *sites = profile_sites(profile);
    CLEANUP(free_p) struct summary_function *functions =
        sites ? top_functions(profile, sites, options->sort, &count) : NULL;
    CLEANUP(wait_table_free) struct wait_table table = {0};

    if (!functions || wait_table_make(profile, sites, &table) < 0)
        return -ENOMEM;
    json_open_array(json, "top_functions");
    for (size_t i = 0; i < count; i++)
        put_function(json, profile, &functions[i]);
    yajl_gen_array_close(json);
    json_open_array(json, "top_waits");
    for (size_t i = 0; i < MIN(table.groups.len, limit); i++)
        put_group(json, profile, &table.groups.items[i]);
    yajl_gen_array_close(json);
    json_open_array(json, "longest_waits");
    for (size_t i = 0; i < MIN(table.longest.len, limit); i++)
        put_long_wait(json, profile, &table.longest.items[i]);
    yajl_gen_array_close(json);
    return 0;
}
